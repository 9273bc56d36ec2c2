//! `--record` and `toolcell replay`.

use serde_json::json;

use super::writable;
use crate::support::{Project, Server, Wat, mentions};

fn record(project: &Project, tool: &str, arguments: serde_json::Value) {
    project.run(&["call", tool, &arguments.to_string(), "--log", "run.jsonl", "--record"]);
}

fn replays_to_the_same_bytes(guest: &str) {
    let server = Server::start(|_| "页".repeat(30_000));
    let policy = format!(
        "[[http]]\nurl = '{}'\nmethods = ['GET', 'POST']\n[[http]]\nurl = 'http://127.0.0.1:9'",
        server.url
    );
    let project = Project::with(&[guest]).policy(guest, &policy);
    record(&project, "gather", json!({"url": server.url}));
    record(&project, "send", json!({"method": "POST", "url": server.url, "text": "hi"}));
    record(&project, "gather", json!({"url": "http://127.0.0.1:9"}));
    record(&project, "gather", json!({}));
    record(&project, "fail", json!({"on_purpose": true}));
    assert_eq!(server.received().len(), 2);
    drop(server);
    mentions(
        &project.run(&["replay", "run.jsonl"]).exits(0).stdout,
        "5 same, 0 different, 0 skipped",
    );

    Wat::declaring(json!({"tools": [{"name": "gather"}]})).install(&project, guest);
    let changed = project.run(&["replay", "run.jsonl"]).exits(1).stdout;
    for part in
        ["different gather", "- GET http://127.0.0.1", "- 页页", "+ ok", "0 same, 5 different"]
    {
        mentions(&changed, part);
    }
}

#[test]
fn in_rust() {
    replays_to_the_same_bytes("probe");
}

#[test]
fn in_python() {
    replays_to_the_same_bytes("probe_py");
}

#[test]
fn in_javascript() {
    replays_to_the_same_bytes("probe_js");
}

#[test]
fn todays_policy_applies() {
    let project = Project::with(&["fixture"]).policy("fixture", "env.WORD = 'old'");
    record(&project, "setting", json!({"name": "WORD"}));
    project.write("policies/fixture.toml", "env.WORD = 'new'");
    mentions(&project.run(&["replay", "run.jsonl"]).exits(1).stdout, "- old\n          + new");
}

#[test]
fn what_cannot_be_replayed_is_skipped_and_nothing_is_written() {
    let project = writable("");
    record(&project, "append", json!({"path": "/out/calls", "line": "once"}));
    record(&project, "echo", json!({"text": "recorded"}));
    project.run(&["call", "echo", r#"{"text": "not"}"#, "--log", "run.jsonl"]).exits(0);
    let report = project.run(&["replay", "run.jsonl"]).exits(1).stdout;
    for part in ["it opened files", "it was not recorded", "1 same, 0 different, 2 skipped"] {
        mentions(&report, part);
    }
    project.run(&["replay", "run.jsonl", "--allow-skips"]).exits(0);

    project.write(
        "run.jsonl",
        project.read("run.jsonl").replace(r#""used_files":true"#, r#""used_files":false"#),
    );
    mentions(&project.run(&["replay", "run.jsonl"]).exits(1).stdout, "different append");
    assert_eq!(project.read("out/calls"), "once\n");
}
