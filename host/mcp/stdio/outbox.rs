//! Whole lines to standard output, without ever waiting for the client to read them.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, mpsc};

use tokio::sync::oneshot;

use crate::util::lock;

/// A pipe that has any room takes this much without blocking.
pub(super) const ATOMIC_BYTES: usize = 4096;

enum Job {
    Write(Vec<u8>),
    Confirm(oneshot::Sender<()>),
}

#[derive(Clone)]
pub(super) struct Outbox {
    queue: mpsc::Sender<Job>,
    writing: Arc<Mutex<()>>,
}

impl Outbox {
    pub fn start() -> io::Result<Self> {
        let ((queue, jobs), writing) = (mpsc::channel(), Arc::<Mutex<()>>::default());
        let outbox = Self { queue, writing: writing.clone() };
        std::thread::Builder::new().name("mcp-output".into()).spawn(move || {
            while let Ok(first) = jobs.recv() {
                let (mut lines, mut waiting) = (Vec::new(), Vec::new());
                for job in [first].into_iter().chain(jobs.try_iter().take(256)) {
                    match job {
                        Job::Write(more) => lines.extend(more),
                        Job::Confirm(done) => waiting.push(done),
                    }
                }
                let _turn = lock(&writing);
                write(&lines);
            }
        })?;
        Ok(outbox)
    }

    /// These lines keep their order among others sent in this way.
    pub fn send(&self, lines: Vec<u8>) {
        let _ = self.queue.send(Job::Write(lines));
    }

    /// Saves waking the writer, where that cannot block. The lines may overtake earlier ones.
    pub fn send_now(&self, lines: Vec<u8>) {
        match self.writing.try_lock() {
            Ok(_turn) if lines.len() <= ATOMIC_BYTES && has_room() => write(&lines),
            _ => self.send(lines),
        }
    }

    pub async fn emptied(&self) {
        let (done, confirmed) = oneshot::channel();
        let _ = self.queue.send(Job::Confirm(done));
        let _ = confirmed.await;
    }
}

/// If the client has gone, its input closes too, which ends the server.
fn write(lines: &[u8]) {
    let _ = io::stdout().write_all(lines);
}

#[cfg(target_os = "linux")]
fn has_room() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(&io::stdout(), PollFlags::OUT)], Some(&Timespec::default())) == Ok(1)
}

#[cfg(not(target_os = "linux"))]
fn has_room() -> bool {
    false
}
