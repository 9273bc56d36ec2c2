//! Records what came of a call, or plays that back in the server's place.
//!
//! Greetings, ids and sessions depend on the calls before it, so only the call and its outcome are
//! kept, alike for both transports: a `result` with the status 200, or else the error.

use crate::activity::{Ledger, Tape};
use crate::json::Json;
use crate::policy::Masked;
use crate::tool::manifest::DeclaredTool;
use crate::tool::{ErrorCode, ToolError};

const SUCCESS: u16 = 200;

/// In a replay `calling` is never polled, so no process starts and nothing is sent.
pub(super) async fn through(
    tape: &Tape,
    ledger: &Ledger,
    tool: &DeclaredTool,
    arguments: &Json,
    calling: impl Future<Output = Result<String, ToolError>>,
) -> Result<String, ToolError> {
    let request = format!("tools/call {}", tool.own_id());
    // A replay gets them as the log has them.
    let mut arguments = arguments.clone();
    ledger.redactor.mask_arguments(&mut arguments);
    let arguments = arguments.as_str().as_bytes();
    if tape.is_replay() {
        return play(tape, &request, arguments);
    }

    let index = tape.add_exchange(&request, arguments);
    let outcome = calling.await;
    let body = match outcome.as_ref().map(|result| ledger.redactor.json(result)) {
        Ok(Masked::Json(masked)) => masked.into_owned(),
        Ok(Masked::Text(masked)) => masked,
        Err(error) => error.to_json(),
    };
    tape.edit_exchange(index, |exchange| {
        exchange.status = outcome.is_ok().then_some(SUCCESS);
        exchange.body = body.into();
    });
    outcome
}

fn play(tape: &Tape, request: &str, arguments: &[u8]) -> Result<String, ToolError> {
    let missing = || ToolError::permanent(ErrorCode::TOOL_ERROR, "this call was not recorded");
    let recorded = tape.take_exchange(request, arguments).ok_or_else(missing)?;
    match recorded.status {
        Some(_) => Ok(String::from_utf8_lossy(&recorded.body).into_owned()),
        None => Err(serde_json::from_slice(&recorded.body).unwrap_or_else(|_| missing())),
    }
}
