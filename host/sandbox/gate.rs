//! The bound on calls that run, and on calls that wait to.

use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) struct Gate {
    present: Semaphore,
    running: Semaphore,
}

impl Gate {
    pub(super) fn new(max_running: usize, max_waiting: usize) -> Self {
        let present = max_running.saturating_add(max_waiting).min(Semaphore::MAX_PERMITS);
        Self { present: Semaphore::new(present), running: Semaphore::new(max_running) }
    }

    /// A place among the running and waiting calls, or `None` if the host is full.
    pub fn join(&self) -> Option<SemaphorePermit<'_>> {
        self.present.try_acquire().ok()
    }

    pub async fn slot(&self) -> SemaphorePermit<'_> {
        self.running.acquire().await.expect("the gate is never closed")
    }
}
