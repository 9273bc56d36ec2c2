//! Keeps work on large values off the async threads, and bounds how much of it goes on at once.

use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

/// Reading a value of up to this size takes less than a millisecond.
pub(crate) const SMALL_BYTES: usize = 32 * 1024;

/// Each piece of work may need some tens of times its value's size in memory, for a moment.
/// So their number does not grow with the cores.
static WORKERS: Semaphore = Semaphore::const_new(2);

/// Does `work` at once if `bytes` is small, and otherwise as [`run`] does.
pub(crate) async fn by_size<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes <= SMALL_BYTES { work() } else { Box::pin(run(work)).await }
}

/// Does `work` on another thread, in its turn. If this future is dropped, work that has begun goes on.
pub(crate) async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    // On a task of its own, since a call that the guard holds is not polled, and would sit on its turn.
    let working = AbortOnDropHandle::new(tokio::spawn(async move {
        let turn = WORKERS.acquire().await;
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        working.await
    }));
    match working.await.flatten().map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}
