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

#[test]
fn a_log_with_every_kind_of_edit_resumes_as_it_was_last_sent() {
    let project = Project::with(&["fixture"]);
    project
        .write("run.jsonl", std::fs::read(repository("tests/frozen/edits-1/run.jsonl")).unwrap());
    let timeline = project.run(&["log", "run.jsonl"]).exits(0).stdout;
    for part in ["│ Forgotten.", "was cleared", "64 of the input cached", "gave no turn"] {
        mentions(&timeline, part);
    }
    let model = Model::start(Wire::Chat, [text("Four.")]);
    model.run(&project, &["--resume=run.jsonl", "--context=9000"]).exits(0);
    let request = model.requests().remove(0);
    let sent = request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["content"].as_str().unwrap());
    let note = "toolcell__read_result with";
    let expected = [
        note,
        "My notes.",
        "first",
        "One.",
        "second",
        "",
        note,
        "",
        note,
        "interrupted",
        "again",
        "Two.",
        "third",
        "Three.",
        "the task",
    ];
    assert_eq!(sent.len(), expected.len());
    sent.zip(expected).for_each(|(text, part)| mentions(text, part));
}
