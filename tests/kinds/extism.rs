//! Extism plugins: their tools, results, variables and blocks.

use serde_json::json;
use toolcell::{Content, Effect};

use super::{act, arguments, fails, fetch, own, project, text, tool_names, with_text};
use crate::sandbox::watched::Watched;
use crate::sandbox::{self, error_of, rule};
use crate::support::{alone, mentions};

const PLAIN: &str = "extism_plain";
const WITH_MCP: [&str; 2] = ["extism_v1", "extism_v2"];

#[tokio::test]
async fn each_function_of_a_plain_plugin_is_a_tool() {
    let project = project(PLAIN, "");
    let toolbox = project.toolbox().await;
    assert_eq!(tool_names(&toolbox), ["act", "count_vowels"]);
    assert_eq!(toolbox.call("count_vowels", json!({"input": "banana"})).await.unwrap().text(), "3");
    assert_eq!(toolbox.call("count_vowels", json!({})).await.unwrap().text(), "0");
}

#[tokio::test]
async fn listed_tools_are_offered_and_an_unusable_one_costs_no_other() {
    for kind in WITH_MCP {
        let project = project(kind, "");
        let toolbox = project.toolbox().await;
        assert_eq!(tool_names(&toolbox), ["act", "give_back"]);
        let inspected = toolbox.inspect("act").await.unwrap();
        let effects: Vec<_> = inspected.tools.iter().map(|tool| tool.effect).collect();
        assert_eq!(effects, [Effect::Writes, Effect::ReadOnly]);
        mentions(&inspected.skipped[0], "`broken` is skipped");
        fails(&toolbox, kind, json!({}), "invalid_arguments").await;
    }
}

#[tokio::test]
async fn every_piece_of_a_result_is_kept() {
    for kind in WITH_MCP {
        let project = project(kind, "");
        let toolbox = project.toolbox().await;
        let link = json!({"type": "resource_link", "uri": "file:///a"});
        let content = json!([
            {"type": "text", "text": "{ \"sum\": 5 }"},
            {"type": "image", "data": "AQID", "mimeType": "image/png"},
            {"type": "resource", "resource": {"uri": "file:///b", "text": "inner"}},
            link,
        ]);
        let result = json!({"content": content, "structuredContent": {"sum": 5}});
        let expected = [
            Content::Blob { media_type: "image/png".into(), bytes: vec![1, 2, 3] },
            Content::Text("inner".into()),
            Content::Text(link.to_string()),
            Content::Json(r#"{"sum":5}"#.into()),
        ];
        assert_eq!(toolbox.call("give_back", result).await.unwrap().content, expected);
        let pieces = |count| json!({"content": vec![json!({}); count]});
        assert_eq!(toolbox.call("give_back", pieces(10_000)).await.unwrap().content.len(), 10_000);
        for result in
            [pieces(10_001), json!({}), json!({"content": 3}), json!({"content": [{"data": "?"}]})]
        {
            sandbox::fails(&toolbox, "give_back", result, "invalid_output").await;
        }
    }
}

#[tokio::test]
async fn variables_last_for_one_call() {
    let project = project(PLAIN, "");
    let toolbox = project.toolbox().await;
    for _ in 0..2 {
        assert_eq!(text(&toolbox, PLAIN, own("count")).await, "Some(2)");
    }
}

#[test]
fn blocks_and_variables_count_against_memory() {
    alone(async {
        let project = project(PLAIN, "limits.memory = '8MiB'").plugin("hostile", "hostile");
        let host = Watched::new(project.builder()).await.with_code_loaded().await;
        for what in ["keep_blocks", "keep_small_blocks", "keep_variables"] {
            let report = host.call("act", arguments(PLAIN, own(what))).await;
            error_of(&report, "memory_exceeded");
            assert!((7 << 20..=8 << 20).contains(&report.activity.peak_memory));
        }
        assert_eq!(text(&host.toolbox, PLAIN, own("free_blocks")).await, "freed");
    });
}

#[tokio::test]
async fn wild_offsets_and_lengths_reach_nothing() {
    let module = r#"(module
        (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
        (import "extism:host/env" "free" (func $free (param i64)))
        (import "extism:host/env" "store_u64" (func $store (param i64 i64)))
        (import "extism:host/env" "input_load_u64" (func $input (param i64) (result i64)))
        (import "extism:host/env" "output_set" (func $output (param i64 i64)))
        (func (export "vast") (drop (call $alloc (i64.const -1))))
        (func (export "wild") (local $block i64)
            (local.set $block (call $alloc (i64.const 2)))
            (call $store (local.get $block) (i64.const 0x2121_2121_2121_6b6f))
            (call $store (i64.const -1) (call $input (i64.const -1)))
            (call $free (i64.const -1))
            (call $output (local.get $block) (i64.const -1)))
        (func (export "status") (result i32) (i32.const 7)))"#;
    let project = with_text(module, "");
    let toolbox = project.toolbox().await;
    assert_eq!(toolbox.call("wild", json!({"input": "a"})).await.unwrap().text(), "ok");
    sandbox::fails(&toolbox, "vast", json!({}), "memory_exceeded").await;
    mentions(
        &sandbox::fails(&toolbox, "status", json!({}), "tool_error").await.message,
        "status 7",
    );
}

#[tokio::test]
async fn a_service_that_is_down_ends_the_call_and_may_be_tried_again() {
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", not_listening.local_addr().unwrap());
    let project = project(PLAIN, &rule(&url));
    let report = act(&project.toolbox().await, PLAIN, fetch("GET", &url)).await;
    assert!(error_of(&report, "unreachable").retryable);
}

#[tokio::test]
async fn a_skipped_tools_patterns_count_against_the_limit() {
    let tool = |name: &str, patterns, last: &str| {
        let patterns = (0..patterns).map(|n| format!("a{n}")).chain([last.into()]);
        let all: Vec<_> = patterns.map(|pattern| json!({"pattern": pattern})).collect();
        json!({"name": name, "inputSchema": {"allOf": all}})
    };
    let listing =
        json!({"tools": [tool("bad", 200, "("), tool("late", 200, "b"), {"name": "plain"}]});
    let listing = listing.to_string();
    let (length, data) = (listing.len(), listing.replace('"', "\\\""));
    let module = format!(
        r#"(module
        (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
        (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
        (import "extism:host/env" "output_set" (func $output (param i64 i64)))
        (memory 1) (data (i32.const 0) "{data}")
        (func (export "call"))
        (func (export "describe") (local i64 i64)
            (local.set 0 (call $alloc (i64.const {length})))
            (loop (call $store (i64.add (local.get 0) (local.get 1)) (i32.load8_u (i32.wrap_i64 (local.get 1))))
                (br_if 0 (i64.ne (local.tee 1 (i64.add (local.get 1) (i64.const 1))) (i64.const {length}))))
            (call $output (local.get 0) (local.get 1))))"#
    );
    let project = with_text(&module, "");
    let toolbox = project.toolbox().await;
    assert_eq!(tool_names(&toolbox), ["plain"]);
    mentions(&toolbox.inspect("act").await.unwrap().skipped[1], "count of patterns");
}
