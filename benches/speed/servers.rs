//! The servers that are compared. Each has a tool `add`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, repository, tool};

pub const IN_FLIGHT: usize = 64;

pub fn toolcell(project: &Project, flags: &[&str]) -> Command {
    let mut command = project.command(&["serve"]);
    command.args(flags);
    command
}

/// With a port as its argument, it serves HTTP.
pub fn typescript() -> Command {
    let mut command = tool("node");
    command.arg(repository("benches/servers/server.js"));
    command
}

pub fn python() -> Command {
    let mut command = tool("python");
    command.arg(repository("benches/servers/server.py"));
    command
}

pub fn add() -> Value {
    json!({"name": "add", "arguments": {"a": 2, "b": 3}})
}

/// The server that `OTHER` starts, and the call in `OTHER_CALL`.
pub fn other() -> Option<(Command, Value)> {
    let given = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec {}", given("OTHER")?)]);
    Some((
        command,
        given("OTHER_CALL").map_or_else(add, |call| call.parse().expect("OTHER_CALL is JSON")),
    ))
}

#[track_caller]
pub fn check(reply: &str) {
    let is_failure = reply.contains(r#""isError":true"#) || reply.contains(r#""isError": true"#);
    assert!(reply.contains(r#""result""#) && !is_failure, "{reply}");
}
