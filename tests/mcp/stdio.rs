//! What a client sees of tools and results.

use std::io::{BufRead, Write};

use serde_json::{Value, json};

use super::client::{CURRENT, OLDER, Stdio, call, outcome};
use crate::support::{Project, Running, Wat, eventually, mentions};

#[test]
fn every_revision_lists_and_calls() {
    let project = Project::with(&["fixture"]);
    for revision in [CURRENT, OLDER, "2025-06-18", "2025-03-26", "2024-11-05"] {
        let mut client = Stdio::connect(&mut project.command(&["serve"]), revision, json!({}));
        assert!(client.offers("echo"), "{revision}");
        assert_eq!(client.call("echo", json!({"text": "你好"})), "你好");
        client.server.finish().exits(0);
    }
}

#[test]
fn results_are_structured_and_failures_are_the_error_object() {
    let project = Project::with(&["fixture"]);
    let mut client = Stdio::start(&project, &[]);
    let sum = client.request("tools/call", call("add", json!({"a": 1, "b": 2})));
    assert_eq!(
        (&sum["result"]["structuredContent"], &*outcome(&sum)),
        (&json!({"sum": 3}), r#"{"sum":3}"#)
    );

    let failed = &client.request("tools/call", call("add", json!({"a": 1})))["result"];
    let error: Value =
        serde_json::from_str(failed["content"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(
        error,
        json!({"error_code": "invalid_arguments", "message": "`b` is required", "retryable": true})
    );
    assert_eq!((&failed["isError"], failed.get("structuredContent")), (&json!(true), None));

    let unknown = &client.request("tools/call", call("ecko", json!({})))["error"];
    assert_eq!(unknown["code"], -32602);
    mentions(unknown["message"].as_str().unwrap(), "`echo`");
    assert_eq!(client.call("crash", json!({})), "tool_crashed");
}

#[test]
fn read_only_is_hinted_only_where_the_policy_agrees() {
    for (policy, hinted) in [
        ("", true),
        ("[[http]]\nurl = 'https://a.test'\n[[dirs]]\npath = '../data'", true),
        ("[[http]]\nurl = 'https://a.test'\nmethods = ['POST']", false),
        ("[[dirs]]\npath = '../data'\nwrite = true", false),
        ("[state]", false),
    ] {
        let project = Project::with(&["fixture"]).policy("fixture", policy);
        project.write("data/file", "");
        let tools = Stdio::start(&project, &[]).tools();
        let hint = |name| &tools.iter().find(|tool| tool["name"] == name).unwrap()["annotations"]["readOnlyHint"];
        assert_eq!((hint("echo"), hint("append")), (&json!(hinted), &json!(false)), "{policy}");
    }
}

#[test]
fn a_long_result_is_cut_and_can_be_read_on() {
    let project = Project::with(&["fixture"]);
    let mut client = Stdio::start(&project, &["--max-result", "1KiB"]);
    let page = client.call("repeat", json!({"text": "é", "times": 700}));
    let (start, note) = page.split_once("\n[Cut at").unwrap();
    let next =
        serde_json::from_str(note.split_once(" with ").unwrap().1.trim_end_matches(']')).unwrap();
    assert_eq!(start.to_owned() + &client.call("toolcell__read_result", next), "é".repeat(700));
}

#[test]
fn cancelling_stops_the_guest_and_so_does_the_end_of_input() {
    let project = Project::with(&["fixture"])
        .policy("fixture", "limits.timeout = '1h'\n[[dirs]]\npath = '../out'\nwrite = true");
    project.write("out/.keep", "");
    let mut client = Stdio::start(&project, &["--max-concurrent", "1"]);
    let begin = |client: &mut Stdio, file: &str| {
        let arguments = json!({"path": format!("/out/{file}"), "line": "", "wait": 3_600_000});
        let id = client.begin("tools/call", call("append", arguments));
        eventually("the call's start", || project.path("out").join(file).exists());
        id
    };
    // There is one slot, so each starts only if the guest before it is gone.
    for file in ["first", "second"] {
        let id = begin(&mut client, file);
        client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }
    begin(&mut client, "third");
    client.server.finish().exits(0);
}

#[test]
fn the_handshake_does_not_wait_for_plugins() {
    let project = Project::with(&[]);
    Wat { describe: "(loop $again (br $again))", ..Wat::default() }.install(&project, "slow");
    let client = Stdio::start(&project, &[]);
    client.server.signal(rustix::process::Signal::KILL);
    assert_eq!(client.server.finish().stderr, "", "a load had already ended");
}

#[test]
fn a_line_that_is_not_a_message_does_not_end_the_server() {
    let project = Project::with(&["fixture"]);
    let mut client = Stdio::start(&project, &[]);
    client.server.send("{not json\n\n").send(&("x".repeat(9 << 20) + "\n"));
    assert_eq!(client.call("echo", json!({"text": "on"})), "on");
}

#[test]
fn the_printed_settings_start_a_server_from_anywhere() {
    let project = Project::with(&["fixture"]);
    project.write("keys.env", "A=b");
    let flags = [
        "serve",
        "--print-config",
        "--plugins",
        "plugins",
        "--env-file=keys.env",
        "--approve",
        "destroy",
    ];
    let settings = &project.run(&flags).exits(0).json()["mcpServers"]["toolcell"];
    let mut command = std::process::Command::new(settings["command"].as_str().unwrap());
    command.args(settings["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    command.current_dir("/").env_clear().env("HOME", project.path("home"));
    assert_eq!(
        Stdio::connect(&mut command, OLDER, json!({})).call("destroy", json!({"target": "it"})),
        "destroyed it"
    );
}

#[test]
fn a_misspelt_tool_ends_the_server_with_its_name() {
    let project = Project::with(&["fixture"]);
    let mut server = Running::start(&mut project.command(&["serve", "--approve", "destory"]));
    server.until("the nearest is `destroy`");
    server.finish().exits(2);
}

#[test]
fn later_calls_are_answered_exactly_as_the_first() {
    let project = Project::with(&["fixture"]);
    let calls = [
        call("add", json!({"a": 1, "b": 2})),
        call("add", json!({})),
        call("picture", json!({"media_type": "image/png"})),
        call("wait", json!({"milliseconds": 5})),
    ];
    for (revision, params) in [CURRENT, OLDER, "2024-11-05"]
        .into_iter()
        .flat_map(|revision| calls.iter().map(move |params| (revision, params)))
    {
        let mut client = Stdio::connect(&mut project.command(&["serve"]), revision, json!({}));
        let [first, later] =
            [(); 2].map(|()| client.request("tools/call", params.clone())["result"].take());
        assert_eq!(first, later, "{revision}");
    }
}

#[test]
fn a_client_may_send_everything_before_it_reads_anything() {
    let project = Project::with(&["fixture"]);
    let mut server = project
        .command(&["serve", "--max-queued", "5000"])
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) = (
        server.stdin.take().unwrap(),
        std::io::BufReader::new(server.stdout.take().unwrap()).lines(),
    );
    let mut params = call("echo", json!({"text": "x".repeat(200)}));
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": CURRENT, "io.modelcontextprotocol/clientCapabilities": {}});
    for id in 0..3000 {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
        )
        .unwrap();
        if id == 0 {
            output.next();
        }
    }
    let replies = output.take(2999).map(|line| line.unwrap().parse::<Value>().unwrap());
    let mut ids: Vec<_> = replies
        .inspect(|reply| assert_eq!(outcome(reply).len(), 200))
        .map(|reply| reply["id"].as_u64().unwrap())
        .collect();
    ids.sort_unstable();
    assert!(ids.into_iter().eq(1..3000));
    drop(input);
    assert!(server.wait().unwrap().success());
}
