//! What is written, and what happens when it cannot be.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use super::{events, types, writable};
use crate::agent::model::{KEY, Model, Wire, calls, text};
use crate::mcp::client::Stdio;
use crate::support::{Project, Running, Server, eventually, mentions};

const APPEND: &str = r#"{"path": "/out/calls", "line": "x"}"#;

#[test]
fn a_run_is_logged_by_default_for_its_owner_alone() {
    let project = writable("tools.append.approval = true");
    let model =
        Model::start(Wire::Chat, [calls(&[("append", APPEND)]), text("Done."), text("Again.")]);
    let run = model.run(&project, &["--approve", "append", "--json"]).exits(0).json()["run"].take();
    let logged = events(&project, run.as_str().unwrap());
    assert_eq!(
        types(&logged),
        [
            "start",
            "session",
            "user",
            "turn",
            "call_started",
            "read",
            "call_finished",
            "turn",
            "ended"
        ]
    );
    assert_eq!(logged[0]["format"], 1);
    assert!(logged[3]["turn"]["usage"]["input_tokens"].as_u64().unwrap() > 0);
    let (call, activity) = (&logged[6]["call"], &logged[6]["activity"]);
    assert_eq!(
        (&call["caller"], &call["approval"], &call["arguments"]["line"]),
        (&json!("model"), &json!("in_advance"), &json!("x"))
    );
    assert_eq!(
        [&call["plugin_sha256"], &call["policy_sha256"]]
            .map(|digest| digest.as_str().unwrap().len()),
        [64; 2]
    );
    assert_eq!(
        (&activity["files_written"], activity.get("recording")),
        (&json!(["/out/calls"]), None)
    );
    assert!(
        activity["fuel"].as_u64().unwrap() > 0 && activity["peak_memory"].as_u64().unwrap() > 0
    );

    model.run(&project, &["--no-log"]).exits(0);
    let listed = project.run(&["log", "--json"]).exits(0).json();
    assert_eq!((&listed["run"], &listed["prompt"]), (&run, &json!("the task")));
    assert_eq!(
        std::fs::metadata(listed["file"].as_str().unwrap()).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn no_secret_is_logged_wherever_it_turns_up() {
    let (injected, seen) = ("injected-secret", "seen \"secret\"");
    let server = Server::start(move |request| {
        ([("x-echo", seen)], format!("{} {seen}", request.header("authorization").unwrap()))
    });
    let policy = format!(
        "env.WORD = {{ value = '${{SEEN}}', secret = true }}\n[[http]]\nurl = '{}'\nheaders.authorization = '${{INJECTED}}'",
        server.url
    );
    let project = Project::with(&["probe", "fixture"]).policy("probe", &policy);
    let (send, echo) = (
        json!({"method": "GET", "url": server.url}).to_string(),
        json!({"text": format!("{injected} {seen}")}).to_string(),
    );
    let model = Model::start(
        Wire::Chat,
        [calls(&[("send", &send), ("echo", &echo)]), text(&format!("It is {seen} and {KEY}."))],
    );
    let mut run = model.command(&project, &["run", injected, "--record", "--log", "run.jsonl"]);
    Running::start(run.env("SEEN", seen).env("INJECTED", injected)).finish().exits(0);

    let log = project.read("run.jsonl");
    assert!(!log.contains("secret") && !log.contains(KEY), "{log}");
    let body = events(&project, "run.jsonl").iter().find_map(|event| {
        event["activity"]["recording"]["http"][0]["body"].as_str().map(str::to_owned)
    });
    let body = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, body.unwrap()).unwrap();
    assert_eq!(String::from_utf8(body).unwrap().replace('*', ""), " ");
    mentions(&project.run(&["replay", "run.jsonl"]).exits(0).stdout, "2 same");
}

#[test]
fn a_call_that_cannot_be_logged_is_not_run() {
    let project = writable("");
    project
        .run(&["call", "append", APPEND, "--log", "/dev/full"])
        .exits(2)
        .says("cannot write the log `/dev/full`");
    let model = Model::start(Wire::Chat, [calls(&[("append", APPEND)])]);
    model.run(&project, &["--log", "/dev/full"]).exits(1).says("the log cannot be written");
    project.write("notes.txt", "mine");
    project
        .run(&["call", "append", APPEND, "--log", "notes.txt"])
        .exits(2)
        .says("is not a toolcell log");
    project
        .run(&["call", "append", APPEND, "--log", "out/log"])
        .exits(1)
        .says("would let the plugin reach");
    project.run(&["call", "append", APPEND, "--record"]).exits(2).says("`--record` needs a log");
    assert_eq!((&*project.read("out/calls"), &*project.read("notes.txt")), ("", "mine"));
}

#[test]
fn serve_reopens_its_log_on_hangup_and_stops_calls_while_it_cannot() {
    let project = writable("");
    let mut client = Stdio::start(&project, &["--log", "calls.jsonl"]);
    let append = |client: &mut Stdio| client.call("append", APPEND.parse().unwrap());
    assert_eq!(append(&mut client), "done");
    std::fs::rename(project.path("calls.jsonl"), project.path("calls.1")).unwrap();
    client.server.signal(Signal::HUP);
    eventually("the new log", || project.path("calls.jsonl").exists());
    assert_eq!(append(&mut client), "done");
    for (file, expected) in [
        ("calls.1", vec!["start", "call_started", "read", "call_finished"]),
        ("calls.jsonl", vec!["start", "call_started", "call_finished"]),
    ] {
        let logged = events(&project, file);
        assert_eq!((types(&logged), &logged[1]["call"]["caller"]), (expected, &json!("mcp:bare")));
    }

    std::fs::remove_file(project.path("calls.jsonl")).unwrap();
    std::fs::create_dir(project.path("calls.jsonl")).unwrap();
    client.server.signal(Signal::HUP);
    client.server.until("cannot write the log");
    assert_eq!((&*append(&mut client), &*project.read("out/calls")), ("host_error", "x\nx\n"));
    std::fs::remove_dir(project.path("calls.jsonl")).unwrap();
    assert_eq!(append(&mut client), "done");
}

#[test]
fn deeply_nested_arguments_cannot_hide_a_call() {
    let project = Project::with(&["fixture"]);
    let deep = format!(r#"{{"text": {}{}}}"#, "[".repeat(125), "]".repeat(125));
    project.run(&["call", "echo", &deep, "--log", "calls.jsonl"]).exits(1);
    assert_eq!(events(&project, "calls.jsonl")[1]["error"]["error_code"], "limit_exceeded");
}
