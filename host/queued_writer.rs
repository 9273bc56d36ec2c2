//! Writes to a standard stream without ever waiting for its reader.

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use crate::util::lock;

/// A pipe that has any room takes this much without blocking.
const ATOMIC_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 64 * 1024;

/// What cannot be written at once waits in a backlog, which a thread works off in order.
///
/// It refuses nothing. Its user watches [`Self::is_full`], and either drops output or stops making it.
pub(crate) struct QueuedWriter<S>(Arc<Shared<S>>);

struct Shared<S> {
    stream: S,
    /// A terminal that says it has room may still block.
    is_terminal: bool,
    backlog: Mutex<Backlog>,
    changed: Condvar,
    limit: usize,
    is_full: watch::Sender<bool>,
}

#[derive(Default)]
struct Backlog {
    /// The bytes that are being written stay here until they are out.
    bytes: VecDeque<u8>,
    is_closed: bool,
}

/// Standard output or standard error.
pub(crate) trait Stream: IsTerminal + Send + Sync + 'static {
    /// A reader that has gone is not an error here: what it would have read is dropped.
    fn write_all(&self, bytes: &[u8]);
    fn has_room(&self) -> bool;
}

impl<S: Stream> QueuedWriter<S> {
    /// `limit` is the size of a backlog that counts as full.
    pub fn start(stream: S, limit: usize) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            is_terminal: stream.is_terminal(),
            stream,
            backlog: Mutex::default(),
            changed: Condvar::new(),
            limit,
            is_full: watch::Sender::new(false),
        });
        let writer = Self(shared.clone());
        std::thread::Builder::new().name("writer".into()).spawn(move || shared.work())?;
        Ok(writer)
    }

    pub fn write(&self, bytes: &[u8]) {
        let shared = &self.0;
        let mut backlog = lock(&shared.backlog);
        let is_small = bytes.len() <= ATOMIC_BYTES;
        // Waking the thread would take longer than the write.
        if backlog.bytes.is_empty() && is_small && !shared.is_terminal && shared.stream.has_room() {
            return shared.stream.write_all(bytes);
        }
        backlog.bytes.extend(bytes);
        shared.announce(&backlog);
    }

    /// True for as long as the backlog is over its limit.
    pub fn is_full(&self) -> watch::Receiver<bool> {
        self.0.is_full.subscribe()
    }

    /// Blocks until all is written, or the reader has taken nothing for as long as `patience`.
    pub fn flush(&self, patience: Duration) {
        let mut backlog = lock(&self.0.backlog);
        while !backlog.bytes.is_empty() {
            let before = backlog.bytes.len();
            let waited = self
                .0
                .changed
                .wait_timeout_while(backlog, patience, |backlog| backlog.bytes.len() >= before);
            let (now, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            if wait.timed_out() {
                return;
            }
            backlog = now;
        }
    }
}

impl<S> Drop for QueuedWriter<S> {
    fn drop(&mut self) {
        lock(&self.0.backlog).is_closed = true;
        self.0.changed.notify_all();
    }
}

impl<S: Stream> Shared<S> {
    fn work(&self) {
        while let Some(chunk) = self.next_chunk() {
            self.stream.write_all(&chunk);
            let mut backlog = lock(&self.backlog);
            backlog.bytes.drain(..chunk.len());
            if backlog.bytes.is_empty() {
                backlog.bytes.shrink_to(CHUNK_BYTES);
            }
            self.announce(&backlog);
        }
    }

    /// Waits for bytes to write. `None` once the writer is dropped and none are left.
    fn next_chunk(&self) -> Option<Vec<u8>> {
        let is_idle = |backlog: &mut Backlog| backlog.bytes.is_empty() && !backlog.is_closed;
        let waited = self.changed.wait_while(lock(&self.backlog), is_idle);
        let backlog = waited.unwrap_or_else(PoisonError::into_inner);
        let (front, _) = backlog.bytes.as_slices();
        front.chunks(CHUNK_BYTES).next().map(<[u8]>::to_vec)
    }

    fn announce(&self, backlog: &Backlog) {
        let now = backlog.bytes.len() > self.limit;
        self.is_full.send_if_modified(|before| std::mem::replace(before, now) != now);
        self.changed.notify_all();
    }
}

impl Stream for io::Stdout {
    fn write_all(&self, bytes: &[u8]) {
        let mut stdout = self.lock();
        let _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
    }

    fn has_room(&self) -> bool {
        is_writable(self)
    }
}

impl Stream for io::Stderr {
    fn write_all(&self, bytes: &[u8]) {
        let _ = self.lock().write_all(bytes);
    }

    fn has_room(&self) -> bool {
        is_writable(self)
    }
}

#[cfg(target_os = "linux")]
fn is_writable(stream: &impl std::os::fd::AsFd) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(stream, PollFlags::OUT)], Some(&Timespec::default())) == Ok(1)
}

#[cfg(not(target_os = "linux"))]
fn is_writable<S>(_: &S) -> bool {
    false
}
