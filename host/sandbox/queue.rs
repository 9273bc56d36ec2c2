//! The bound on calls that run, and on calls that wait to.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Shared by all toolboxes of a runtime, since its engine has room for only so many instances.
pub(crate) struct CallQueue {
    waiting_or_running: Semaphore,
    running: Semaphore,
}

impl CallQueue {
    pub(super) fn new(max_running: usize, max_waiting: usize) -> Self {
        let both = max_running.saturating_add(max_waiting).min(Semaphore::MAX_PERMITS);
        Self { waiting_or_running: Semaphore::new(both), running: Semaphore::new(max_running) }
    }

    /// Counts a call from its arrival to its end. It is `None` if the queue is full.
    pub fn join(&self) -> Option<SemaphorePermit<'_>> {
        self.waiting_or_running.try_acquire().ok()
    }

    /// Waits for a slot, which is the right to run.
    pub async fn slot(&self) -> SemaphorePermit<'_> {
        self.running.acquire().await.expect("the semaphore is never closed")
    }
}
