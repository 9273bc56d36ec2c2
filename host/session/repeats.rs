//! Keeps a model from making a call again that has failed for good, or may have taken effect.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::{PreparedCall, Session};
use crate::activity::Activity;
use crate::tool::{Effect, ErrorCode, ToolError};
use crate::toolbox::{CallOptions, CallReport};
use crate::util::lock;

/// What the SDKs return when a request was sent and its reply was lost.
const OUTCOME_UNKNOWN: &str = "outcome_unknown";

/// What makes two calls the same, and whether such a call changes anything.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct CallKey {
    plugin: String,
    tool: String,
    arguments: [u8; 32],
    /// `None` for a tool that calls others: only what it did can tell.
    writes: Option<bool>,
}

impl CallKey {
    /// `None` for a call that is refused before any tool is concerned.
    pub fn of(call: &PreparedCall) -> Option<Self> {
        let offered = call.tool.as_ref()?;
        let (tool, arguments) = (&offered.tool, &call.request.arguments);
        if arguments.fault.is_some() {
            return None;
        }
        Some(Self {
            plugin: tool.plugin.clone(),
            tool: tool.own_name.clone(),
            arguments: Sha256::digest(arguments.json.canonical()).into(),
            writes: offered
                .plugin
                .policy
                .calls
                .is_none()
                .then_some(tool.effect != Effect::ReadOnly),
        })
    }
}

/// Whether the host saw a call write or send something.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    None,
    Own,
    /// It called other tools, so it may not know of all that was done.
    ThroughOthers,
}

impl Change {
    pub fn of(activity: &Activity) -> Self {
        match activity {
            Activity { changed_something: false, .. } => Self::None,
            Activity { calls: 0, .. } => Self::Own,
            _ => Self::ThroughOthers,
        }
    }
}

/// How a call ended.
pub(crate) struct Ended {
    pub error: Option<ToolError>,
    pub change: Change,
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
            || (self.change == Change::Own && was_cut_short)
            || self.change == Change::ThroughOthers
    }
}

#[derive(Clone)]
struct Failure {
    code: ErrorCode,
    may_have_taken_effect: bool,
}

/// The calls that failed with `retryable: false` since the user last spoke. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct FailedCalls(Arc<Mutex<HashMap<CallKey, Failure>>>);

impl FailedCalls {
    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    /// The error for this call, if it is a repeat.
    pub fn refusal(&self, call: &CallKey) -> Option<ToolError> {
        let failed = lock(&self.0);
        let Failure { code, may_have_taken_effect } = failed.get(call)?;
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
    pub fn record(&self, calls: Vec<(CallKey, Ended)>) {
        let (mut failed, mut a_write_succeeded) = (lock(&self.0), false);
        for (call, ended) in calls {
            let may_have_taken_effect = ended.may_have_taken_effect();
            match ended.error {
                None => a_write_succeeded |= call.writes.unwrap_or(ended.change != Change::None),
                Some(error) if error.retryable => {}
                Some(ToolError { error_code: code, .. }) => {
                    let first = Failure { code: code.clone(), may_have_taken_effect };
                    let failure = failed.entry(call).or_insert(first);
                    // A refused repeat keeps the code of the failure that it repeats.
                    if code != ErrorCode::REPEATED_CALL {
                        failure.code = code;
                    }
                    failure.may_have_taken_effect |= may_have_taken_effect;
                }
            }
        }
        if a_write_succeeded {
            failed.retain(|_, failure| failure.may_have_taken_effect);
        }
    }

    /// Takes in a call that a tool made. Only one that may have taken effect or was not approved is
    /// remembered: a script may well make any other twice, and must then get the same error.
    pub fn record_nested(&self, call: CallKey, ended: Ended) {
        let code = ended.error.as_ref().map(|error| &error.error_code);
        if ended.may_have_taken_effect() || code == Some(&ErrorCode::APPROVAL_DENIED) {
            self.record(vec![(call, ended)]);
        }
    }

    /// Runs a call that a tool makes, unless that could do its work twice or ask a person twice.
    pub(super) async fn run_nested(
        &self,
        session: &Session,
        mut call: PreparedCall,
        options: CallOptions,
    ) -> CallReport {
        let Some(key) = CallKey::of(&call) else { return session.run(call, options).await };
        let earlier = lock(&self.0).get(&key).cloned();
        match earlier {
            Some(failure) if failure.may_have_taken_effect => {
                call.request.refusal = self.refusal(&key);
            }
            Some(Failure { code, .. }) if code == ErrorCode::APPROVAL_DENIED => {
                let message = "this call was not approved before, so nobody is asked again";
                call.request.refusal = Some(ToolError::permanent(code, message));
            }
            _ => {}
        }
        let report = session.run(call, options).await;
        let error = report.result.as_ref().err().cloned();
        self.record_nested(key, Ended { error, change: Change::of(&report.activity) });
        report
    }
}
