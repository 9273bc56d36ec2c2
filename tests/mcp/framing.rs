//! On stdio, every request that has an id gets a reply.

use serde_json::{Value, json};

use super::client::{Stdio, call, outcome};
use crate::support::{Project, mentions};

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;

#[test]
fn a_request_that_cannot_be_read_is_refused_under_its_id() {
    let deep = "[".repeat(130) + &"]".repeat(130);
    let huge = "x".repeat(9 << 20);
    let project = Project::with(&["fixture"]);
    let mut client = Stdio::start(&project, &[]);
    for (id, fields, code) in [
        ("7", r#""method":"tools/call","params":{"name":"\ud83d"}"#.to_owned(), PARSE_ERROR),
        ("7", format!(r#""method":"tools/list","params":{{"_meta":{{"a":{deep}}}}}"#), PARSE_ERROR),
        (r#""seven""#, r#""method":"ping","params":{"a":1e999}"#.into(), PARSE_ERROR),
        ("7", r#""method":5"#.into(), INVALID_REQUEST),
        ("7", r#""params":{}"#.into(), INVALID_REQUEST),
        ("7.5", r#""method":"ping""#.into(), INVALID_REQUEST),
        ("18446744073709551615", r#""method":"ping""#.into(), INVALID_REQUEST),
        ("7", format!(r#""method":"tools/call","params":{{"name":"{huge}"}}"#), INVALID_REQUEST),
    ] {
        // The TypeScript SDK writes the id last.
        for line in [format!(r#""id":{id},{fields}"#), format!(r#"{fields},"id":{id}"#)] {
            client.server.send(&format!("{{\"jsonrpc\":\"2.0\",{line}}}\n"));
            let reply = client.next(|_| true);
            let expected = (&id.parse::<Value>().unwrap(), &json!(code));
            assert_eq!((&reply["id"], &reply["error"]["code"]), expected, "{line:.100}: {reply}");
        }
    }
    client
        .server
        .send("{\"jsonrpc\":\"2.0\",\"id\":8,\"method\":\"tools/call\",\"params\":{\"na\n");
    assert_eq!(client.reply(8)["error"]["code"], PARSE_ERROR);
    client.send(json!({"id": null, "method": "ping"}));
    assert_eq!(client.next(|_| true)["error"]["code"], INVALID_REQUEST);
    assert_eq!(client.call("echo", json!({"text": "on"})), "on");
}

#[test]
fn a_notification_gets_no_reply_however_broken() {
    let project = Project::with(&["fixture"]);
    let mut client = Stdio::start(&project, &[]);
    for params in [r#"{"a":"\ud83d"}"#, "5", "{}"] {
        client
            .server
            .send(&format!("{{\"jsonrpc\":\"2.0\",\"method\":\"$/x\",\"params\":{params}}}\n"));
    }
    let id = client.begin("ping", json!({}));
    assert_eq!(client.next(|_| true)["id"], id);
}

#[test]
fn an_id_that_is_in_use_is_refused_and_its_first_call_goes_on() {
    let project = Project::with(&["fixture"]).policy("fixture", "[[dirs]]\npath = '../out'");
    project.write("out/.keep", "");
    let mut client = Stdio::start(&project, &[]);
    let id = client.begin("tools/call", call("wait_for", json!({"path": "/out/go"})));
    client.send(json!({"id": id, "method": "ping"}));
    mentions(client.reply(id)["error"]["message"].as_str().unwrap(), "still open");
    project.write("out/go", "");
    assert_eq!(client.reply(id)["result"]["isError"], false);
}

#[test]
fn an_answer_that_cannot_be_read_is_no_approval() {
    let project = Project::with(&["fixture"]);
    let mut command = project.command(&["serve"]);
    let mut client = Stdio::connect(&mut command, super::client::OLDER, json!({"elicitation": {}}));
    let id = client.begin("tools/call", call("destroy", json!({"target": "it"})));
    let question = &client.next(|message| message["method"] == "elicitation/create")["id"];
    let answer = r#"{"action":"accept","content":{"a":"\ud83d"}}"#;
    client.server.send(&format!("{{\"jsonrpc\":\"2.0\",\"id\":{question},\"result\":{answer}}}\n"));
    assert_eq!(outcome(&client.reply(id)), "approval_denied");
}

#[test]
fn lines_are_read_as_editors_and_shells_write_them() {
    let project = Project::with(&["fixture"]);
    let mut client = Stdio::start(&project, &[]);
    let line = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call("echo", json!({"text": "hi"}))});
    client.server.send(&format!("\u{feff}{}\r\n\r\n{}", line(7), line(8)));
    assert_eq!(outcome(&client.reply(7)), "hi");
    let all = client.server.finish().exits(0).stdout;
    let last: Value = all.lines().last().unwrap().parse().unwrap();
    assert_eq!((&last["id"], &*outcome(&last)), (&json!(8), "hi"));
}
