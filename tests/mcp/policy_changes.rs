//! A policy's rules never lapse while it is rewritten, moved or misnamed.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Stdio, call, outcome};
use crate::support::{Project, eventually, mentions};

const ASKING: &str = "[tools.echo]\napproval = true\n";

fn echo() -> Value {
    call("echo", json!({"text": "ran"}))
}

fn serving() -> (Project, Stdio) {
    let project = Project::with(&["fixture"]).policy("fixture", ASKING);
    let mut client = Stdio::start(&project, &[]);
    assert_eq!(outcome(&client.request("tools/call", echo())), "approval_denied");
    (project, client)
}

#[test]
fn calls_wait_while_a_policy_is_half_written() {
    // Nothing, a part that is valid, and a part that is not.
    for written in [0, "[tools.echo]\n".len(), "[tools.ec".len()] {
        let (project, mut client) = serving();
        let mut file = std::fs::File::create(project.path("policies/fixture.toml")).unwrap();
        file.write_all(&ASKING.as_bytes()[..written]).unwrap();
        let mut ids = Vec::new();
        for _ in 0..10 {
            ids.push(client.begin("tools/call", echo()));
            std::thread::sleep(Duration::from_millis(50));
        }
        file.write_all(&ASKING.as_bytes()[written..]).unwrap();
        for id in ids {
            assert_eq!(outcome(&client.reply(id)), "approval_denied");
        }
    }
}

#[test]
fn a_call_right_after_a_change_runs_under_the_new_policy() {
    let project = Project::with(&["fixture"]);
    let mut client = Stdio::start(&project, &[]);
    assert_eq!(outcome(&client.request("tools/call", echo())), "ran");
    project.write("policies/fixture.toml", ASKING);
    assert_eq!(outcome(&client.request("tools/call", echo())), "approval_denied");
}

#[test]
fn a_plugin_that_loses_its_policy_stops_until_it_is_back() {
    for moved in ["policies", "policies/fixture.toml"] {
        let (project, mut client) = serving();
        std::fs::rename(project.path(moved), project.path("elsewhere")).unwrap();
        client.server.until("the plugin `fixture` is left out, since its policy");
        let error = client.request("tools/call", echo())["error"]["data"].take();
        mentions(
            error["message"].as_str().unwrap(),
            "the plugin `fixture` is left out, since its policy is gone",
        );
        assert_eq!(error["retryable"], false);
        std::fs::rename(project.path("elsewhere"), project.path(moved)).unwrap();
        eventually("the plugin's return", || client.offers("echo"));
        assert_eq!(outcome(&client.request("tools/call", echo())), "approval_denied");
    }
}

#[test]
fn a_folder_that_goes_stops_every_plugin_and_is_no_way_to_shed_a_policy() {
    for folder in ["plugins", "policies"] {
        let project = Project::with(&["fixture"]).policy("fixture", ASKING);
        let mut client = Stdio::start(&project, &["--policies", "policies"]);
        assert!(client.offers("echo"));
        std::fs::rename(project.path(folder), project.path("elsewhere")).unwrap();
        client.server.until(&format!("cannot read the {folder} folder"));
        assert!(!client.offers("echo"));
        let policy =
            if folder == "policies" { "elsewhere/fixture.toml" } else { "policies/fixture.toml" };
        std::fs::remove_file(project.path(policy)).unwrap();
        std::fs::rename(project.path("elsewhere"), project.path(folder)).unwrap();
        client.server.until("fixture.toml` is gone");
        assert!(!client.offers("echo"));
    }
}

#[test]
fn a_call_that_waited_for_a_policy_is_repaired_and_answered_like_any_other() {
    let (project, mut client) = serving();
    project.write("policies/fixture.toml", "half = ");
    client.server.until("until its policy is mended");
    let id = client.begin("tools/call", call("add", json!({"a": "1", "b": 2})));
    project.write("policies/fixture.toml", ASKING);
    assert_eq!(client.reply(id)["result"]["structuredContent"], json!({"sum": 3}));
}

#[test]
fn a_plugin_whose_policy_is_evidently_misnamed_is_left_out() {
    let misnamed = [
        "policies/my_tools.toml",
        "policies/My-Tools.toml",
        "policies/my-tool.toml",
        "policies/my-tools.wasm.toml",
        "policies/my-tools.toml.txt",
        "policies/my-tools.yaml",
        "plugins/my-tools.toml",
    ];
    for path in misnamed {
        let project = Project::with(&[]).plugin("my-tools", "fixture");
        project.write(path, "tools.echo.enabled = false");
        let ran = project
            .run(&["call", "echo", r#"{"text": "ran"}"#])
            .exits(1)
            .says(path)
            .says("policies/my-tools.toml`");
        mentions(
            ran.json()["message"].as_str().unwrap(),
            "`my-tools`, since its policy is misnamed",
        );
        assert_eq!(ran.json()["retryable"], false);
        project.write("policies/my-tools.toml", "");
        project.run(&["call", "echo", r#"{"text": "ran"}"#]).exits(0).says("governs no plugin");
    }
}

#[test]
fn any_other_policy_without_a_plugin_gets_a_warning_from_every_command() {
    let project = Project::with(&[]).plugin("tools1", "fixture").policy("tools2", "");
    project.write("plugins/Cargo.toml", "[package]");
    project.write("policies/tools1.toml.bak", "tools.echo.enabled = false");
    for command in
        [&["list"][..], &["call", "echo", r#"{"text": ""}"#], &["check"], &["inspect", "tools1"]]
    {
        let ran =
            project.run(command).says("tools2.toml` governs no plugin; the nearest is `tools1`");
        assert_eq!(ran.stderr.matches("governs no plugin").count(), 1, "{}", ran.stderr);
    }
    let mut client = Stdio::start(&project, &[]);
    assert!(client.offers("echo"));
    client.server.until("governs no plugin");
}

#[test]
fn a_tool_whose_policy_is_invalid_is_said_to_be_left_out() {
    let project = Project::with(&["fixture", "clock"]).policy("fixture", "envv = 1");
    let error = project.run(&["call", "echo"]).exits(1).json();
    let message = "there is no tool `echo`; it may be in a plugin that is left out: `fixture`, since its policy is invalid";
    assert_eq!(
        error,
        json!({"error_code": "unknown_tool", "message": message, "retryable": false})
    );
}
