//! Guests that loop, wait or are cancelled.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use toolcell::{CallOptions, CancellationToken, Event};

use super::watched::Watched;
use super::{error_of, hostile, mentions};
use crate::support::{ENDLESS, Wat};
use crate::support::{Project, Running, eventually};
use crate::support::{WORKERS, alone};

const NO_FUEL_LIMIT: &str = "[limits]\nfuel = 9_000_000_000_000_000_000\n";

#[test]
fn loops_use_up_their_fuel() {
    alone(async {
        let project = hostile("limits.fuel = 200_000_000");
        let host = Watched::new(project.builder()).await;
        for tool in ["spin", "fill"] {
            let report = host.call(tool, json!({})).await;
            assert!(!error_of(&report, "fuel_exhausted").retryable);
            assert_eq!(report.activity.fuel, 200_000_000);
        }
    });
}

#[test]
fn other_calls_finish_while_every_worker_spins() {
    alone(async {
        let project = hostile(&format!("{NO_FUEL_LIMIT}timeout = '1h'"));
        let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
        let host = Watched::new(project.builder().events(move |event: Event<'_>| {
            if matches!(event, Event::CallStarted(info) if info.tool == "spin") {
                started.send(()).unwrap();
            }
            Ok(())
        }))
        .await;
        let (cancel, mut spinning) = (CancellationToken::new(), Vec::new());
        for _ in 0..WORKERS * 2 {
            let toolbox = host.toolbox.clone();
            let options = CallOptions::default().cancel(cancel.clone());
            spinning
                .push(tokio::spawn(async move { toolbox.call_with("spin", "{}", options).await }));
            starts.recv().await;
        }
        let toolbox = host.toolbox.clone();
        let good = tokio::spawn(async move {
            // The timer needs a worker too.
            tokio::time::sleep(Duration::from_millis(20)).await;
            toolbox.call("echo", json!({"text": "through"})).await
        });
        assert_eq!(good.await.unwrap().unwrap().text(), "through");
        cancel.cancel();
        for call in spinning {
            assert!(error_of(&call.await.unwrap(), "cancelled").retryable);
        }
        host.recovers().await;
    });
}

#[test]
fn the_deadline_holds_wherever_the_time_goes() {
    alone(async {
        let project = hostile(&format!("{NO_FUEL_LIMIT}timeout = '150ms'"));
        let host = Watched::new(project.builder()).await;
        for tool in ["spin", "fill", "sleep", "poll_expired"] {
            assert!(host.fails(tool, json!({}), "timeout").await.retryable);
        }
        host.fails("random", json!({"bytes": 65_536}), "timeout").await;
    });
}

#[test]
fn a_loop_or_recursion_is_ended_in_every_entry_point() {
    alone(async {
        let project = hostile("");
        let long = "(loop $again (br_if $again (i32.lt_u
            (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 1000000))))";
        let recurse = format!("(drop (call $call {}))", "(i32.const 0)".repeat(6));
        let plugins = [
            ("start", Wat { start: ENDLESS, ..Wat::default() }),
            ("describe", Wat { describe: ENDLESS, ..Wat::default() }),
            ("slow_start", Wat { start: long, ..Wat::default() }),
            ("realloc", Wat { realloc: ENDLESS, ..Wat::default() }),
            ("post_return", Wat { post_return: ENDLESS, ..Wat::default() }),
            ("recursion", Wat { call: &recurse, ..Wat::default() }),
        ];
        for (name, plugin) in plugins {
            plugin.install(&project, name);
            project.write(&format!("policies/{name}.toml"), "limits.fuel = 1_000_000");
        }
        let host = Watched::new(project.builder()).await.with_code_loaded().await;
        let warnings = host.toolbox.warnings();
        assert_eq!(warnings.len(), 2, "{warnings:?}");
        for (warning, name) in warnings.iter().zip(["describe.wasm", "start.wasm"]) {
            mentions(warning, name);
            mentions(warning, "fuel_exhausted");
        }
        for tool in ["slow_start__run", "realloc__run", "post_return__run"] {
            host.fails(tool, json!({}), "fuel_exhausted").await;
        }
        let overflow = host.fails("recursion__run", json!({}), "tool_crashed").await;
        mentions(&overflow.message, "stack exhausted");
    });
}

#[test]
fn a_thousand_calls_cancelled_midway_leave_nothing_behind() {
    alone(async {
        let project = hostile(NO_FUEL_LIMIT);
        let host = Watched::new(project.builder()).await;
        for tool in ["spin", "sleep"].repeat(500) {
            let cancel = CancellationToken::new();
            let options = CallOptions::default().cancel(cancel.clone());
            let mut call = Box::pin(host.toolbox.call_with(tool, "{}", options));
            assert!(futures_util::poll!(&mut call).is_pending());
            cancel.cancel();
            let report = call.await;
            assert!(report.started && error_of(&report, "cancelled").retryable);
        }
        host.recovers().await;
    });
}

#[test]
fn standard_input_is_closed_to_the_guest() {
    let project = hostile("");
    let mut running = Running::start(&mut project.command(&["call", "read_stdin"]));
    running.send("for the host alone\n").until_output("\n");
    assert_eq!(running.finish().exits(0).stdout, "\n");
}

#[test]
fn ctrl_c_cancels_a_running_call() {
    let policy = "limits.timeout = '1h'\n[[dirs]]\npath = '../data'\nwrite = true";
    let project = Project::with(&["fixture"]).policy("fixture", policy);
    project.write("data/log", "");
    let arguments = json!({"path": "/data/log", "line": "begun", "wait": 3_600_000}).to_string();
    let running = Running::start(&mut project.command(&["call", "append", &arguments]));
    eventually("the call to begin", || !project.read("data/log").is_empty());
    running.signal(Signal::INT);
    let error = running.finish().exits(1).json();
    assert_eq!((&error["error_code"], &error["retryable"]), (&json!("cancelled"), &json!(false)));
}
