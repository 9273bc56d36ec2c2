//! The keys of a policy that no hostile guest's test covers.

use futures_util::future::join_all;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{fails, file, hostile, mentions};
use crate::support::{Project, guest};

#[tokio::test]
async fn sha256_loads_only_that_file() {
    let digest = hex::encode_upper(Sha256::digest(std::fs::read(guest("hostile")).unwrap()));
    let project = hostile(&format!("sha256 = '{digest}'"));
    project.toolbox().await.call("count", "{}").await.unwrap();
    let project = project.plugin("hostile", "fixture");
    let toolbox = project.builder().build().await.unwrap();
    assert!(toolbox.tools().is_empty());
    mentions(&toolbox.warnings()[0], "its SHA-256 is");
}

#[tokio::test]
async fn env_is_all_of_the_environment_and_of_wasi_config() {
    let project = hostile("[env]\nA = 'costs $$5'\nB = '${SET}-${UNSET:-default}'");
    let builder = project.builder().variables(|name| (name != "UNSET").then(|| "set".into()));
    let toolbox = builder.build().await.unwrap();
    let call = async |tool, arguments| toolbox.call(tool, arguments).await.unwrap().json().unwrap();
    let all = json!([["A", "costs $5"], ["B", "set-default"]]);
    assert_eq!(call("surroundings", json!({})).await["env"], all);
    assert_eq!(call("config", json!({"key": "A"})).await, json!({"one": "costs $5", "all": all}));
    assert_eq!(call("config", json!({"key": "SET"})).await["one"], json!(null));
}

#[tokio::test]
async fn state_is_kept_and_its_size_holds_across_calls() {
    let project = hostile("state.size = '64KiB'");
    let toolbox = project.toolbox().await;
    let full = fails(&toolbox, "file", file("fill_by_stream", "large", ""), "limit_exceeded").await;
    mentions(&full.message, "`size` of 64 KiB");
    assert_eq!(project.read("state/hostile/large").len(), 60 << 10);
    let restarted = project.toolbox().await;
    fails(&restarted, "file", file("write", "note", ""), "limit_exceeded").await;
    restarted.call("file", file("remove", "large", "")).await.unwrap();
    restarted.call("file", file("write", "note", "")).await.unwrap();
}

#[tokio::test]
async fn calls_take_turns_at_state_even_between_toolboxes() {
    let project = Project::with(&["fixture"]).policy("fixture", "[state]");
    let toolboxes = [project.toolbox().await, project.toolbox().await];
    let append = json!({"path": "/state/log", "line": "x", "wait": 40});
    let start = std::time::Instant::now();
    let calls = (0..6).map(|n| toolboxes[n % 2].call("append", append.clone()));
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert!(start.elapsed().as_millis() >= 6 * 40);
    assert_eq!(project.read("state/fixture/log"), "x\n".repeat(6));
}

#[tokio::test]
async fn tools_are_hidden_described_and_bound_by_their_settings() {
    let project = hostile(
        r#"tools."*".enabled = false
        [tools.echo]
        enabled = true
        description = "Says it back."
        arguments.properties.text.pattern = '^[a-z]+@example\.com$'"#,
    );
    let toolbox = project.toolbox().await;
    let [tool] = &toolbox.tools()[..] else { panic!("one tool is enabled") };
    assert_eq!((&*tool.name, &*tool.description), ("echo", "Says it back."));
    for name in ["count", "hostile__count"] {
        fails(&toolbox, name, json!({}), "unknown_tool").await;
    }
    toolbox.call("echo", json!({"text": "ann@example.com"})).await.unwrap();
    let repeated = r#"{"text": "ann@example.com", "text": "ann@evil.test"}"#;
    for arguments in [r#"{"text": "ann@example.com\n"}"#, repeated] {
        let error = toolbox.call("echo", arguments).await.unwrap_err();
        assert_eq!((error.error_code.as_str(), error.retryable), ("permission_denied", false));
    }
}

#[test]
fn an_invalid_policy_leaves_its_plugin_out_and_names_file_line_and_cause() {
    let project = hostile("").plugin("fixture", "fixture");
    let faults: [(&[u8], &str); 3] = [
        (
            b"\n[limits]\nmemroy = '1MiB'",
            "hostile.toml:3: unknown key `memroy`; the nearest is `memory`",
        ),
        (
            b"\n[tools.cuont]",
            "hostile.toml:2: the plugin has no tool `cuont`; the nearest is `count`",
        ),
        (b"\n# caf\xe9", "hostile.toml:2: not UTF-8"),
    ];
    for (policy, message) in faults {
        project.write("policies/hostile.toml", policy);
        let ran = project.run(&["call", "count"]).exits(1).says(message);
        assert_eq!(ran.json()["error_code"], "unknown_tool");
    }
    project.run(&["call", "add", r#"{"a": 1, "b": 2}"#]).exits(0);
}
