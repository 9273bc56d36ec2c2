//! WASI programs: arguments, input, output and status.

use serde_json::json;
use toolcell::Content;

use super::{project, with_text};
use crate::sandbox::{fails, report};
use crate::support::mentions;

const PROGRAMS: [&str; 2] = ["program_p1", "program_p2"];

#[tokio::test]
async fn arguments_arrive_as_they_are_up_to_their_limits() {
    for kind in PROGRAMS {
        let project = project(kind, "");
        let toolbox = project.toolbox().await;
        let odd = ["", "a b", "$HOME; *", "茶\n"].map(String::from).to_vec();
        for rest in [odd, vec!["x".repeat(48 << 10); 3], vec!["y".repeat(200); 1023]] {
            let args = [vec!["--args".into()], rest].concat();
            let seen = toolbox.call("act", json!({"args": args})).await.unwrap().text();
            let expected = json!([vec!["act".into()], args].concat()).to_string();
            assert!(seen == expected, "{seen:.200}");
        }
        for args in [json!(["a\0b"]), json!(["x".repeat((48 << 10) + 1)]), json!(vec![""; 1025])] {
            fails(&toolbox, "act", json!({"args": args}), "invalid_arguments").await;
        }
    }
}

#[tokio::test]
async fn a_status_is_an_error_with_the_end_of_both_outputs() {
    // WASI 0.2 has only success and failure.
    for (kind, status) in [("program_p1", 42), ("program_p2", 1)] {
        let project = project(kind, "");
        let toolbox = project.toolbox().await;
        let error = fails(&toolbox, "act", json!({"args": ["--exit", "42"]}), "tool_error").await;
        mentions(&error.message, &format!("exited with status {status}\nstderr: …eee"));
        mentions(&error.message, "last of stderr\nstdout: …ooo");
        assert!(error.message.ends_with("last of stdout"));
        let exited = toolbox.call("act", json!({"args": ["--exit", "0"]})).await.unwrap();
        assert!(exited.text().ends_with("olast of stdout\n"));
    }
}

#[tokio::test]
async fn output_that_is_not_text_is_a_blob_and_endless_output_ends_the_call() {
    for kind in PROGRAMS {
        let project = project(kind, "limits.output = '1MiB'");
        let toolbox = project.toolbox().await;
        let output = toolbox.call("act", json!({"args": ["--bytes"]})).await.unwrap();
        assert!(
            matches!(&output.content[..], [Content::Blob { bytes, .. }] if bytes == &[0xff, 0, 0xfe])
        );
        fails(&toolbox, "act", json!({"args": ["--flood"]}), "limit_exceeded").await;
    }
}

#[tokio::test]
async fn the_policy_tells_and_binds_the_model() {
    let policy = "[tools.act]\ndescription = 'Lists its arguments.'\n\
                  arguments.properties.args.items.enum = ['--args']";
    let project = project("program_p1", policy);
    let toolbox = project.toolbox().await;
    assert_eq!(toolbox.tools()[0].description, "Lists its arguments.");
    toolbox.call("act", json!({"args": ["--args"]})).await.unwrap();
    fails(&toolbox, "act", json!({"args": ["--flood"]}), "permission_denied").await;
}

/// As the allocators of Go, Zig and older C libraries do, this one takes all of its memory for its
/// own. It also sets a maximum, and grows up to it.
#[tokio::test]
async fn a_module_that_overwrites_all_of_its_memory_can_still_use_wasi() {
    let module = r#"(module
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1 6)
        (func $round (param $pages i32)
            (if (i32.ne (memory.size) (memory.grow (local.get $pages))) (then unreachable))
            (memory.fill (i32.const 0) (i32.const 0xff) (i32.shl (memory.size) (i32.const 16)))
            (i64.store (i32.const 0) (i64.const 0x1_0000_0010))
            (i32.store8 (i32.const 16) (i32.add (i32.const 48) (memory.size)))
            (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
        (func (export "_start")
            (call $round (i32.const 0)) (call $round (i32.const 1)) (call $round (i32.const 4))
            (if (i32.ne (memory.grow (i32.const 1)) (i32.const -1)) (then unreachable))))"#;
    let project = with_text(module, "");
    let report = report(&project.toolbox().await, "act", json!({})).await;
    assert_eq!(report.result.unwrap().text(), "126");
    // With the adapter's two pages.
    assert!(report.activity.peak_memory >= 8 << 16);
}

#[tokio::test]
async fn a_start_function_is_metered_too() {
    let module = r#"(module (func $spin (loop (br 0))) (start $spin) (func (export "_start")))"#;
    let project = with_text(module, "limits.fuel = 1_000_000");
    fails(&project.toolbox().await, "act", json!({}), "fuel_exhausted").await;
}

#[tokio::test]
async fn a_setting_is_read_up_to_its_limit() {
    let reveal = json!({"do": "reveal", "name": "A", "fails": false});
    let with = |bytes| project("program_p1", &format!("env.A = '{}'", "x".repeat(bytes)));
    let (fitting, too_long) = (with((48 << 10) - 1), with(48 << 10));
    let told = super::text(&fitting.toolbox().await, "program_p1", reveal).await;
    assert!(told.ends_with("x has 49151 bytes"));
    let error = fails(&too_long.toolbox().await, "act", json!({}), "limit_exceeded").await;
    mentions(&error.message, "`[env] A` is over the limit of 48 KiB");
}
