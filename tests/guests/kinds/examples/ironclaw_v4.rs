//! An IronClaw tool on `near:agent` 0.4.
#![expect(missing_docs, unsafe_code, reason = "the bindings are generated")]

mod ironclaw;

use exports::near::agent::tool::{ErrorKind, GuestFailure, Response};
use ironclaw::IronClaw;

wit_bindgen::generate!({ path: "wit/ironclaw_v4.wit" });
export!(IronClaw);

/// The message `input` is of that kind, and one of the form `code:CODE` has that code.
fn response(outcome: kinds::Outcome) -> Response {
    let message = match outcome {
        Ok(output) => return Response::Success(output),
        Err(error) => error.to_string(),
    };
    Response::Failure(GuestFailure {
        kind: if message == "input" { ErrorKind::Input } else { ErrorKind::OperationFailed },
        code: message.strip_prefix("code:").map(Into::into),
        message: Some(message),
    })
}
