//! One table of calls, which must end alike on every front.

use serde_json::{Value, json};

use super::fronts::{Front, MAX_RESULT};
use super::split_page;
use crate::support::{Project, Served, Server, Wat};

const POLICY: &str =
    "limits.fuel = 50_000_000\ntools.setting.arguments.properties.name.const = 'A'";
const READ: &str = "toolcell__read_result";
const SEARCH: &str = "toolcell__search_tools";
const CALL: &str = "toolcell__call_tool";

/// A tool, its arguments, and the text of its result or the code of its error.
type Case = (&'static str, String, Result<String, &'static str>);

fn ok(tool: &'static str, arguments: &str, text: &str) -> Case {
    (tool, arguments.into(), Ok(text.into()))
}

fn fails(tool: &'static str, arguments: &str, code: &'static str) -> Case {
    (tool, arguments.into(), Err(code))
}

fn cases() -> Vec<Case> {
    let reading = r#"{"unit":"celsius","values":[1,2],"note":null}"#;
    let nested = |levels| format!(r#"{{"text": {}{}}}"#, "[".repeat(levels), "]".repeat(levels));
    vec![
        ok("echo", r#"{"text": "你好"}"#, "你好"),
        ok("fixture__echo", r#"{"text": "by its long name"}"#, "by its long name"),
        // Repairs.
        ok("add", r#"{"a": "5", "b": 3}"#, r#"{"sum":8}"#),
        ok("nested", r#"{"reading": {"unit": "celsius", "values": "[1, 2]"}}"#, reading),
        ok("nested", r#"{"reading": "{\"unit\": \"celsius\", \"values\": [1, 2]}"}"#, reading),
        ok("echo", r#"{"text": "5"}"#, "5"),
        ok("strict", r#"{"limit": null}"#, "ok"),
        fails("add", r#"{"a": "five", "b": 3}"#, "invalid_arguments"),
        fails("add", r#"{"a": null, "b": 3}"#, "invalid_arguments"),
        // Paging.
        ok("repeat", r#"{"text": "é🦀", "times": 900}"#, &"é🦀".repeat(900)),
        fails(READ, r#"{"id": "0000000000000000", "offset": 0}"#, "invalid_arguments"),
        // Approval.
        ok("destroy", r#"{"target": "the junk"}"#, "destroyed the junk"),
        fails("destroy", r#"{"target": "the archive"}"#, "approval_denied"),
        // Errors.
        fails("ecko", "{}", "unknown_tool"),
        fails("add", "{}", "invalid_arguments"),
        fails("echo", r#"{"text": "\ud83d"}"#, "malformed_arguments"),
        fails("echo", &nested(130), "malformed_arguments"),
        fails("echo", &nested(100), "limit_exceeded"),
        fails("echo", &format!(r#"{{"text": "{}"}}"#, "x".repeat(5 << 20)), "limit_exceeded"),
        fails("setting", r#"{"name": "B"}"#, "permission_denied"),
        fails("fail", r#"{"code": "out_of_stock", "retryable": true}"#, "out_of_stock"),
        fails("fail", r#"{"code": "unknown_tool", "retryable": false}"#, "unknown_tool"),
        fails("claim_json", r#"{"text": "{"}"#, "invalid_output"),
        fails("crash", "{}", "tool_crashed"),
        fails("spin", "{}", "fuel_exhausted"),
    ]
}

/// The fixture, and a tool with an optional parameter that does not allow `null`.
fn project() -> Project {
    let project = Project::with(&["fixture"]).policy("fixture", POLICY);
    let input = json!({"type": "object", "properties": {"limit": {"type": "integer"}}});
    Wat::declaring(json!({"tools": [{"name": "strict", "description": "Lists.", "input": input}]}))
        .install(&project, "other");
    project
}

/// Runs each case on each front, reading on in what is cut. Even the errors' messages must agree.
async fn check(fronts: &mut [(String, Front)], cases: Vec<Case>) {
    for (tool, arguments, expected) in cases {
        let mut first = None;
        for (name, front) in &mut *fronts {
            let mut result = front.call(tool, &arguments).await;
            let mut whole = String::new();
            while let Ok(page) = &result {
                assert!(page.len() <= MAX_RESULT, "{name}: {tool}");
                let Some((text, next)) = split_page(page) else { break };
                whole += text;
                result = front.call(READ, next).await;
            }
            let result = result.map(|last| whole + &last);
            let outcome = result.as_deref().map_err(|error| error.error_code.as_str());
            let expected = expected.as_deref().map_err(|code| *code);
            assert_eq!(outcome, expected, "{name}: {tool} {arguments:.100}: {result:?}");
            assert_eq!(first.get_or_insert(result.clone()), &result, "{name}: {tool}");
        }
    }
}

#[tokio::test]
async fn every_front_lists_and_calls_alike() {
    let project = project();
    let mut fronts = Front::all(&project, 100).await;
    let mut expected: Vec<_> =
        project.toolbox().await.tools().into_iter().map(|t| t.name).collect();
    expected.push(READ.into());
    for (name, front) in &mut fronts {
        assert_eq!(front.tool_names().await, expected, "{name}");
    }
    check(&mut fronts, cases()).await;
    let not_offered = [SEARCH, CALL].map(|tool| fails(tool, "{}", "unknown_tool"));
    check(&mut fronts, not_offered.into()).await;
}

#[tokio::test]
async fn every_front_calls_a_service_alike() {
    let api = Server::start(|request| request.uri.to_string());
    let count = json!({"name": "count", "in": "query", "schema": {"type": "integer"}});
    let find = json!({"get": {"operationId": "find", "parameters": [count]}});
    let description = json!({"openapi": "3.1.0", "paths": {"/{kind}": find}});
    let tools =
        [("echo", "The tool echo."), ("large", "As it once was."), ("die", "The tool die.")];
    let tools = tools.map(|(name, description)| json!({"name": name, "description": description}));
    let command = json!([Served::python(), Served::script("unruly.py")]);
    let project = Project::with(&[])
        .policy("api", &format!("service.url = '{0}'\n[[http]]\nurl = '{0}/pets'", api.url))
        .policy("server", &format!("service = {{ command = {command}, unsandboxed = true }}"));
    project.write("plugins/api.openapi.json", description.to_string());
    project.write("plugins/server.mcp.json", json!({"tools": tools}).to_string());
    let cases = vec![
        ok("find", r#"{"kind": "pets", "count": "5"}"#, "/pets?count=5"),
        fails("find", r#"{"kind": "staff"}"#, "permission_denied"),
        fails("find", r#"{"kind": "pets/7"}"#, "invalid_arguments"),
        fails("die", "{}", "outcome_unknown"),
        ok("echo", r#"{"n": 89014103211118510720}"#, r#"{"n": 89014103211118510720}"#),
        fails("large", "{}", "tool_changed"),
    ];
    check(&mut Front::all(&project, 100).await, cases).await;
}

#[tokio::test]
async fn every_front_searches_and_calls_what_it_found_alike() {
    let project = project();
    let mut fronts = Front::all(&project, 3).await;
    for (name, front) in &mut fronts {
        assert_eq!(front.tool_names().await, [SEARCH, CALL, READ], "{name}");
        let found = front.call(SEARCH, r#"{"query": "add integers", "limit": "1"}"#).await.unwrap();
        let found: Value = found.parse().unwrap();
        assert_eq!(
            (&found["tools"][0]["name"], found["tools"].get(1)),
            (&"add".into(), None),
            "{name}"
        );
    }
    let through_call_tool = cases().into_iter().map(|(tool, arguments, expected)| {
        (CALL, format!(r#"{{"name": "{tool}", "arguments": {arguments}}}"#), expected)
    });
    let mut cases: Vec<_> = through_call_tool.collect();
    cases.extend([
        ok(CALL, r#"{"name": "add", "arguments": "{\"a\": 1, \"b\": 2}"}"#, r#"{"sum":3}"#),
        ok("echo", r#"{"text": "called by its own name"}"#, "called by its own name"),
        ok(
            SEARCH,
            r#"{"query": "zebra"}"#,
            "No tool matches. Try other keywords, or English ones.",
        ),
        fails(SEARCH, "{}", "invalid_arguments"),
        fails(CALL, r#"{"arguments": {}}"#, "invalid_arguments"),
        fails(CALL, &format!(r#"{{"name": "{CALL}"}}"#), "unknown_tool"),
    ]);
    check(&mut fronts, cases).await;
}
