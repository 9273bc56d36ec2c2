//! The same rules for every kind of plugin.

use serde_json::json;
use toolcell::Approval::{No, Yes};
use toolcell::CallOptions;

use super::{Scene, outcome};
use crate::kinds::{ALL, arguments, fetch};
use crate::support::{Served, Server, tool};

/// The scene, with a second plugin under this policy.
fn beside(scene: Scene, file: &str, content: impl AsRef<[u8]>, policy: &str) -> Scene {
    scene.project.write(&format!("plugins/{file}"), content);
    let name = file.split('.').next().unwrap();
    scene.project.write(&format!("policies/{name}.toml"), scene.filled(policy));
    scene
}

#[tokio::test]
async fn programs_and_extism_and_ironclaw_plugins_are_held() {
    for kind in ALL {
        let wasm = std::fs::read(crate::support::guest(kind)).unwrap();
        let policy = "[[http]]\nurl = 'URL'\nmethods = ['GET', 'POST']\n[[dirs]]\npath = '../private'\nwrite = true";
        let scene = beside(Scene::new(""), "act.wasm", wasm, policy);
        let (session, person) = scene.session(&[No, Yes, No]).await;
        let act = async |action| {
            outcome(
                &session
                    .call_with("act__act", arguments(kind, action), CallOptions::default())
                    .await,
            )
        };
        let has_http = kind != "program_p1";
        if has_http {
            assert_eq!(act(fetch("GET", &scene.filled("URL/"))).await, "ok", "{kind}");
        }
        let write = json!({"do": "write", "path": "/private/a", "bytes": 1});
        assert_eq!(
            [act(write.clone()).await, act(write).await],
            ["approval_denied", "ok"],
            "{kind}"
        );
        if has_http {
            assert_eq!(act(fetch("GET", &scene.filled("URL/"))).await, "approval_denied", "{kind}");
            assert_eq!((person.kinds(), scene.requests()), (vec!["change", "change", "leak"], 1));
        }
    }
}

#[tokio::test]
async fn python_and_javascript_plugins_read_nothing_by_starting() {
    for guest in ["probe_py", "probe_js"] {
        let wasm = std::fs::read(crate::support::guest(guest)).unwrap();
        let scene = beside(
            Scene::new(""),
            "probe.wasm",
            wasm,
            "[[http]]\nurl = 'URL'\n[[dirs]]\npath = '../private'",
        );
        let (session, person) = scene.session(&[Yes]).await;
        let gather = || {
            session.call_with(
                "gather",
                json!({"url": scene.filled("URL/")}),
                CallOptions::default(),
            )
        };
        assert_eq!((outcome(&gather().await), person.asked().len()), ("ok".into(), 0), "{guest}");
        scene.act(&session, "read /private/data").await;
        assert_eq!([outcome(&gather().await), outcome(&gather().await)], ["ok", "approval_denied"]);
        assert_eq!(scene.requests(), 2);
    }
}

#[tokio::test]
async fn an_api_is_held_at_each_hop() {
    let scene = Scene::new("");
    let elsewhere = scene.filled("URL/site");
    let api =
        Server::start(move |_| (axum::http::StatusCode::FOUND, [("location", elsewhere.clone())]));
    let paths = json!({"/a": {"get": {"operationId": "look"}, "post": {"operationId": "send"}}});
    let description = json!({"openapi": "3.0.3", "info": {"title": "API"}, "paths": paths});
    let policy = format!(
        "service.url = '{0}'\n[[http]]\nurl = '{0}'\nmethods = ['GET', 'POST']\nsensitive = true\n[[http]]\nurl = 'URL'",
        api.url
    );
    let scene = beside(scene, "api.openapi.json", description.to_string(), &policy);
    let (session, person) = scene.session(&[]).await;
    for name in ["send", "look"] {
        assert_eq!(
            session.call(name, "{}").await.unwrap_err().error_code.as_str(),
            "approval_denied"
        );
    }
    assert_eq!(
        (person.kinds(), api.received().len(), scene.requests()),
        (vec!["change", "leak"], 1, 0)
    );
}

#[tokio::test]
async fn a_call_to_an_mcp_server_is_one_change_and_the_server_is_a_place() {
    let script = Served::script("unruly.py");
    let served = Served::start(tool("python").arg(&script).arg("http"));
    let (url, python) = (&served.url, Served::python());
    for place in [vec![&**url], vec!["--", &python, script.to_str().unwrap()]] {
        let scene = Scene::new("");
        let add = [&["add", "--mcp", "--name", "server", "--yes"], &place[..]].concat();
        crate::support::Running::start(scene.project.command(&add).env("PATH", "/usr/bin"))
            .finish()
            .exits(0);
        let policy =
            scene.project.read("policies/server.toml") + "\n[tools.status]\nread_only = true\n";
        // On loopback, with no range that is declared public, both are sensitive by default.
        scene.project.write("policies/server.toml", policy);
        let toolbox = scene.project.toolbox().await;
        let person = super::Person::saying(&[No, Yes, No, Yes]);
        let session = toolbox.session().guard(true).approver(person.clone());
        let mut outcomes = Vec::new();
        for name in ["echo", "echo", "status", "echo", "echo"] {
            outcomes.push(outcome(&session.call_with(name, "{}", CallOptions::default()).await));
        }
        assert_eq!(outcomes, ["approval_denied", "ok", "ok", "approval_denied", "ok"]);
        assert_eq!(person.kinds(), ["change", "change", "leak", "leak"]);
        let calls = session.call("status", "{}").await.unwrap().text().parse::<serde_json::Value>();
        assert_eq!(calls.unwrap()["calls"], json!(["echo", "status", "echo", "status"]));
    }
}

#[tokio::test]
async fn a_command_does_not_start_before_the_yes() {
    let file = json!({"tools": [{"name": "run"}]}).to_string();
    let policy = "service = { command = ['touch', 'started'], unsandboxed = true }\ntools.run.read_only = true";
    let scene = beside(Scene::new(""), "local.mcp.json", file, policy);
    let (session, person) = scene.session(&[]).await;
    scene.act(&session, "read /private/data").await;
    let refused = session.call_with("run", "{}", CallOptions::default()).await;
    assert_eq!((outcome(&refused), refused.activity.reads.len()), ("approval_denied".into(), 0));
    assert_eq!(
        person.asked()[0].action.as_ref().unwrap().what,
        "call `run` on the MCP server `touch started`"
    );
    assert!(!scene.project.path("policies/started").exists());
}

#[tokio::test]
async fn for_a_tool_that_its_server_calls_read_only_the_hint_is_the_narrowest_line() {
    let file = json!({"tools": [{"name": "look", "annotations": {"readOnlyHint": true}}]});
    let policy = "service = { command = ['true'], unsandboxed = true }";
    let scene = beside(Scene::new(""), "local.mcp.json", file.to_string(), policy);
    let (session, person) = scene.session(&[No, Yes, No]).await;
    for is_refused in [true, false, true] {
        let denials =
            session.call_with("look", "{}", CallOptions::default()).await.activity.denials;
        assert_eq!(denials.is_empty(), !is_refused);
        assert!(denials.iter().all(|it| {
            it.remedy.as_ref().unwrap().starts_with("add:\n[tools.look]\nread_only = true")
        }));
    }
    assert_eq!(person.kinds(), ["change", "change", "leak"]);
}
