//! WASI programs, Extism plugins and IronClaw tools, with guests from `tests/guests/kinds`.

mod extism;
mod folder;
mod guards;
mod http;
mod ironclaw;
mod package;
mod program;
mod refused;

use serde_json::{Value, json};
use toolcell::{CallReport, ToolError, Toolbox};

use crate::sandbox::{error_of, report};
use crate::support::Project;

/// Each is installed as `act`, and has a tool of that name.
pub const ALL: [&str; 7] = [
    "program_p1",
    "program_p2",
    "extism_plain",
    "extism_v1",
    "extism_v2",
    "ironclaw_v3",
    "ironclaw_v4",
];

fn project(kind: &str, policy: &str) -> Project {
    // Shown if the test fails.
    println!("with {kind}");
    Project::with(&[]).plugin("act", kind).policy("act", policy)
}

/// Every variable is `hunter-2`.
async fn with_secret(project: &Project) -> Toolbox {
    project.builder().variables(|_| Some("hunter-2".into())).build().await.unwrap()
}

/// The arguments that make a guest of this kind do `action`.
pub fn arguments(kind: &str, action: Value) -> Value {
    match kind {
        "program_p1" | "program_p2" => json!({"stdin": action.to_string()}),
        "extism_plain" => json!({"input": action.to_string()}),
        _ => action,
    }
}

async fn act(toolbox: &Toolbox, kind: &str, action: Value) -> CallReport {
    report(toolbox, "act", arguments(kind, action)).await
}

async fn text(toolbox: &Toolbox, kind: &str, action: Value) -> String {
    act(toolbox, kind, action).await.result.unwrap().text()
}

async fn fails(toolbox: &Toolbox, kind: &str, action: Value, code: &str) -> ToolError {
    error_of(&act(toolbox, kind, action).await, code)
}

fn own(what: &str) -> Value {
    json!({"do": "own", "what": what})
}

pub fn fetch(method: &str, url: &str) -> Value {
    json!({"do": "fetch", "request": {"method": method, "url": url}, "times": 1})
}

fn tool_names(toolbox: &Toolbox) -> Vec<String> {
    let mut names: Vec<_> = toolbox.tools().iter().map(|tool| tool.name.clone()).collect();
    names.sort();
    names
}

/// A project whose plugin `act` is this WebAssembly text.
fn with_text(wat: &str, policy: &str) -> Project {
    let project = Project::with(&[]).policy("act", policy);
    project.write("plugins/act.wasm", wat::parse_str(wat).unwrap());
    project
}
