//! Tools and replies in the forms that real clients can take.

use serde_json::{Value, json};

use super::client::{
    CURRENT, OLDER, Stdio, call, meta, outcome, post_call, request_text, serve_http,
};
use super::http_client::Http;
use crate::support::{Project, Wat, http_client, mentions};

#[tokio::test]
async fn a_client_that_names_no_event_stream_gets_json() {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &[]);
    for revision in [CURRENT, OLDER] {
        let client = Http::connect(&address, revision).await;
        let meta = Some(meta(&json!({}))).filter(|_| revision == CURRENT);
        let send = async |accept: &str, tool: &str, arguments: Value| {
            let body = request_text(1, "tools/call", call(tool, arguments), meta.as_ref());
            let post =
                client.post(body).header("mcp-method", "tools/call").header("mcp-name", tool);
            let mut request = post.build().unwrap();
            request.headers_mut().insert("accept", accept.parse().unwrap());
            http_client().execute(request).await.unwrap()
        };
        for accept in [
            "application/json",
            "*/*",
            "",
            "application/*;q=0.5",
            "Application/JSON, text/event-stream;q=0",
        ] {
            let reply = send(accept, "echo", json!({"text": "in"})).await;
            assert_eq!(reply.headers()["content-type"], "application/json", "{accept}");
            assert_eq!(outcome(&reply.json().await.unwrap()), "in");
        }
        // A question could not reach it, so the call does not wait for an answer.
        let asked = send("application/json", "destroy", json!({"target": "it"})).await;
        assert_eq!(outcome(&asked.json().await.unwrap()), "approval_denied");
        assert_eq!(send("text/html", "echo", json!({"text": "in"})).await.status(), 406);
    }
}

#[tokio::test]
async fn an_argument_that_is_also_a_header_must_agree_with_it() {
    let project = Project::with(&[]);
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let place = json!({"type": "object", "properties": {"region": region}});
    Wat::mirror(json!({"type": "object", "properties": {"place": place}}))
        .install(&project, "mirror");
    let (_server, address) = serve_http(&project, &[]);
    Http::connect(&address, CURRENT).await.request("tools/list", json!({})).await;
    for (header, status) in [("north", 200), ("south", 400)] {
        let post = post_call(
            &http_client(),
            &address,
            "mirror",
            json!({"place": {"region": "north"}, "other": [1]}),
        );
        assert_eq!(post.header("mcp-param-region", header).send().await.unwrap().status(), status);
    }
}

#[test]
fn text_only_holds_every_result_to_its_size() {
    let project = Project::with(&["fixture"]);
    let mut client = Stdio::start(&project, &["--text-only", "--tool", "nested"]);
    let tool = client.tools().remove(0);
    assert!(tool.get("outputSchema").is_none());
    mentions(tool["description"].as_str().unwrap(), "Returns JSON: {");
    let reading = json!({"unit": "celsius", "values": vec![7; 50_000]});
    let reply = client.request("tools/call", call("nested", json!({"reading": reading})));
    assert!(reply.to_string().len() < 17_000 && outcome(&reply).contains("[Cut at byte"));
    let printed = project.run(&["serve", "--print-config", "--text-only"]).exits(0).stdout;
    assert_eq!(printed.matches("--text-only").count(), 1);
}

#[test]
fn a_tool_that_writes_is_not_said_to_be_harmless() {
    let project = Project::with(&["fixture"]);
    let tools = Stdio::start(&project, &[]).tools();
    let hint = |name: &str| {
        tools.iter().find(|tool| tool["name"] == name).unwrap()["annotations"]
            .get("destructiveHint")
            .cloned()
    };
    assert_eq!(
        ["echo", "append", "destroy"].map(hint),
        [Some(false.into()), None, Some(true.into())]
    );
}

#[test]
fn a_choice_at_a_schemas_root_is_not_sent_and_is_still_enforced() {
    let project = Project::with(&[]);
    let form = |name: &str| json!({"properties": {name: {"$ref": "#/$defs/id", "description": name}}, "required": [name]});
    let schema = json!({"type": "object", "oneOf": [form("a"), form("b")], "$defs": {"id": {"type": "integer"}}});
    Wat::mirror(schema).install(&project, "mirror");
    let mut client = Stdio::start(&project, &[]);
    let sent = client.tools()[0]["inputSchema"].take();
    assert_eq!(sent, project.run(&["list", "--format", "anthropic"]).json()[0]["input_schema"]);
    assert!(sent.get("oneOf").is_none() && !sent.to_string().contains("$ref"));
    assert_eq!(client.call("mirror", json!({"a": 1, "b": 2})), "invalid_arguments");
}
