//! Calls to other tools, which the policy's `[calls]` must allow.
//!
//! ```no_run
//! # fn example() -> toolcell_sdk::Result<()> {
//! use serde_json::{Value, json};
//! use toolcell_sdk::tools;
//!
//! let shops: Value = tools::call("run_sql_query", &json!({"sql": "SELECT city FROM shops"}))?.json()?;
//! // Calls that are started before any is waited for run at once.
//! let oslo = tools::start("get_current_weather", &json!({"location": "Oslo"}))?;
//! let rome = tools::start("get_current_weather", &json!({"location": "Rome"}))?;
//! let both = [oslo.wait()?.text(), rome.wait()?.text()];
//! # Ok(()) }
//! ```

use std::cell::RefCell;
use std::collections::HashMap;

use serde::Serialize;

use self::bindings::toolcell::host::calls as wit;
use crate::finite::to_json;
use crate::{Blob, Content, Error, Output, Result};

#[allow(unsafe_code, reason = "the generated bindings speak the canonical ABI")]
mod bindings {
    wit_bindgen::generate!({ path: "wit/host.wit", world: "imports" });
}

thread_local! {
    /// Outcomes that came while another call was waited for.
    static ENDED: RefCell<HashMap<u32, Result<Output>>> = RefCell::default();
}

/// A tool that can be called.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tool {
    /// The name to call it by.
    pub name: String,
    /// What it does.
    pub description: String,
    /// JSON Schema of the arguments, as text.
    pub input_schema: String,
    /// The same for the JSON that it returns.
    pub output_schema: Option<String>,
}

/// A call that has been started. It runs to its end even if nothing waits for it.
#[derive(Debug)]
#[must_use = "its failure would go unseen"]
pub struct Call(u32);

/// The tools that this call may call.
pub fn list() -> Vec<Tool> {
    let listed = if cfg!(target_arch = "wasm32") { wit::list_tools() } else { Vec::new() };
    let tool = |wit::Tool { name, description, input_schema, output_schema }| Tool {
        name,
        description,
        input_schema,
        output_schema,
    };
    listed.into_iter().map(tool).collect()
}

/// Calls a tool, and waits for it. `arguments` must serialise as an object.
pub fn call(name: &str, arguments: &impl Serialize) -> Result<Output> {
    start(name, arguments)?.wait()
}

/// Starts a call, and returns at once.
pub fn start(name: &str, arguments: &impl Serialize) -> Result<Call> {
    if !cfg!(target_arch = "wasm32") {
        return Err(Error::new("unreachable", "other tools can be called only in a built plugin"));
    }
    wit::start(name, &to_json(arguments)?).map(Call).map_err(error)
}

impl Call {
    /// The tool's output, or its error, which `?` passes on.
    pub fn wait(self) -> Result<Output> {
        ENDED.with_borrow_mut(|ended| {
            loop {
                if let Some(outcome) = ended.remove(&self.0) {
                    return outcome;
                }
                let next = wit::wait(None).expect("the host gives each call's outcome");
                ended.insert(next.call, next.outcome.map(output).map_err(error));
            }
        })
    }
}

fn output(pieces: Vec<wit::Content>) -> Output {
    let content = |piece| match piece {
        wit::Content::Blob(wit::Blob { media_type, bytes }) => {
            Content::Blob(Blob { media_type, bytes })
        }
        wit::Content::Json(json) => Content::Json(json),
        wit::Content::Text(text) => Content::Text(text),
    };
    Output(pieces.into_iter().map(content).collect())
}

fn error(error: wit::ToolError) -> Error {
    Error { retryable: error.retryable, ..Error::new(error.error_code, error.message) }
}
