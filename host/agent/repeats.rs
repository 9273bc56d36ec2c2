//! Keeps a model from making a call again that has failed for good, or may have taken effect.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use crate::session::PreparedCall;
use crate::tool::{Effect, ErrorCode, ToolError};

/// What the SDKs return when a request was sent and its reply was lost.
const OUTCOME_UNKNOWN: &str = "outcome_unknown";

/// What makes two calls the same, and whether such a call changes anything.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CallKey {
    plugin: String,
    tool: String,
    arguments: [u8; 32],
    writes: bool,
}

impl CallKey {
    /// `None` for a call that is refused before any tool is concerned.
    pub fn of(call: &PreparedCall) -> Option<Self> {
        let (tool, arguments) = (&call.tool.as_ref()?.tool, &call.request.arguments);
        if arguments.fault.is_some() {
            return None;
        }
        Some(Self {
            plugin: tool.plugin.clone(),
            tool: tool.own_name.clone(),
            arguments: Sha256::digest(arguments.json.canonical()).into(),
            writes: tool.effect != Effect::ReadOnly,
        })
    }
}

/// How a call ended.
pub(super) struct Ended {
    pub error: Option<ToolError>,
    /// The host saw it write or send something.
    pub changed_something: bool,
}

impl Ended {
    /// Whether it failed at a point where some or all of its work may have been done. A tool that
    /// returns an error of its own has seen what became of its work.
    pub fn may_have_taken_effect(&self) -> bool {
        let Some(ToolError { error_code: code, retryable: false, .. }) = &self.error else {
            return false;
        };
        let was_cut_short = code.is_standard() && *code != ErrorCode::TOOL_ERROR;
        *code == ErrorCode::TIMEOUT
            || *code == ErrorCode::CANCELLED
            || code.as_str() == OUTCOME_UNKNOWN
            || (self.changed_something && was_cut_short)
    }
}

struct Failure {
    code: ErrorCode,
    may_have_taken_effect: bool,
}

/// The calls that failed with `retryable: false` since the user last spoke.
#[derive(Default)]
pub(super) struct FailedCalls(HashMap<CallKey, Failure>);

impl FailedCalls {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The error for this call, if it is a repeat.
    pub fn refusal(&self, call: &CallKey) -> Option<ToolError> {
        let Failure { code, may_have_taken_effect } = self.0.get(call)?;
        let advice = if *may_have_taken_effect {
            "may have taken effect; check whether it did, or ask the user"
        } else {
            "would again; do something else, or tell the user"
        };
        Some(ToolError::permanent(
            ErrorCode::REPEATED_CALL,
            format!("this call already failed with `{code}`, and {advice}"),
        ))
    }

    /// Takes in the calls of one turn. A write that succeeded may have mended what the others failed
    /// on, so they may be tried again, unless that could do their work twice.
    pub fn record(&mut self, calls: Vec<(CallKey, Ended)>) {
        let mut a_write_succeeded = false;
        for (call, ended) in calls {
            let may_have_taken_effect = ended.may_have_taken_effect();
            match ended.error {
                None => a_write_succeeded |= call.writes,
                Some(error) if error.retryable => {}
                // A refused repeat keeps the code of the failure that it repeats.
                Some(ToolError { error_code: code, .. }) => {
                    let failure =
                        self.0.entry(call).or_insert(Failure { code, may_have_taken_effect });
                    failure.may_have_taken_effect |= may_have_taken_effect;
                }
            }
        }
        if a_write_succeeded {
            self.0.retain(|_, failure| failure.may_have_taken_effect);
        }
    }
}
