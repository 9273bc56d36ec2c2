//! The official clients and the official conformance suite.

use serde_json::{Value, json};

use super::client::{CURRENT, OLDER, serve_http};
use crate::support::{Project, Running, Wat, repository, tool};

/// How a client starts the project's server.
fn on_stdio(project: &Project) -> Value {
    let command = project.command(&["serve"]);
    let env: Value = command
        .get_envs()
        .map(|(name, value)| (name.to_str().unwrap(), value.unwrap().to_str()))
        .collect();
    json!({"command": command.get_program().to_str(), "args": ["serve"], "env": env})
}

/// The script gets a mode and a server, and prints what it saw.
fn drive(program: &str, script: &str, modes: &[(&str, &str)]) {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &[]);
    for server in [on_stdio(&project), json!({"url": format!("http://{address}/mcp")})] {
        for (mode, revision) in modes {
            let ran = Running::start(
                tool(program).arg(repository(script)).args([mode, &*server.to_string()]),
            )
            .finish();
            let expected = json!({
                "revision": revision,
                "lists_add": true,
                "sum": {"sum": 5},
                "error": {"error_code": "invalid_arguments", "message": "`b` is required", "retryable": true},
                "approved": "destroyed it",
            });
            assert_eq!(ran.exits(0).json(), expected, "{mode} {server}");
        }
    }
}

#[test]
fn the_python_client_works_on_both_transports() {
    drive("python", "tests/python/mcp_client.py", &[("auto", CURRENT), ("legacy", OLDER)]);
}

#[test]
fn the_typescript_client_works_on_both_transports() {
    drive("node", "tests/js/mcp_client.js", &[("auto", CURRENT), ("legacy", OLDER)]);
}

#[test]
fn the_typescript_client_accepts_what_each_sdk_returns() {
    for guest in ["probe", "probe_py", "probe_js"] {
        let project = Project::with(&[guest]);
        let mut client = tool("node");
        client.arg(repository("tests/js/mcp_call.js"));
        client.args(["assortment", &on_stdio(&project).to_string()]);
        let result = Running::start(&mut client).finish().exits(0).json();
        let value = &result["structuredContent"];
        assert_eq!(
            json!([value["tags"], value["pair"], value["counts"]]),
            json!([["a"], [1, "b"], {"c": 2}]),
            "{guest}: {result}"
        );
        if guest == "probe_py" {
            assert_eq!(
                json!([value["naive"], value["clock"], value["price"], value["access"]]),
                json!(["2026-01-02T03:04:05", "03:04:05", "0.10", 3])
            );
        }
    }
}

#[test]
fn the_conformance_suite_passes_for_tools_and_transports() {
    let project = Project::with(&["conformance"])
        .policy("conformance", "tools.test_streaming_elicitation.approval = true");
    let schema = std::fs::read_to_string(repository("tests/mcp/conformance/schema.json")).unwrap();
    let declared = json!({"name": "json_schema_2020_12_tool", "description": "Has a rich schema.", "input": schema.parse::<Value>().unwrap()});
    let region = json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    let routed = json!({"name": "test_custom_header", "description": "Has an argument in a header.", "input": region});
    Wat::declaring(json!({"tools": [declared, routed]})).install(&project, "schema");
    let (_server, address) = serve_http(&project, &[]);
    for revision in [CURRENT, OLDER] {
        let mut suite = tool("conformance");
        suite.args([
            "server",
            "--url",
            &format!("http://{address}/mcp"),
            "--requirements",
            revision,
            "--expected-failures",
        ]);
        suite
            .arg(repository(&format!("tests/mcp/conformance/{revision}.yml")))
            .current_dir(project.path(""));
        Running::start(&mut suite).finish().exits(0);
    }
}
