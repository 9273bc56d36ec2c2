//! Code and state from the first release, in `tests/frozen/v1`. Its log is in `log::frozen`.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::authoring::sdks::behaves;
use crate::mcp::client::{http_outcome, listening, post_call};
use crate::support::{Project, Running, Server, http_client, mentions, repository};

#[test]
fn its_rust_program_compiles_and_runs() {
    let (project, binary) = (Project::with(&[]), Path::new(env!("CARGO_BIN_EXE_toolcell")));
    let program = binary.with_file_name("examples/frozen_v1");
    assert!(program.exists(), "build it with `cargo test` or `cargo build --examples`");
    project.write("scratch/.keep", "");
    let mut command = Command::new(program);
    command.env_clear().env("HOME", project.path("home"));
    command.arg(repository("tests/frozen/v1")).arg(project.path("scratch")).arg(binary);
    assert_eq!(Running::start(&mut command).finish().exits(0).stdout, "every item works\n");
}

async fn builds_and_behaves(guest: &str) {
    behaves(guest).await;
    let server =
        Server::start(|request| ([("x-kind", "sum")], format!(r#"{{"sum":{}}}"#, request.json())));
    let policy = format!("[[http]]\nurl = '{}'\nmethods = ['POST']", server.url);
    let project = Project::with(&[guest]).policy(guest, &policy);
    let relayed = project.toolbox().await.call("relay", json!({"url": server.url})).await;
    assert_eq!(relayed.unwrap().text(), "200 sum 9 5");
}

#[tokio::test]
async fn its_python_plugin_builds_and_behaves() {
    builds_and_behaves("frozen_py").await;
    let project = Project::with(&["frozen_py"]);
    let extras = json!([{"label": "gift", "pair": [1, "a"]}]);
    let order = |day| json!({"size": "small", "day": day, "extras": extras});
    let arguments = json!({"order": order("2026-12-31"), "unit": "days"});
    let moved = project.toolbox().await.call("postpone", arguments).await;
    assert_eq!(moved.unwrap().json(), Some(order("2027-01-02")));
}

#[tokio::test]
async fn its_javascript_plugin_builds_and_behaves() {
    builds_and_behaves("frozen_js").await;
}

#[test]
fn its_state_folder_opens_whole_and_takes_more() {
    let project = Project::with(&["notes"]).policy("notes", "[state]");
    for file in ["state/.notes.lock", "state/notes/notes.json"] {
        project.write(file, std::fs::read(repository("tests/frozen/v1").join(file)).unwrap());
    }
    let call = |tool, arguments| project.run(&["call", tool, arguments]).exits(0);
    call("save_note", r#"{"title": "new", "text": ""}"#);
    assert_eq!(call("list_notes", "{}").json()["titles"], json!(["new", "supplier", "茶"]));
    assert_eq!(call("read_note", r#"{"title": "茶"}"#).stdout, "Two tins.\n");
}

/// A description, a server's pinned list, their policies, and a log of calls to both.
#[test]
fn the_first_stored_services_load_and_replay() {
    let frozen =
        |name: &str| repository("tests/frozen/services-1").join(name).display().to_string();
    let project = Project::with(&[]);
    let replayed = project.run(&["replay", &frozen("run.jsonl"), "--plugins", &frozen("plugins")]);
    assert!(replayed.exits(0).stdout.ends_with("4 same, 0 different, 0 skipped\n"));
}

/// A plugin that imports `toolcell:host`, its `[calls]`, and a log of its calls to an older plugin.
#[test]
fn the_first_plugin_that_called_tools_replays_and_still_calls() {
    let project = Project::with(&[]);
    for file in
        ["calls-1/plugins/outer.wasm", "calls-1/policies/outer.toml", "v1/plugins/probe.wasm"]
    {
        let stored = std::fs::read(repository("tests/frozen").join(file)).unwrap();
        project.write(file.split_once('/').unwrap().1, stored);
    }
    let log = repository("tests/frozen/calls-1/run.jsonl").display().to_string();
    mentions(&project.run(&["replay", &log]).exits(0).stdout, "5 same, 0 different, 0 skipped");
    mentions(&project.run(&["log", &log]).exits(0).stdout, "    ← probe__add ok");

    let twice = json!({"names": ["probe__add", "probe__add"], "arguments": r#"{"a": 2, "b": 3}"#});
    let relayed = project.run(&["call", "relay", &twice.to_string()]).exits(0);
    assert_eq!(relayed.json(), json!([5, 5]));
}

/// A users file, and the state of the user whom it names.
#[tokio::test]
async fn the_first_stored_user_signs_in_and_has_their_state() {
    let project = Project::with(&["notes"]).policy("notes", "[state]");
    let state = "state/.users/notes/alice-2bd806c97f0e00af1a1fc3328fa763a9/notes.json";
    for file in ["users.toml", state] {
        project.write(file, std::fs::read(repository("tests/frozen/team-1").join(file)).unwrap());
    }
    let mut serve = project.command(&["serve", "--http=0", "--users=users.toml"]);
    let (_server, address) = listening(serve.env("ALICE_TOKEN", "her-token"));
    let read = post_call(&http_client(), &address, "read_note", json!({"title": "supplier"}));
    assert_eq!(http_outcome(read.bearer_auth("her-token")).await, "Two tins.");
}
