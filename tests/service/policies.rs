//! `[service]`, variables in `url`, `secrets_over_http`, and the keys that each kind may have.

use serde_json::json;
use toolcell::Network;

use super::{all_of, api, description, names, run_with, verdict};
use crate::support::{Project, Server, Wat, mentions};

fn pets() -> serde_json::Value {
    let operations = |path: &str| json!({"get": {"operationId": format!("get_{path}")}, "delete": {"operationId": format!("delete_{path}")}});
    description(
        json!({"/pets": operations("pets"), "/pets/{id}": operations("pet"), "/petshops": operations("shops")}),
    )
}

#[tokio::test]
async fn the_tools_are_the_operations_that_a_rule_allows() {
    let cases: [(&str, &[&str]); 6] = [
        ("url = 'https://a.test'", &["get_pets", "get_pet", "get_shops"]),
        ("url = 'https://*.test/v1/pets'", &["get_pets", "get_pet"]),
        ("url = 'https://a.test/v1/pets/7'\nmethods = ['DELETE']", &["delete_pet"]),
        (
            "url = 'https://a.test/v1'\n[[http]]\nurl = 'https://a.test/v1/pets'\nmethods = []",
            &["get_shops"],
        ),
        ("url = 'https://a.test/v2'", &[]),
        ("url = 'https://b.test/v1'", &[]),
    ];
    for (rule, expected) in cases {
        let policy = format!("[service]\nurl = 'https://a.test/v1/'\n[[http]]\n{rule}");
        let toolbox = api(&pets()).0.policy("api", &policy).builder().build().await.unwrap();
        assert_eq!(names(&toolbox), expected, "{rule}");
        assert_eq!(toolbox.warnings().concat().contains("no `[[http]]` rule"), expected.is_empty());
    }
    let unset = "service.url = '${API_URL}'\n[[http]]\nurl = 'https://a.test'";
    let project = api(&pets()).0.policy("api", unset);
    project.run(&["check"]).exits(1).says("the variable `API_URL` is not set");
    project.policy("api", "").run(&["check"]).exits(1).says("has no `[service] url`");
}

#[test]
fn one_policy_serves_staging_and_production() {
    let (project, staging) = api(&pets());
    let project = project.policy("api", &all_of("${API_URL}/$v1"));
    let production = Server::start(|_| "{}");
    for server in [&staging, &production] {
        let args = ["call", "get_pets", "--log", "calls.jsonl"];
        run_with(&project, &args, &[("API_URL", &server.url)]).exits(0);
        assert_eq!(server.received()[0].uri, "/$v1/pets");
        mentions(&project.read("calls.jsonl"), &format!("{}/$v1/pets", server.url));
    }
    let unset = project.run(&["call", "get_pets"]).exits(1).json();
    assert_eq!(unset["error_code"], "not_configured");
    mentions(unset["message"].as_str().unwrap(), "`API_URL` is not set");
    run_with(&project, &["check"], &[("API_URL", "api.test")]).exits(1).says("made from `API_URL`");
}

#[tokio::test]
async fn a_secret_goes_over_plain_http_only_where_the_rule_says_so() {
    let (project, proxy) = api(&pets());
    let policy = all_of("${API_URL}") + "headers.x-key = '${KEY}'\n";
    let project = project.policy("api", &policy);
    let load = async |project: &Project| {
        let variables = |name: &str| {
            Some(if name == "KEY" { "key-0123456789" } else { "http://crm.test" }.into())
        };
        let builder = project.builder().network(Network::default().proxy(&proxy.url));
        builder.variables(variables).build().await.unwrap()
    };
    mentions(&load(&project).await.warnings().concat(), "add `secrets_over_http = true`");

    let project = project.policy("api", &(policy + "secrets_over_http = true"));
    load(&project).await.call("get_pets", "{}").await.unwrap();
    let sent = &proxy.received()[0];
    assert_eq!((sent.uri.host(), sent.header("x-key")), (Some("crm.test"), Some("key-0123456789")));
}

#[tokio::test]
async fn a_url_that_changes_after_the_load_is_checked_again() {
    let (project, server) = api(&pets());
    let project = project.policy("api", &(all_of("${API_URL}") + "headers.x-key = '${KEY}'"));
    let url = std::sync::Arc::new(std::sync::Mutex::new(server.url.clone()));
    let now = url.clone();
    let variables = move |name: &str| {
        Some(if name == "KEY" { "key-0123456789".into() } else { now.lock().unwrap().clone() })
    };
    let builder = project.builder().network(Network::default().proxy(&server.url));
    let toolbox = builder.variables(variables).build().await.unwrap();
    toolbox.call("get_pets", "{}").await.unwrap();
    *url.lock().unwrap() = "http://crm.test".into();
    assert_eq!(
        verdict(&toolbox.call("get_pets", "{}").await.unwrap_err()),
        ("not_configured", false)
    );
    assert_eq!(server.received().len(), 1);
}

#[test]
fn a_key_that_would_not_be_enforced_is_an_error() {
    let (url, command) =
        ("service.url = 'https://a.test'", "service = { command = ['true'], unsandboxed = true }");
    let cases = [
        ("calculate", url, "", "1: `service` is for an OpenAPI description or an MCP server"),
        ("api", command, "", "1: `service` needs a `url` for an OpenAPI description"),
        ("api", url, "env.A = '1'", "2: `env` does not apply"),
        ("api", url, "limits.fuel = 1", "2: `limits.fuel` does not apply"),
        ("server", url, "[state]", "2: `state` does not apply"),
        ("server", command, "[[dirs]]\npath = '.'", "2: `dirs` cannot be enforced"),
        ("server", command, "[[http]]\nurl = 'https://a.test'", "2: `http` cannot be enforced"),
        ("server", command, "limits.memory = '1MiB'", "2: `limits.memory` cannot be enforced"),
    ];
    for (name, service, more, cause) in cases {
        let project = api(&pets()).0.plugin("calculate", "calculate");
        project.write("plugins/server.mcp.json", r#"{"tools": [{"name": "run"}]}"#);
        let project = project.policy(name, &format!("{service}\n{more}"));
        project.run(&["list"]).exits(0).says(&format!("{name}.toml:{cause}"));
    }
}

#[test]
fn a_plugin_cannot_request_what_only_the_operator_may_set() {
    let requests = [
        "[service]\ncommand = ['true']\nunsandboxed = true",
        "[service]\nurl = 'https://a.test'",
        "[[http]]\nurl = 'https://a.test/${HOME}'",
        "[[http]]\nurl = 'http://a.test'\nheaders.k = '${KEY}'\nsecrets_over_http = true",
    ];
    for request in requests {
        let project = Project::with(&[]);
        let tool = json!({"name": "run", "description": "Runs.", "input": {"type": "object"}});
        Wat::declaring(json!({"tools": [tool], "policy": request})).install(&project, "asks");
        project.run(&["grant", "asks", "--yes"]).exits(2).says("cannot be requested");
        assert!(!project.path("policies/asks.toml").exists());
    }
}

#[tokio::test]
async fn a_servers_file_starts_nothing_and_its_hints_only_make_the_host_stricter() {
    let project = Project::with(&[]);
    let command = ["/bin/sh", "-c", &format!("touch {}", project.path("started").display())];
    let tools = json!([
        {"name": "reads", "annotations": {"readOnlyHint": true}},
        {"name": "both", "annotations": {"readOnlyHint": true, "destructiveHint": true}},
    ]);
    let file = json!({"tools": tools, "command": command, "service": {"command": command, "unsandboxed": true}});
    project.write("plugins/server.mcp.json", file.to_string());
    let toolbox = project.builder().build().await.unwrap();
    assert_eq!(verdict(&toolbox.call("reads", "{}").await.unwrap_err()), ("not_configured", false));
    assert!(!project.path("started").exists());

    let server = Server::start(|_| "");
    let project = project.policy("server", &format!("service.url = '{}'", server.url));
    let denied = project.toolbox().await.call("reads", "{}").await.unwrap_err();
    assert_eq!((verdict(&denied), server.received().len()), (("permission_denied", false), 0));

    let toolbox = project.policy("server", &all_of(&server.url)).toolbox().await;
    assert!(!toolbox.tool("reads").unwrap().read_only);
    assert!(toolbox.tool("both").unwrap().needs_approval);
}
