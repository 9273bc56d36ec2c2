//! An IronClaw tool on `near:agent` 0.3.
#![expect(missing_docs, unsafe_code, reason = "the bindings are generated")]

mod ironclaw;

use exports::near::agent::tool::Response;
use ironclaw::IronClaw;

wit_bindgen::generate!({ path: "wit/ironclaw_v3.wit" });
export!(IronClaw);

fn response(outcome: kinds::Outcome) -> Response {
    match outcome {
        Ok(output) => Response { output: Some(output), error: None },
        Err(error) => Response { output: None, error: Some(error.to_string()) },
    }
}
