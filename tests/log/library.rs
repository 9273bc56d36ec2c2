//! The log, from a program of one's own.

use std::process::Command;

use serde_json::json;
use toolcell::agent::Agent;
use toolcell::log::{Conversation, Entry, Log, LogError, Reader, SkipReason, Verdict};
use toolcell::{Pager, Toolbox};

use crate::session::fronts::{Obedient, have_called};
use crate::session::split_page;
use crate::support::{Project, mentions};

const SECRET: &str = "hunter2-hunter2";

async fn verdicts(toolbox: &Toolbox, log: &Log) -> Vec<Verdict> {
    let (mut replay, mut verdicts) =
        (toolbox.replay(Reader::open(log.path()).unwrap()), Vec::new());
    while let Some(replayed) = replay.next().await.unwrap() {
        verdicts.push(replayed.verdict);
    }
    verdicts
}

#[tokio::test]
async fn calls_are_read_back_as_they_were_reported_and_without_secrets() {
    let project = Project::with(&["fixture"])
        .policy("absent", "env.KEY = { value = '${KEY}', secret = true }");
    let log = Log::open(project.path("calls.jsonl")).unwrap();
    log.hide("a key of my own");
    let builder = project.builder().variables(|_| Some(SECRET.into())).log(&log);
    let toolbox = builder.build().await.unwrap();
    let mut reports = Vec::new();
    for (tool, arguments) in
        [("picture", json!({"media_type": "image/png"})), ("crash", json!({})), ("add", json!({}))]
    {
        reports.push(toolbox.call_with(tool, arguments, Default::default()).await);
    }
    toolbox.call("echo", json!({"text": format!("{SECRET} a key of my own")})).await.unwrap();

    let mut finished = Vec::new();
    for record in Reader::open(log.path()).unwrap().map(Result::unwrap) {
        assert_eq!(record.run, log.run());
        if let Entry::CallFinished(report) = record.entry {
            finished.push(report);
        }
    }
    assert_eq!(finished.pop().unwrap().result.unwrap().text().replace('*', ""), " ");
    assert_eq!(finished.len(), reports.len());
    for (read, report) in finished.iter().zip(&reports) {
        assert_eq!(
            (&read.info, &read.result, &read.activity),
            (&report.info, &report.result, &report.activity)
        );
    }
    mentions(&project.run(&["log", "calls.jsonl"]).exits(0).stdout, "library");
}

#[tokio::test]
async fn no_plugin_can_be_granted_the_log_and_the_log_keeps_no_toolbox_alive() {
    let project = super::writable("");
    let log = Log::open(project.path("out/calls.jsonl")).unwrap();
    let toolbox = project.builder().log(&log).build().await.unwrap();
    mentions(&toolbox.warnings()[0], "a private file");
    let mut changes = toolbox.changes();
    drop(toolbox);
    assert!(!changes.next().await);
}

#[tokio::test]
async fn a_recorded_call_is_replayed_against_a_changed_policy() {
    let project = Project::with(&["fixture"]).policy("fixture", "env.CITY = 'Oslo'");
    let log = Log::open(project.path("calls.jsonl")).unwrap();
    for record in [true, false] {
        let toolbox = project.builder().log(&log).record(record).build().await.unwrap();
        toolbox.call("setting", json!({"name": "CITY"})).await.unwrap();
    }
    let logging = project.builder().log(&log).build().await.unwrap();
    let before = project.read("calls.jsonl");
    let skipped = Verdict::Skipped(SkipReason::NotRecorded);
    assert_eq!(verdicts(&logging, &log).await, [Verdict::Same, skipped]);
    assert_eq!(project.read("calls.jsonl"), before);

    let project = project.policy("fixture", "env.CITY = 'Osaka'");
    let verdicts = verdicts(&project.toolbox().await, &log).await;
    let Verdict::Different(difference) = &verdicts[0] else { panic!("{verdicts:?}") };
    let texts =
        [&difference.recorded, &difference.replayed].map(|result| result.clone().unwrap().text());
    assert_eq!(texts, ["Oslo", "Osaka"]);
}

#[tokio::test]
async fn a_restored_agent_has_its_history_and_can_read_on_in_what_was_cut() {
    let project = Project::with(&["fixture"]);
    let path = project.path("run.jsonl");
    let agent = async |log: &Log| {
        let toolbox = project.builder().log(log).build().await.unwrap();
        Agent::new(toolbox, Obedient).max_result(256).log(log, "obedient")
    };
    let mut first = agent(&Log::new(&path)).await;
    let page = have_called(&mut first, "repeat", r#"{"text": "x", "times": 300}"#).await.unwrap();
    assert!(matches!(Conversation::open(&path), Err(LogError::InUse(_))));
    let history = first.history().to_vec();
    drop(first);

    let conversation = Conversation::open(&path).unwrap();
    let mut second = agent(&conversation.log()).await.restore(&conversation);
    drop(conversation);
    assert!(matches!(Conversation::open(&path), Err(LogError::InUse(_))));
    assert_eq!(second.history(), history);
    let (start, next) = split_page(&page).unwrap();
    let rest = have_called(&mut second, Pager::TOOL, next).await.unwrap();
    assert_eq!(start.to_owned() + &rest, "x".repeat(300));
}

/// A process that is being started shares its parent's files for a moment, and their locks too.
#[tokio::test]
async fn a_run_that_has_ended_is_free_while_other_processes_are_started() {
    let project = Project::with(&["fixture"]);
    let path = project.path("run.jsonl");
    let log = Log::new(&path);
    let toolbox = project.builder().log(&log).build().await.unwrap();
    let mut agent = Agent::new(toolbox, Obedient).log(&log, "obedient");
    have_called(&mut agent, "echo", r#"{"text": "x"}"#).await.unwrap();
    drop((agent, log));

    let starting = std::thread::spawn(|| {
        for _ in 0..200 {
            assert!(Command::new("true").status().unwrap().success());
        }
    });
    while !starting.is_finished() {
        drop(Conversation::open(&path).unwrap());
        drop(Log::open(&path).unwrap());
    }
    starting.join().unwrap();
    Conversation::open(&path).unwrap();
}

#[tokio::test]
async fn an_agent_refuses_a_log_that_its_toolbox_lacks() {
    let project = Project::with(&["fixture"]);
    let log = Log::new(project.path("run.jsonl"));
    let mut agent = Agent::new(project.toolbox().await, Obedient).log(&log, "obedient");
    mentions(agent.ask("tools").await.unwrap_err().hint().unwrap(), "ToolboxBuilder::log");
    assert!(!log.path().exists());
}

#[test]
fn errors_name_their_kind_and_have_their_hint_apart() {
    let project = Project::with(&[]);
    project.write("notes.txt", "milk\n");
    assert!(matches!(Reader::open(project.path("notes.txt")), Err(LogError::NotALog(_))));
    assert!(matches!(Log::open(project.path("notes.txt")), Err(LogError::Write { .. })));
    assert_eq!(project.read("notes.txt"), "milk\n");

    let start = r#"{"type":"start","format":2,"version":"9","command":"run","time":"2030-01-01T00:00:00Z","run":"r"}"#;
    project.write("later.jsonl", start);
    let error = Reader::open(project.path("later.jsonl")).unwrap().next().unwrap().unwrap_err();
    assert!(matches!(error, LogError::NewerFormat { format: 2, .. }), "{error}");
    assert_eq!(error.hint(), Some("upgrade toolcell"));
}
