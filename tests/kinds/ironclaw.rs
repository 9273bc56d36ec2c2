//! IronClaw tools without their packages.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::{fails, own, project, text, with_secret};

const VERSIONS: [&str; 2] = ["ironclaw_v3", "ironclaw_v4"];

#[tokio::test]
async fn a_file_alone_is_one_tool_with_its_own_schema() {
    for kind in VERSIONS {
        let project = project(kind, "");
        let toolbox = project.toolbox().await;
        let [tool] = &toolbox.tools()[..] else { panic!("there is one tool") };
        assert_eq!((&*tool.name, &*tool.description), ("act", "Acts."));
        fails(&toolbox, kind, json!({"action": "find"}), "invalid_arguments").await;
    }
}

#[tokio::test]
async fn the_host_offers_the_time_and_no_workspace_or_other_tool() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    for kind in VERSIONS {
        let project =
            project(kind, "[[http]]\nurl = 'http://localhost:9'\nquery.key = '${API_KEY}'");
        let toolbox = with_secret(&project).await;
        let before = now();
        let told = text(&toolbox, kind, own("now")).await.parse().unwrap();
        assert!((before..=now()).contains(&told));
        assert_eq!(text(&toolbox, kind, own("api_key")).await, "true");
        assert_eq!(text(&toolbox, kind, own("home")).await, "false");
        for what in ["workspace", "invoke"] {
            fails(&toolbox, kind, own(what), "permission_denied").await;
        }
    }
}

#[tokio::test]
async fn a_failure_keeps_its_code() {
    let project = project("ironclaw_v4", "");
    let toolbox = project.toolbox().await;
    for (message, code, retryable) in [
        ("code:repo.not-found", "repo_not_found", false),
        ("code:Not A Code", "operation_failed", false),
        ("input", "input", true),
    ] {
        let error =
            fails(&toolbox, "ironclaw_v4", json!({"do": "fail", "text": message}), code).await;
        assert_eq!((&*error.message, error.retryable), (message, retryable));
    }
}
