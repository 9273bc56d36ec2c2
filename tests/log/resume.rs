//! `--resume`.

use std::collections::HashSet;
use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::writable;
use crate::agent::model::{Model, Step, Wire, calls, text};
use crate::support::{Project, Running, eventually, mentions};

fn append(line: impl ToString, wait: u64) -> String {
    json!({"path": "/out/calls", "line": line.to_string(), "wait": wait}).to_string()
}

fn resume(model: &Model, project: &Project, flags: &[&str]) -> Running {
    Running::start(model.command(project, &["run", "--resume", "run.jsonl"]).args(flags))
}

#[test]
fn a_call_with_no_result_is_reported_as_cancelled_and_never_run_again() {
    for wire in Wire::ALL {
        let project = writable("limits.timeout = '1h'");
        let stuck = append("once", 3_600_000);
        let script = [
            calls(&[("echo", r#"{"text": "kept"}"#)]),
            calls(&[("append", &stuck)]),
            calls(&[("append", &stuck)]),
            text("Over."),
        ];
        let model = Model::start(wire, script);
        let first = Running::start(&mut model.command(
            &project,
            &["run", "the task", "--log", "run.jsonl", "--system", "Be brief."],
        ));
        eventually("the call's start", || project.read("out/calls") == "once\n");
        resume(&model, &project, &[]).finish().exits(2).says("still being written");
        first.signal(Signal::KILL);
        first.finish();

        let project = project.plugin("added", "text_stats");
        assert_eq!(resume(&model, &project, &[]).finish().exits(0).stdout, "Over.\n");
        assert_eq!(
            (model.outcomes(), &*project.read("out/calls")),
            (["kept", "cancelled", "repeated_call"].map(String::from).to_vec(), "once\n")
        );
        mentions(&model.results()[1], r#""retryable":false"#);
        let requests = model.requests();
        assert_eq!(requests[2]["tools"], requests[0]["tools"], "{wire:?}");
        mentions(&requests[2].to_string(), "Be brief.");
        assert_eq!(resume(&model, &project, &[]).finish().exits(0).stdout, "Over.\n");
        assert_eq!(model.requests().len(), 4);
    }
}

#[test]
fn a_chat_goes_on_from_a_run_and_no_approval_carries_over() {
    let project = Project::with(&["fixture"]);
    let destroy = || calls(&[("destroy", r#"{"target": "it"}"#)]);
    let model =
        Model::start(Wire::Anthropic, [destroy(), text("Gone."), destroy(), text("Refused.")]);
    model.run(&project, &["--approve", "destroy"]).exits(0);
    let mut chat = Running::start(&mut model.command(&project, &["chat", "--resume", "last"]));
    chat.send("Once more.\n");
    chat.finish().exits(0);
    assert_eq!(model.outcomes(), ["destroyed it", "approval_denied"]);
    mentions(&project.run(&["log", "last"]).stdout, "│ Once more.");
}

#[test]
fn a_hundred_kills_each_leave_a_log_that_resumes_with_no_call_run_twice() {
    const CALLS: usize = 6;
    // It asks for the next two calls, by how many results it has, whatever they are.
    let next = || {
        Step::Then(Box::new(|results| match results.len() {
            CALLS => text("Over."),
            done => calls(&[("append", &append(done, 2)), ("append", &append(done + 1, 0))]),
        }))
    };
    let (project, mut seeded) = (writable(""), proptest::test_runner::TestRunner::deterministic());
    let mut lengths = HashSet::new();
    for _ in 0..100 {
        let (lines, pause) = (3..20_usize, 0..3000_u64).new_tree(&mut seeded).unwrap().current();
        let _ = std::fs::remove_file(project.path("run.jsonl"));
        project.write("out/calls", "");
        let model = Model::start(Wire::Chat, std::iter::repeat_with(next).take(12));
        let logged = || {
            std::fs::read_to_string(project.path("run.jsonl")).unwrap_or_default().lines().count()
        };
        let first = Running::start(
            &mut model.command(&project, &["run", "the task", "--log", "run.jsonl"]),
        );
        eventually("the point of the kill", || logged() >= lines);
        std::thread::sleep(Duration::from_micros(pause));
        first.signal(Signal::KILL);
        first.finish();
        lengths.insert(logged());

        project.run(&["log", "run.jsonl"]).exits(0);
        let summary = resume(&model, &project, &["--json"]).finish().exits(0).json();
        let (ran, reported) = (project.read("out/calls"), summary["calls"].as_array().unwrap());
        assert_eq!((&summary["answer"], reported.len()), (&json!("Over."), CALLS));
        for (number, call) in reported.iter().enumerate() {
            let times = ran.lines().filter(|line| *line == number.to_string()).count();
            let allowed = match call["error"]["retryable"] {
                Value::Null => 1..=1,
                Value::Bool(true) => 0..=0,
                _ => 0..=1,
            };
            assert!(allowed.contains(&times), "{call} ran {times} times");
        }
    }
    assert!(lengths.len() >= 5, "the kills all fell at {lengths:?} lines");
}

#[test]
fn a_failure_for_good_is_remembered() {
    let project = Project::with(&["fixture"]);
    let send = || calls(&[("fail", r#"{"code": "outcome_unknown", "retryable": false}"#)]);
    Model::start(Wire::Chat, [send()]).run(&project, &["--log", "run.jsonl"]).exits(1);
    let model = Model::start(Wire::Chat, [send(), text("Over.")]);
    resume(&model, &project, &[]).finish().exits(0);
    assert_eq!(model.outcomes(), ["outcome_unknown", "repeated_call"]);
}
