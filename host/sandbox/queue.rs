//! The bound on calls that run, and on calls that wait to.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::offload::SMALL_BYTES;

/// The most that the large arguments of calls which wait or run may add up to.
pub(crate) const MAX_QUEUED_BYTES: usize = 256 << 20;

/// A call's place in the queue, from its arrival to its end.
pub(crate) struct Queued<'a> {
    _call: SemaphorePermit<'a>,
    _bytes: Option<SemaphorePermit<'a>>,
}

/// Which of the queue's bounds has been reached.
pub(crate) enum Full {
    Calls,
    Bytes,
}

/// Shared by all toolboxes of a runtime, since its engine has room for only so many instances.
pub(crate) struct CallQueue {
    waiting_or_running: Semaphore,
    running: Semaphore,
    bytes: Semaphore,
}

impl CallQueue {
    pub(super) fn new(max_running: usize, max_waiting: usize) -> Self {
        let both = max_running.saturating_add(max_waiting).min(Semaphore::MAX_PERMITS);
        Self {
            waiting_or_running: Semaphore::new(both),
            running: Semaphore::new(max_running),
            bytes: Semaphore::new(MAX_QUEUED_BYTES),
        }
    }

    /// Small arguments are not counted, so that large ones cannot keep them out.
    pub fn join(&self, argument_bytes: usize) -> Result<Queued<'_>, Full> {
        let _call = self.waiting_or_running.try_acquire().map_err(|_| Full::Calls)?;
        let mut _bytes = None;
        if argument_bytes > SMALL_BYTES {
            _bytes =
                Some(self.bytes.try_acquire_many(argument_bytes as u32).map_err(|_| Full::Bytes)?);
        }
        Ok(Queued { _call, _bytes })
    }

    /// Waits for a slot, which is the right to run.
    pub async fn slot(&self) -> SemaphorePermit<'_> {
        self.running.acquire().await.expect("the semaphore is never closed")
    }
}
