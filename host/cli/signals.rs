//! Ctrl-C and SIGTERM.

use tokio_util::sync::CancellationToken;

/// A token that the next Ctrl-C or SIGTERM cancels.
pub(super) fn on_interrupt() -> anyhow::Result<CancellationToken> {
    #[cfg(unix)]
    let interrupted = {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        }
    };
    #[cfg(not(unix))]
    let interrupted = tokio::signal::ctrl_c();
    let token = CancellationToken::new();
    let guard = token.clone().drop_guard();
    tokio::spawn(token.clone().run_until_cancelled_owned(async move {
        let _ = interrupted.await;
        drop(guard);
    }));
    Ok(token)
}
