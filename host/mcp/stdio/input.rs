//! Standard input, watched for a moment while a client calls in quick succession.

use std::io::{self, Read};
use std::time::{Duration, Instant};

/// Waking a sleeping core, with cold caches, takes longer than a small call.
const WATCH: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct Input {
    /// The last wait was within `WATCH`. At a model's pace it never is, and no time is spent.
    is_busy: bool,
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        while self.is_busy && is_empty() && start.elapsed() < WATCH {
            std::thread::yield_now();
        }
        io::stdin().read(buffer).inspect(|_| self.is_busy = start.elapsed() < WATCH)
    }
}

#[cfg(target_os = "linux")]
fn is_empty() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
}

#[cfg(not(target_os = "linux"))]
fn is_empty() -> bool {
    false
}
