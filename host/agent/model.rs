//! What the loop needs from a model.

use std::time::Duration;

use super::{Message, Turn, Usage};
use crate::diagnostic::{Diagnostic, HINT_SEPARATOR};
use crate::tool::Tool;

/// A language model that can call tools. [`RemoteModel`](super::RemoteModel) speaks to the usual
/// providers; implement this for any other.
#[async_trait::async_trait]
pub trait Model: Send + Sync + 'static {
    /// The next turn. The future is dropped if the user cancels.
    async fn respond(
        &self,
        request: Request<'_>,
        progress: &ProgressFn<'_>,
    ) -> Result<Turn, ModelError>;
}

/// What a model is asked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The system prompt.
    pub system: Option<&'a str>,
    /// The history, which may have been trimmed.
    pub messages: &'a [Message],
    /// The tools on offer.
    pub tools: &'a [Tool],
    /// Whether it may, or must, call them.
    pub tool_choice: &'a ToolChoice,
}

/// Whether a model may, or must, call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// It decides.
    #[default]
    Auto,
    /// It may not.
    None,
    /// It must call some tool.
    Required,
    /// It must call this tool.
    Tool(String),
}

impl From<&str> for ToolChoice {
    /// `auto`, `none`, `required`, or a tool's name.
    fn from(text: &str) -> Self {
        match text {
            "auto" => Self::Auto,
            "none" => Self::None,
            "required" => Self::Required,
            name => Self::Tool(name.into()),
        }
    }
}

/// Receives [`Progress`].
pub type ProgressFn<'a> = dyn Fn(Progress<'_>) + Send + Sync + 'a;

/// What a user may want to see while the loop works. Calls are the toolbox's events.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// More text of the turn that is being streamed.
    Text(&'a str),
    /// The turn so far is dropped, and is asked for again after a wait.
    #[non_exhaustive]
    Retrying {
        /// What went wrong.
        cause: &'a str,
        /// How long the wait is.
        wait: Duration,
    },
    /// A reply is dropped, though it was billed. The loop counts it.
    Billed(Usage),
    /// The history was shortened to fit the model's window. Any text of the turn so far is dropped.
    #[non_exhaustive]
    Trimmed {
        /// About how many tokens the request had.
        from: u64,
        /// About how many it has now.
        to: u64,
    },
    /// A turn has come whole. Its calls run next.
    Turn(&'a Turn),
}

/// Why a model gave no turn. It never holds the key.
///
/// Its text may end in a line of advice. [`Self::message`] and [`Self::hint`] give the two parts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// A setting is missing or wrong.
    #[error("{0}")]
    Setting(String),
    /// The request failed, retries included.
    #[error("{0}")]
    Failed(String),
    /// The request does not fit the model. The loop trims the history, and asks again.
    #[error("{0}")]
    TooLong(String),
    /// Reasoning in the history is no longer taken. The loop leaves it out, and asks again.
    #[error("{0}")]
    StaleReasoning(String),
}

impl ModelError {
    /// What went wrong.
    pub fn message(&self) -> &str {
        self.parts().0
    }

    /// What the operator can do about it.
    pub fn hint(&self) -> Option<&str> {
        self.parts().1
    }

    /// The variants have held one string since the first release, so the hint travels inside it.
    fn parts(&self) -> (&str, Option<&str>) {
        let (Self::Setting(text)
        | Self::Failed(text)
        | Self::TooLong(text)
        | Self::StaleReasoning(text)) = self;
        match text.split_once(HINT_SEPARATOR) {
            Some((message, hint)) => (message, Some(hint)),
            None => (text, None),
        }
    }

    pub(crate) fn setting(cause: impl Into<Diagnostic>) -> Self {
        Self::Setting(cause.into().to_text())
    }

    pub(super) fn failed(cause: impl Into<Diagnostic>) -> Self {
        Self::Failed(cause.into().to_text())
    }
}
