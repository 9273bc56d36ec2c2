//! How the work on a question ends, and what it has used.

use serde::{Deserialize, Serialize};

use super::{ModelError, Usage};

/// How [`Agent::ask`](super::Agent::ask) ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The text of the last turn. It is whole only if `stop` is [`Stop::Answered`].
    pub answer: String,
    /// Why the loop ended.
    pub stop: Stop,
}

/// Why the loop ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The model gave its answer.
    Answered,
    /// It was still calling tools, and was asked once more with tools off.
    MaxRounds,
    /// The token budget is spent.
    TokenBudget,
    /// The answer was cut off by the model's own limit.
    TokenLimit,
    /// The model or its provider refused.
    Refused,
    /// The caller cancelled.
    Cancelled,
    /// The provider ended the answer for another reason than that it was done.
    Unfinished,
}

/// What a conversation has used so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// Turns of the model.
    pub rounds: u64,
    /// Calls that it asked for.
    pub calls: u64,
    /// Tokens.
    pub usage: Usage,
}

/// What the log and `run --json` call this ending.
pub(crate) fn stop_name(ended: &Result<Outcome, ModelError>) -> String {
    match ended {
        Ok(outcome) => serde_json::json!(outcome.stop).as_str().unwrap_or_default().into(),
        Err(_) => "model_error".into(),
    }
}
