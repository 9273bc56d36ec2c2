//! Guests that return or print too much, or something false.

use serde_json::json;

use super::watched::Watched;
use super::{hostile, mentions};
use crate::support::Wat;
use crate::support::alone;

#[test]
fn output_is_bounded_and_checked() {
    alone(async {
        let project = hostile("limits.output = '1MiB'");
        let host = Watched::new(project.builder()).await;
        let full = host.call("text", json!({"bytes": 1 << 20})).await;
        assert_eq!(full.result.unwrap().text().len(), 1 << 20);
        for bytes in [(1 << 20) + 1, 100 << 20] {
            let error = host.fails("text", json!({"bytes": bytes}), "limit_exceeded").await;
            mentions(&error.message, "`output` limit of 1 MiB");
        }
        host.fails("nest", json!({"depth": 200_000}), "invalid_output").await;
        mentions(&host.fails("break_schema", json!({}), "invalid_output").await.message, "count");
    });
}

#[test]
fn a_bad_pointer_or_bad_utf8_is_a_crash() {
    alone(async {
        let project = hostile("");
        let pointer = "(i32.store (i32.const 404) (i32.const -16))";
        let utf8 = "(i32.store8 (i32.const 24) (i32.const 255))";
        Wat { call: pointer, ..Wat::default() }.install(&project, "pointer");
        Wat { call: utf8, ..Wat::default() }.install(&project, "utf8");
        let host = Watched::new(project.builder()).await.with_code_loaded().await;
        mentions(&host.fails("pointer__run", json!({}), "tool_crashed").await.message, "bounds");
        mentions(&host.fails("utf8__run", json!({}), "tool_crashed").await.message, "utf-8");
    });
}

#[test]
fn a_flood_of_printing_is_cut_and_is_no_failure() {
    alone(async {
        let project = hostile("");
        let host = Watched::new(project.builder()).await;
        let report = host.call("print", json!({"text": "x".repeat(4096), "times": 10_000})).await;
        assert_eq!(report.result.unwrap().text(), "done");
        assert_eq!(report.activity.printed, "x".repeat(16 * 1024) + "…");
    });
}

#[test]
fn endless_empty_writes_time_out() {
    alone(async {
        let project = hostile("limits.timeout = '150ms'");
        let host = Watched::new(project.builder()).await;
        host.fails("print", json!({"text": "", "times": 1u64 << 50}), "timeout").await;
    });
}

#[test]
fn printed_escapes_reach_neither_standard_output_nor_the_terminal() {
    let arguments = json!({"text": "\u{1b}[2J\u{9b}H\rwiped", "times": 1}).to_string();
    let ran = hostile("").run(&["call", "print", &arguments]).exits(0);
    assert_eq!(ran.stdout, "done\n");
    assert!(!ran.says(r"\u{1b}[2J\u{9b}H\rwiped").stderr.contains(['\u{1b}', '\u{9b}', '\r']));
}
