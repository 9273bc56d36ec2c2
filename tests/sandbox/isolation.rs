//! Nothing passes from the host to a guest, from call to call, or from toolbox to toolbox.

use serde_json::json;
use toolcell::{Runtime, Toolbox};

use super::watched::Watched;
use super::{fails, file, hostile, mentions};
use crate::support::Wat;
use crate::support::alone;
use crate::support::{Project, guest};

#[test]
fn a_guest_starts_with_nothing_and_keeps_nothing() {
    alone(async {
        let project = hostile("");
        let host = Watched::new(project.builder().variables(|name| std::env::var(name).ok())).await;
        let seen = host.call("surroundings", json!({})).await.result.unwrap().json();
        assert_eq!(seen, Some(json!({"env": [], "args": [], "cwd": null, "folders": []})));
        for status in [0, 1] {
            assert_eq!(host.call("count", json!({})).await.result.unwrap().text(), "1");
            let error = host.fails("exit", json!({"status": status}), "tool_crashed").await;
            mentions(&error.message, "exit");
        }
    });
}

#[tokio::test]
async fn no_byte_survives_from_one_call_to_the_next() {
    // It grows past what the pool keeps resident, traps on any byte or table entry that is not as
    // new, and then changes them all. Each stride leaves another pattern of dirty pages.
    let check_and_dirty = |stride: usize| {
        format!(
            "(drop (memory.grow (i32.const 63)))
            (drop (table.grow $table (ref.null func) (i32.const 20000)))
            (if (i32.ne (i32.load8_u (i32.const 16)) (i32.const 114)) (then unreachable))
            (local.set $n (i32.const 2048))
            (loop $next
              (if (i64.ne (i64.load (local.get $n)) (i64.const 0)) (then unreachable))
              (br_if $next (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 8))) (i32.const 4194304))))
            (local.set $n (i32.const 0))
            (loop $next
              (if (i32.eqz (ref.is_null (table.get $table (local.get $n)))) (then unreachable))
              (br_if $next (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 20000))))
            (i32.store8 (i32.const 16) (i32.const 0))
            (table.fill $table (i32.const 0) (ref.func $call) (i32.const 20000))
            (local.set $n (i32.const 2048))
            (loop $next
              (memory.fill (local.get $n) (i32.const 165) (i32.const 2048))
              (br_if $next (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const {stride}))) (i32.const 4194304))))"
        )
    };
    let project = Project::with(&[]);
    for (name, stride, end) in [
        ("dense", 2048, ""),
        ("sparse", 8192, ""),
        ("dies", 20480, "(drop (i32.load (i32.const -1)))"),
    ] {
        let call = check_and_dirty(stride) + end;
        Wat { module: "(table $table 1 funcref)", call: &call, ..Wat::default() }
            .install(&project, name);
    }
    let runtime = Runtime::builder().no_cache().max_concurrent(1).build();
    let toolbox = project.builder().runtime(&runtime).build().await.unwrap();
    for _ in 0..20 {
        assert_eq!(toolbox.call("dense__run", "{}").await.unwrap().text(), "ok");
        assert_eq!(toolbox.call("sparse__run", "{}").await.unwrap().text(), "ok");
        mentions(
            &fails(&toolbox, "dies__run", json!({}), "tool_crashed").await.message,
            "out of bounds",
        );
    }
}

#[tokio::test]
async fn two_toolboxes_share_no_secret_state_or_rate_limit() {
    let policy =
        "limits.calls_per_minute = 3\nenv.KEY = { value = '${KEY}', secret = true }\n[state]";
    let (first, second) = (hostile(policy), hostile(policy));
    let first = first.builder().variables(|_| Some("first-key".into())).build().await.unwrap();
    let second =
        second.builder().variables(|_| Some("the-second-key".into())).build().await.unwrap();
    let reveal = json!({"name": "KEY", "by": "output"});

    first.call("file", file("write", "note", "")).await.unwrap();
    assert_eq!(first.call("file", file("read", "note", "")).await.unwrap().text(), "written");
    mentions(&first.call("reveal", reveal.clone()).await.unwrap().text(), "* has 9 bytes");
    fails(&first, "count", json!({}), "rate_limited").await;

    mentions(
        &fails(&second, "file", file("read", "note", ""), "tool_error").await.message,
        "no-entry",
    );
    mentions(&second.call("reveal", reveal).await.unwrap().text(), "* has 14 bytes");
}

#[tokio::test]
async fn two_toolboxes_share_compiled_code() {
    let project = Project::with(&[]);
    let compiler = project.path("compiler");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_toolcell"), &compiler).unwrap();
    let runtime = Runtime::builder().no_cache().compile_in_child(&compiler).build();
    let open = async |wasm: Vec<u8>| {
        Toolbox::builder().runtime(&runtime).plugin("text", wasm, "").build().await.unwrap()
    };
    let first = open(Wat::default().bytes()).await;
    std::fs::remove_file(compiler).unwrap();
    for toolbox in [open(Wat::default().bytes()).await, first] {
        assert_eq!(toolbox.call("run", "{}").await.unwrap().text(), "ok");
    }
    let new = open(std::fs::read(guest("hostile")).unwrap()).await;
    mentions(&new.warnings()[0], "cannot run the compiler");
}
