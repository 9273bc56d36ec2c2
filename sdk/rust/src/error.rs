//! The failure that a tool reports to the model.

use std::fmt;

/// The result of a tool.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Reaches the model as `{error_code, message, retryable}`. Any standard error converts to one with
/// the code `tool_error`, so `?` works.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// Up to 64 lower-case letters, digits and `_`, such as `not_found`.
    pub code: String,
    /// What went wrong and what to do about it, written for the model.
    pub message: String,
    /// Calling again, with corrected arguments or after a wait, is safe and can succeed.
    pub retryable: bool,
}

impl Error {
    /// An error that is not retryable.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), retryable: false }
    }

    /// Marks the error as retryable.
    #[must_use]
    pub fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

/// This covers strings and boxed errors too. It is why `Error` is not itself a standard error.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let causes = std::iter::successors(Some(&*error), |&error| error.source());
        Self::new("tool_error", causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}
