//! Keeps a model from making a call again that has already failed for good.

use std::collections::HashMap;

use serde_json::Value;

use crate::session::PreparedCall;
use crate::tool::{Effect, ErrorCode, ToolError};

/// What makes two calls the same, and whether such a call changes anything.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CallKey {
    tool: String,
    arguments: Value,
    writes: bool,
}

impl CallKey {
    /// `None` for a call that is refused before any tool is concerned.
    pub fn of(call: &PreparedCall) -> Option<Self> {
        let (tool, arguments) = (&call.tool.as_ref()?.tool, &call.request.arguments);
        if arguments.fault.is_some() {
            return None;
        }
        let writes = tool.effect != Effect::ReadOnly;
        Some(Self { tool: tool.name.clone(), arguments: arguments.value.clone(), writes })
    }
}

/// The calls that failed with `retryable: false` since the user last spoke.
#[derive(Default)]
pub(super) struct FailedCalls(HashMap<CallKey, ErrorCode>);

impl FailedCalls {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The error for this call, if it is a repeat.
    pub fn refusal(&self, call: &CallKey) -> Option<ToolError> {
        let message = format!(
            "this call already failed with `{}`, and would again; do something else, or tell the user",
            self.0.get(call)?
        );
        Some(ToolError::permanent(ErrorCode::REPEATED_CALL, message))
    }

    /// Takes in calls that ran together, each with its error if it failed. A write that succeeded
    /// may have mended what the others failed on, so they may be tried again.
    pub fn record(&mut self, calls: Vec<(CallKey, Option<ToolError>)>) {
        let mut changed_something = false;
        for (call, error) in calls {
            match error {
                None => changed_something |= call.writes,
                Some(error) if error.retryable => {}
                // A refused repeat keeps the code of the failure that it repeats.
                Some(error) if error.error_code == ErrorCode::REPEATED_CALL => {
                    self.0.entry(call).or_insert(error.error_code);
                }
                Some(error) => {
                    self.0.insert(call, error.error_code);
                }
            }
        }
        if changed_something {
            // A call that was interrupted is no safer to repeat for another's success.
            self.0.retain(|_, code| *code == ErrorCode::CANCELLED);
        }
    }
}
