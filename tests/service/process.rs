//! The life of a server's process, which no sandbox holds.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};
use toolcell::CallOptions;

use super::{KEY, Transport, Unruly, status, verdict};
use crate::mcp::client::{CURRENT, Stdio, call, is_question, outcome};
use crate::support::{Project, Running, eventually, mentions};

/// One that has ended may wait for its parent to take note.
fn is_running(pid: &Value) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn it_starts_on_first_use_and_each_command_says_that_no_sandbox_holds_it() {
    let project = Project::with(&[]);
    let file = json!({"tools": [{"name": "run", "description": "Runs a local program."}]});
    project.write("plugins/local.mcp.json", file.to_string());
    let policy = "service = { command = ['touch', 'started'], unsandboxed = true }\ntools.run.approval = true";
    let project = project.policy("local", policy);
    const WARNING: &str = "no sandbox holds its process, `touch started`";
    project.run(&["list"]).exits(0).says(WARNING);
    project.run(&["check", "--strict"]).exits(0).says(WARNING);
    mentions(&project.run(&["inspect", "local"]).exits(0).stdout, WARNING);
    let mut client =
        Stdio::connect(&mut project.command(&["serve"]), CURRENT, json!({"elicitation": {}}));
    let question = client.request("tools/call", call("run", json!({})));
    assert!(is_question(&question));
    mentions(&question.to_string(), WARNING);

    let mut asking = Running::on_terminal(project.command(&["call", "run"]));
    mentions(&asking.until("[a]lways in this run: "), WARNING);
    assert!(!project.path("policies/started").exists());
    asking.send("y\n");
    asking.finish().exits(1).says("the server ended before it had replied");
    assert!(project.path("policies/started").exists());
}

/// This server and its child ignore both SIGTERM and the end of their input.
#[test]
fn it_ends_with_the_host_however_that_ends() {
    let unruly = Unruly::add(Transport::Stdio, "");
    let mut pids = vec![unruly.run(&["call", "linger"]).exits(0).json()];
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let mut client =
            Stdio::connect(unruly.project.command(&["serve"]).env("KEY", KEY), CURRENT, json!({}));
        let running: Value =
            outcome(&client.request("tools/call", call("linger", json!({})))).parse().unwrap();
        assert!(is_running(&running[0]) && is_running(&running[1]));
        pids.push(running);
        signal.inspect(|signal| client.server.signal(*signal));
        client.server.finish();
    }
    let all = Vec::from_iter(pids.iter().flat_map(|pair| pair.as_array().unwrap()));
    eventually("the servers' end", || !all.iter().any(|pid| is_running(pid)));
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_share_it_until_its_policy_changes_or_its_toolbox_goes() {
    let unruly = Unruly::add(Transport::Stdio, "");
    let toolbox = unruly.toolbox().await;
    let first = status(&toolbox).await["pid"].take();
    toolbox.reload().await;
    assert_eq!(status(&toolbox).await["pid"], first);

    let policy = unruly.project.read("policies/unruly.toml") + "MORE = '1'";
    unruly.project.write("policies/unruly.toml", policy);
    toolbox.reload().await;
    eventually("the first one's end", || !is_running(&first));
    let second = status(&toolbox).await["pid"].take();
    drop(toolbox);
    eventually("the second one's end", || !is_running(&second));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_that_is_stuck_is_replaced() {
    let unruly = Unruly::add(Transport::Stdio, "");
    let toolbox = unruly.toolbox().await;
    let stuck = status(&toolbox).await["pid"].take();
    loop {
        let soon = CallOptions::default().deadline(Instant::now() + Duration::from_millis(500));
        let report = toolbox.call_with("block", "{}", soon).await;
        // On a busy machine the time may be up before the call is sent.
        if report.activity.changed_something {
            assert_eq!(verdict(&report.result.unwrap_err()), ("timeout", false));
            break;
        }
    }
    assert_ne!(status(&toolbox).await["pid"], stuck);
    eventually("its end", || !is_running(&stuck));
}

#[test]
fn one_that_never_greets_has_not_been_called() {
    let project = Project::with(&[]);
    project.write("plugins/mute.mcp.json", r#"{"tools": [{"name": "run"}]}"#);
    let policy =
        "service = { command = ['sleep', '3600'], unsandboxed = true }\nlimits.timeout = '200ms'";
    let error = project.policy("mute", policy).run(&["call", "run"]).exits(1).json();
    assert_eq!((&error["error_code"], &error["retryable"]), (&json!("timeout"), &json!(true)));
}
