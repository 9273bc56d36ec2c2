//! The event log: writing, reading, resuming and replaying.

mod frozen;
mod library;
mod reading;
mod repeats;
mod replay;
mod resume;
mod writing;

use serde_json::Value;

use crate::support::Project;

const WRITABLE: &str = "[[dirs]]\npath = '../out'\nwrite = true\n";

/// The fixture, with a folder at /out that it can write to.
fn writable(more_policy: &str) -> Project {
    let project =
        Project::with(&["fixture"]).policy("fixture", &format!("{more_policy}\n{WRITABLE}"));
    project.write("out/calls", "");
    project
}

fn events(project: &Project, run: &str) -> Vec<Value> {
    project
        .run(&["log", run, "--json"])
        .exits(0)
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

fn types(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["type"].as_str().unwrap()).collect()
}
