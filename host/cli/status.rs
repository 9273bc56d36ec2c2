//! How a command ends.

use super::terminal;
use crate::Diagnostic;

/// The exit status of a command that ran. Wrong usage or configuration is an `Err`, and exits 2.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Done = 0,
    Failed = 1,
}

impl Status {
    /// Shows the cause.
    pub fn failed(cause: impl Into<Diagnostic>) -> Self {
        terminal::error(cause);
        Self::Failed
    }
}
