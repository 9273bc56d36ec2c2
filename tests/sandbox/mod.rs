//! The sandbox, against guests that try to break it.

mod approval;
mod cold_start;
mod compute;
mod files;
mod http;
mod isolation;
mod loading;
mod masking;
mod memory;
mod network;
mod output;
mod policy;
mod queue;
mod remedies;
mod secrets;
mod tmp;
pub mod watched;

use serde_json::{Value, json};
use toolcell::{CallOptions, CallReport, ToolError, Toolbox};

use crate::support::{Project, mentions};

fn hostile(policy: &str) -> Project {
    Project::with(&["hostile"]).policy("hostile", policy)
}

pub fn rule(url: &str) -> String {
    format!("[[http]]\nurl = '{url}'\n")
}

/// Arguments of the hostile guest's `file`.
fn file(operation: &str, path: &str, to: &str) -> Value {
    json!({"operation": operation, "path": path, "to": to})
}

pub async fn report(toolbox: &Toolbox, tool: &str, arguments: Value) -> CallReport {
    toolbox.call_with(tool, arguments, CallOptions::default()).await
}

#[track_caller]
pub fn error_of(report: &CallReport, code: &str) -> ToolError {
    let error = report.result.clone().err().filter(|error| error.error_code.as_str() == code);
    error.unwrap_or_else(|| panic!("expected {code}: {:.3000}", format!("{report:#?}")))
}

/// The call must fail with `code`.
pub async fn fails(toolbox: &Toolbox, tool: &str, arguments: Value, code: &str) -> ToolError {
    error_of(&report(toolbox, tool, arguments).await, code)
}
