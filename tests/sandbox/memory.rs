//! Guests that take memory: their own, or the host's behind handles.

use serde_json::json;

use super::watched::Watched;
use super::{error_of, file, hostile, mentions};
use crate::support::Wat;
use crate::support::alone;
use crate::support::{Running, Usage};

#[test]
fn growth_stops_at_the_limit() {
    alone(async {
        let project = hostile("limits.memory = '128MiB'");
        let report = Watched::new(project.builder()).await.call("grow", json!({})).await;
        mentions(&error_of(&report, "memory_exceeded").message, "128 MiB");
        assert!((120 << 20..=128 << 20).contains(&report.activity.peak_memory));
    });
}

#[test]
fn memories_and_tables_share_one_limit() {
    alone(async {
        let project = hostile("");
        let grow = "(loop $again (br_if $again
            (i32.ne (table.grow $table (ref.null func) (i32.const 10000)) (i32.const -1))))
            unreachable";
        let plugins = [
            ("one", Wat { module: "(memory 40)", ..Wat::default() }),
            ("several", Wat { module: "(memory 40) (memory 40)", ..Wat::default() }),
            ("table", Wat { module: "(table $table 1 funcref)", call: grow, ..Wat::default() }),
            ("vast", Wat { module: "(memory 65536)", ..Wat::default() }),
        ];
        for (name, plugin) in plugins {
            plugin.install(&project, name);
            project.write(&format!("policies/{name}.toml"), "limits.memory = '4MiB'");
        }
        let host = Watched::new(project.builder()).await.with_code_loaded().await;
        assert_eq!(host.call("one__run", json!({})).await.result.unwrap().text(), "ok");
        for tool in ["several__run", "table__run"] {
            let report = host.call(tool, json!({})).await;
            error_of(&report, "memory_exceeded");
            assert!(report.activity.peak_memory <= 4 << 20);
        }
        let [warning] = &host.toolbox.warnings()[..] else { panic!("one plugin is left out") };
        mentions(warning, "vast.wasm");
        mentions(warning, "memory_exceeded");
    });
}

#[test]
fn handles_and_open_files_are_bounded() {
    alone(async {
        let project = hostile("[[dirs]]\npath = '../data'");
        project.write("data/note", "text");
        let host = Watched::new(project.builder()).await;
        let leak = host.fails("leak_pollables", json!({}), "limit_exceeded").await;
        mentions(&leak.message, "1024 handles");
        for operation in ["keep_open", "keep_streams"] {
            let error = host.fails("file", file(operation, "note", ""), "limit_exceeded").await;
            mentions(&error.message, "open files");
        }
        let random = host.fails("random", json!({"bytes": 1 << 20}), "limit_exceeded").await;
        mentions(&random.message, "random bytes");
    });
}

#[test]
fn hoarded_listings_are_bounded() {
    alone(async {
        let project = hostile("[[dirs]]\npath = '../data'");
        (0..200).for_each(|n| project.write(&format!("data/{n:0250}"), ""));
        let host = Watched::new(project.builder()).await;
        let error = host.fails("file", file("keep_listings", "", ""), "limit_exceeded").await;
        mentions(&error.message, "folder listings");
    });
}

#[test]
fn hoarded_requests_are_bounded() {
    alone(async {
        let project = hostile("");
        let host = Watched::new(project.builder()).await;
        for part in ["method", "scheme", "host", "path", "fragment", "header", "body"] {
            let report = host.call("hoard_requests", json!({"part": part, "bytes": 1 << 20})).await;
            assert!(report.result.is_err());
            let peak = Usage::now().peak_resident_mib;
            assert!(peak < host.before.peak_resident_mib + 64, "{part}: {peak} MiB");
        }
        host.fails(
            "hoard_requests",
            json!({"part": "header", "bytes": 33 << 10}),
            "limit_exceeded",
        )
        .await;
        for (part, bytes) in [("method", 1000), ("host", 1000), ("path", 8000), ("body", 8000)] {
            host.fails("hoard_requests", json!({"part": part, "bytes": bytes}), "limit_exceeded")
                .await;
        }
    });
}

#[test]
fn limits_hold_in_a_small_address_space() {
    let project = hostile("limits.memory = '64MiB'");
    let call = |tool: &str, arguments: &str| {
        let toolcell = project.command(&["call", tool, arguments]);
        let mut limited = std::process::Command::new("sh");
        limited.args(["-c", r#"ulimit -v 4000000 && exec "$@""#, "sh"]);
        limited.arg(toolcell.get_program()).args(toolcell.get_args());
        limited.envs(toolcell.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Running::start(&mut limited).finish()
    };
    assert_eq!(call("echo", r#"{"text": "fits"}"#).exits(0).stdout, "fits\n");
    assert_eq!(call("grow", "{}").exits(1).json()["error_code"], "memory_exceeded");
}
