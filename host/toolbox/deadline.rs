//! What ends a call's wait or run early.

use futures_util::future::OptionFuture;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::nested::Parent;
use crate::tool::ErrorCode;

/// A time, and the caller's right to cancel before it. Either may be absent.
#[derive(Clone, Copy)]
pub(super) struct Deadline<'a> {
    pub at: Option<Instant>,
    pub cancel: Option<&'a CancellationToken>,
    /// The call that made this one. It cancels this one when it ends.
    pub parent: Option<&'a Parent>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interrupted {
    TimedOut,
    Cancelled,
}

impl Deadline<'_> {
    /// Fails if the time has come already, or the caller has cancelled.
    pub fn check(self) -> Result<(), Interrupted> {
        if self.cancel.is_some_and(CancellationToken::is_cancelled) {
            return Err(self.why_cancelled());
        }
        if self.at.is_some_and(|at| at <= Instant::now()) {
            return Err(Interrupted::TimedOut);
        }
        Ok(())
    }

    /// Runs `work` to its end, or drops it when the time comes or the caller cancels.
    pub async fn enforce<T>(self, work: impl Future<Output = T>) -> Result<T, Interrupted> {
        if self.cancel.is_some_and(CancellationToken::is_cancelled) {
            return Err(self.why_cancelled());
        }
        let cancelled = OptionFuture::from(self.cancel.map(CancellationToken::cancelled));
        let expired = async { OptionFuture::from(self.at.map(tokio::time::sleep_until)).await };
        // Work that is done at once, as most is, never registers a timer.
        tokio::select! {
            biased;
            done = work => Ok(done),
            Some(()) = cancelled => Err(self.why_cancelled()),
            Some(()) = expired => Err(Interrupted::TimedOut),
        }
    }

    fn why_cancelled(self) -> Interrupted {
        match self.parent {
            Some(parent) if parent.has_timed_out() => Interrupted::TimedOut,
            _ => Interrupted::Cancelled,
        }
    }
}

impl Interrupted {
    pub fn code(self) -> ErrorCode {
        match self {
            Self::TimedOut => ErrorCode::TIMEOUT,
            Self::Cancelled => ErrorCode::CANCELLED,
        }
    }

    /// How a message to the model starts.
    pub fn describe(self) -> &'static str {
        match self {
            Self::TimedOut => "the call ran out of time",
            Self::Cancelled => "the call was cancelled",
        }
    }
}
