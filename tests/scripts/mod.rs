//! Tools that call tools, and the `python` sample.

mod approval;
mod chains;
mod crowds;
mod granting;
mod language;
mod limits;
mod logs;
mod telling;

use serde_json::{Value, json};
use toolcell::{Session, ToolError};

use crate::support::{Project, repository};

/// The sample under its own policy, and the fixture with a folder at /out that it can write to.
fn scripting() -> Project {
    let shipped = std::fs::read_to_string(repository("policies/python.toml")).unwrap();
    let project = Project::with(&["python", "fixture"])
        .policy("python", &shipped)
        .policy("fixture", "limits.timeout = '1h'\n[[dirs]]\npath = '../out'\nwrite = true");
    project.write("out/calls", "");
    project
}

/// The same with these lines in the sample's policy, beside `[calls]`.
fn scripting_under(policy: &str) -> Project {
    scripting().policy("python", &format!("calls.tools = ['*']\n{policy}"))
}

fn script(code: &str) -> Value {
    json!({"code": code})
}

async fn printed(session: &Session, code: &str) -> String {
    session.call("run_python", script(code)).await.unwrap().text()
}

async fn failure(session: &Session, code: &str) -> ToolError {
    session.call("run_python", script(code)).await.unwrap_err()
}

/// A line of Python that writes `line` to out/calls, and then waits so many milliseconds.
fn append(line: &str, wait: u64) -> String {
    format!("tools.append(path='/out/calls', line='{line}', wait={wait})\n")
}

/// The finished calls of a log.
fn finished(project: &Project, log: &str) -> Vec<Value> {
    let lines = project.read(log);
    let events = lines.lines().map(|line| line.parse::<Value>().unwrap());
    events.filter(|event| event["type"] == "call_finished").collect()
}
