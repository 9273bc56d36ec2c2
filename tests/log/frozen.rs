//! What the first release stored. These files never change, and every later release opens them.

use super::{events, types};
use crate::agent::model::{Model, Wire, text};
use crate::support::{Project, Running, mentions, repository};

fn first_release() -> Project {
    let project = Project::with(&[]);
    for file in ["plugins/probe.wasm", "policies/probe.toml", "run.jsonl"] {
        project.write(file, std::fs::read(repository("tests/frozen/v1").join(file)).unwrap());
    }
    project.write("data/file", "");
    project
}

#[test]
fn its_log_opens_whole() {
    let project = first_release();
    let logged = events(&project, "run.jsonl");
    assert_eq!(
        (logged.len(), &types(&logged)[..4]),
        (project.read("run.jsonl").lines().count(), &["start", "session", "user", "turn"][..])
    );
    mentions(&project.run(&["log", "run.jsonl"]).exits(0).stdout, "← gather ok");
}

#[test]
fn its_plugin_replays_under_its_policy() {
    mentions(
        &first_release().run(&["replay", "run.jsonl"]).exits(0).stdout,
        "5 same, 0 different, 0 skipped",
    );
}

#[test]
fn its_conversation_resumes() {
    let (project, model) = (first_release(), Model::start(Wire::Gemini, [text("Still here.")]));
    Running::start(&mut model.command(&project, &["run", "--resume", "run.jsonl", "And now?"]))
        .finish()
        .exits(0);
    assert_eq!(model.results().len(), 5);
}
