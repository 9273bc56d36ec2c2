//! Limits, folders, settings and approval hold for every kind.

use std::os::unix::fs::symlink;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::json;

use super::{ALL, act, arguments, fails, project, text, with_secret};
use crate::sandbox::error_of;
use crate::sandbox::watched::Watched;
use crate::support::{Project, alone, mentions};

/// The kind beside the hostile guest, whose `echo` shows that the host recovers.
async fn watched(kind: &str, policy: &str) -> (Project, Watched) {
    let project = project(kind, policy).plugin("hostile", "hostile");
    let host = Watched::new(project.builder()).await;
    // Its code is loaded only for valid arguments.
    act(&host.toolbox, kind, json!({"do": "chance"})).await;
    (project, host.with_code_loaded().await)
}

#[tokio::test]
async fn a_result_an_error_and_a_trap_come_back() {
    for kind in ALL {
        let toolbox = project(kind, "");
        let toolbox = toolbox.toolbox().await;
        assert_eq!(
            text(&toolbox, kind, json!({"do": "echo", "text": "茶 \"a\""})).await,
            "茶 \"a\""
        );
        let failed = act(&toolbox, kind, json!({"do": "fail", "text": "no such order"})).await;
        mentions(&failed.result.unwrap_err().message, "no such order");
        fails(&toolbox, kind, json!({"do": "panic"}), "tool_crashed").await;
    }
}

#[test]
fn loops_use_up_their_fuel_and_their_time() {
    alone(async {
        for kind in ALL {
            let (_project, host) = watched(kind, "limits.fuel = 50_000_000").await;
            let report = host.call("act", arguments(kind, json!({"do": "spin"}))).await;
            error_of(&report, "fuel_exhausted");
            assert_eq!(report.activity.fuel, 50_000_000);

            let policy = "limits = { fuel = 9_000_000_000_000_000_000, timeout = '150ms' }";
            let (_project, host) = watched(kind, policy).await;
            for action in ["spin", "sleep"] {
                host.fails("act", arguments(kind, json!({"do": action})), "timeout").await;
            }
        }
    });
}

#[test]
fn memory_stops_at_the_limit() {
    alone(async {
        for kind in ALL {
            let (_project, host) = watched(kind, "limits.memory = '128MiB'").await;
            let report = host.call("act", arguments(kind, json!({"do": "grow"}))).await;
            error_of(&report, "memory_exceeded");
            assert!((120 << 20..=128 << 20).contains(&report.activity.peak_memory));
        }
    });
}

#[tokio::test]
async fn output_is_bounded_and_so_is_what_is_logged() {
    for kind in ALL {
        let project = project(kind, "limits.output = 10_000");
        let toolbox = project.toolbox().await;
        assert_eq!(
            text(&toolbox, kind, json!({"do": "text", "bytes": 10_000})).await.len(),
            10_000
        );
        for bytes in [10_001, 1 << 20] {
            fails(&toolbox, kind, json!({"do": "text", "bytes": bytes}), "limit_exceeded").await;
        }

        let once = act(&toolbox, kind, json!({"do": "log", "text": "low ink", "times": 1})).await;
        assert_eq!(once.activity.printed.trim_end(), "warn: low ink");
        let flood = json!({"do": "log", "text": "x".repeat(1000), "times": 1000});
        let flooded = act(&toolbox, kind, flood).await;
        assert_eq!(flooded.result.unwrap().text(), "logged");
        assert!((1000..100_000).contains(&flooded.activity.printed.len()));
    }
}

#[tokio::test]
async fn only_granted_folders_are_reached() {
    let policy = "limits.disk = '64KiB'\n[[dirs]]\npath = '../data'\n[[dirs]]\npath = '../out'\nwrite = true";
    let read = |path: &str| json!({"do": "read", "path": path});
    let write = |path: &str, bytes: u32| json!({"do": "write", "path": path, "bytes": bytes});
    for kind in ALL {
        let project = project(kind, policy);
        for (path, content) in [("data/note", "inside"), ("secret", "kept"), ("out/old", "")] {
            project.write(path, content);
        }
        symlink("../secret", project.path("data/link")).unwrap();
        mkfifoat(CWD, project.path("data/pipe"), Mode::RWXU).unwrap();
        let toolbox = project.toolbox().await;

        assert_eq!(text(&toolbox, kind, read("/data/note")).await, "inside");
        for action in
            [read("/data/../secret"), read("/data/link"), read("/data/pipe"), write("/data/new", 1)]
        {
            fails(&toolbox, kind, action, "permission_denied").await;
        }
        let outside = read(project.path("secret").to_str().unwrap());
        assert!(act(&toolbox, kind, outside).await.result.is_err());
        assert!(!project.path("data/new").exists());

        let written = act(&toolbox, kind, write("/out/new", 3)).await;
        assert_eq!(written.activity.files_written, ["/out/new"]);
        assert_eq!(project.read("out/new"), "xxx");
        fails(&toolbox, kind, write("/out/large", 1 << 20), "limit_exceeded").await;
        assert!(project.read("out/large").len() <= 64 << 10);
    }
}

#[tokio::test]
async fn a_secret_setting_is_seen_and_never_shown() {
    for kind in ALL {
        let project = project(kind, "env.KEY = { value = '${KEY}', secret = true }");
        let toolbox = with_secret(&project).await;
        for fails in [false, true] {
            let report =
                act(&toolbox, kind, json!({"do": "reveal", "name": "KEY", "fails": fails})).await;
            mentions(&format!("{:?}", report.result), "******** has 8 bytes");
            assert!(!format!("{report:?}").contains("hunter"));
        }
        let other =
            act(&toolbox, kind, json!({"do": "reveal", "name": "PATH", "fails": false})).await;
        mentions(&other.result.unwrap_err().message, "it is unset");
    }
}

#[tokio::test]
async fn a_policy_can_ask_for_approval() {
    for kind in ALL {
        let project = project(kind, "tools.act.approval = true");
        fails(&project.toolbox().await, kind, json!({"do": "chance"}), "approval_denied").await;
    }
}
