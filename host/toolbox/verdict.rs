//! What the model is told of a call that started and failed: its code, and whether to retry.

use std::time::Duration;

use super::deadline::Interrupted;
use crate::activity::{CallsMade, Closed};
use crate::backend::Failure;
use crate::policy::Redactor;
use crate::tool::text::clip;
use crate::tool::{ErrorCode, ToolError};

/// How a call that had started came to have no output.
pub(super) enum RunError {
    /// By the caller's deadline or cancellation.
    Interrupted(Interrupted),
    /// By the policy's `timeout`.
    OverTimeout(Duration),
    Panicked,
    /// It was held at a request or a write, and got no yes.
    WhileHeld(ToolError),
    Failed(Failure),
}

/// `made` is what came of its calls to other tools.
pub(super) fn judge(
    error: RunError,
    ledger: &Closed,
    made: &CallsMade,
    is_script: bool,
    redactor: &Redactor,
) -> ToolError {
    let own_message = match &error {
        RunError::Failed(Failure::Returned { message, .. }) if is_script => Some(message.clone()),
        _ => None,
    };
    let mut error = first_cause(error, ledger, made, redactor);
    // A script's own message has the line, which the model needs whatever the cause.
    if let Some(own) = own_message.filter(|_| ledger.cause_of_failure().is_some()) {
        let message = format!("{}\n{}", error.message, redactor.text(&own));
        error = ToolError::new(error.error_code, message, error.retryable);
    }
    // A tool cannot know what the tools that it called did, nor this one what its script did.
    if made.may_have_changed || (is_script && ledger.activity.changed_something) {
        error.retryable = false;
    }
    error
}

/// Of the causes that fit, the first wins: a limit that ended the tool, a quota that refused it, a
/// denial, a crash, the tool's own error.
fn first_cause(
    error: RunError,
    ledger: &Closed,
    made: &CallsMade,
    redactor: &Redactor,
) -> ToolError {
    let changed_something = ledger.activity.changed_something;
    // Text is cut only after it is redacted, or half a secret could be left.
    match (error, ledger.cause_of_failure()) {
        (RunError::Interrupted(how), _) => stopped(how.code(), how.describe(), changed_something),
        (RunError::WhileHeld(error), _) if changed_something => {
            let message =
                format!("{}\nWhat it wrote or sent before that is not undone.", error.message);
            ToolError::permanent(error.error_code, message)
        }
        (RunError::WhileHeld(error), _) => error,
        (RunError::OverTimeout(timeout), _) => {
            let timeout = humantime::format_duration(timeout);
            let what =
                format!("{} (`[limits] timeout` is {timeout})", Interrupted::TimedOut.describe());
            stopped(ErrorCode::TIMEOUT, &what, changed_something)
        }
        (RunError::Failed(Failure::Limit { code, message }), _) => {
            ToolError::permanent(code, redactor.text(&message))
        }
        (_, Some(cause)) => cause,
        (RunError::Failed(Failure::Crashed(cause)), None) => {
            let message = format!("the tool crashed: {}", clip(&redactor.text(&cause), 300));
            ToolError::permanent(ErrorCode::TOOL_CRASHED, message)
        }
        (RunError::Failed(Failure::Returned { code, message, retryable }), None) => {
            let code = match ErrorCode::new(&code) {
                passed_on if made.has_returned(&passed_on) => passed_on,
                standard if standard.is_standard() => ErrorCode::from_plugin(code),
                // A code that holds a secret is ill-formed once masked, and so is replaced.
                _ => ErrorCode::from_plugin(redactor.text(&code).into_owned()),
            };
            // These two codes promise the same, whoever gives them.
            let was_stopped = code == ErrorCode::TIMEOUT || code == ErrorCode::CANCELLED;
            let retryable = retryable && !(was_stopped && changed_something);
            ToolError::new(code, redactor.text(&message), retryable)
        }
        (RunError::Failed(Failure::NotStarted(_)), None) => {
            ToolError::permanent(ErrorCode::HOST_ERROR, "the host could not start the tool")
        }
        (RunError::Panicked, None) => {
            ToolError::permanent(ErrorCode::HOST_ERROR, "the host failed while it ran the tool")
        }
    }
}

fn stopped(code: ErrorCode, what: &str, changed_something: bool) -> ToolError {
    if !changed_something {
        return ToolError::retryable(code, what);
    }
    ToolError::permanent(
        code,
        format!("{what} after it wrote or sent something, which may have taken effect"),
    )
}
