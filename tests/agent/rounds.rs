//! What the loop does with a model's calls.

use axum::body::Body;
use futures_util::{StreamExt, stream};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::model::{Model, Step, Wire, calls, raw, text};
use crate::support::{Project, Running};

const SHARED: &str = "[[dirs]]\npath = '../data'\nmount = '/data'\nwrite = true\n";

fn with_folder() -> Project {
    let project = Project::with(&["fixture"]).policy("fixture", SHARED);
    project.write("data/lines", "");
    project
}

#[test]
fn every_failure_goes_back_as_an_error_object_and_the_loop_goes_on() {
    let limits = "[limits]\nfuel = 50_000_000\nmemory = '16MiB'\noutput = '64KiB'\n[tools.add.arguments]\nproperties.a.maximum = 9";
    let project = Project::with(&["fixture"])
        .policy("fixture", limits)
        .plugin("slow", "fixture")
        .policy("slow", "[limits]\ntimeout = '50ms'\ncalls_per_minute = 1")
        .plugin("unset", "fixture")
        .policy("unset", "env.KEY = '${NO_SUCH_VARIABLE}'");
    let cases = [
        ("slow__wait", r#"{"milliseconds": 600000}"#, "timeout", true),
        ("slow__echo", r#"{"text": "a"}"#, "rate_limited", true),
        ("fixture__ecko", "{}", "unknown_tool", true),
        ("fixture__echo", "{text:", "malformed_arguments", true),
        ("fixture__echo", "[]", "malformed_arguments", true),
        ("fixture__echo", "{}", "invalid_arguments", true),
        ("fixture__add", r#"{"a": 10, "b": 1}"#, "permission_denied", false),
        ("fixture__destroy", r#"{"target": "a"}"#, "approval_denied", false),
        ("fixture__spin", "", "fuel_exhausted", false),
        ("fixture__allocate", r#"{"mebibytes": 64}"#, "memory_exceeded", false),
        ("fixture__repeat", r#"{"text": "a", "times": 70000}"#, "limit_exceeded", false),
        ("fixture__crash", "{}", "tool_crashed", false),
        ("fixture__claim_json", r#"{"text": "{"}"#, "invalid_output", false),
        ("unset__echo", r#"{"text": "a"}"#, "not_configured", false),
        ("fixture__fail", r#"{"code": "not_found", "retryable": true}"#, "not_found", true),
        ("fixture__fail", r#"{"code": "host_error", "retryable": false}"#, "tool_error", false),
        ("fixture__crash", "{ }", "repeated_call", false),
    ];
    let steps = cases.iter().map(|&(name, arguments, ..)| calls(&[(name, arguments)]));
    let model = Model::start(Wire::Chat, steps.chain([text("Done.")]));
    let ran = model.run(&project, &["--max-rounds", "20"]).exits(0).says("crashed as asked");
    assert_eq!((ran.stdout.as_str(), model.results().len()), ("Done.\n", cases.len()));
    for (result, (.., code, retryable)) in model.results().iter().zip(cases) {
        let error: Value = serde_json::from_str(result).unwrap();
        assert_eq!(
            error,
            json!({"error_code": code, "message": error["message"].as_str().unwrap(), "retryable": retryable})
        );
        assert!(ran.stderr.contains(code), "{code} was not shown");
    }
}

#[test]
fn a_turns_calls_run_at_once_and_come_back_in_order() {
    // The first can end only after the second has run.
    let turn = calls(&[
        ("wait_for", r#"{"path": "/data/flag"}"#),
        ("append", r#"{"path": "/data/flag", "line": "x"}"#),
        ("echo", r#"{"text": "last"}"#),
    ]);
    let model = Model::start(Wire::Chat, [turn, text("Done.")]);
    let ran = model
        .run(&with_folder(), &[])
        .exits(0)
        .says(r#"→ echo {"text":"last"}"#)
        .says("← echo ok (");
    assert!(ran.stderr.contains(" ms, ") && ran.stderr.contains(" fuel) last"), "{}", ran.stderr);
    assert_eq!(model.outcomes(), ["done", "done", "last"]);
}

#[test]
fn the_answer_is_shown_before_it_has_ended_and_ctrl_c_stops_it() {
    let first = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": "So far"}}]}));
    let endless = stream::iter([Ok::<_, std::io::Error>(first)]).chain(stream::pending());
    let (model, project) =
        (Model::start(Wire::Chat, [raw(Body::from_stream(endless))]), Project::with(&["fixture"]));
    let mut running = Running::start(&mut model.command(&project, &["run", "go"]));
    running.until_output("So far");
    running.signal(Signal::INT);
    running.finish().exits(1).says("cancelled");
}

#[test]
fn only_tools_that_were_offered_are_run() {
    let project = with_folder();
    let write = || calls(&[("append", r#"{"path": "/data/lines", "line": "x"}"#)]);
    for flags in [["--tool", "echo"], ["--tool-choice", "none"]] {
        let model = Model::start(Wire::Chat, [write(), text("Done.")]);
        model.run(&project, &flags).exits(0);
        assert_eq!(model.outcomes(), ["unknown_tool"]);
    }
    let model = Model::start(Wire::Chat, [calls(&[("echo", r#"{"text": "a"}"#)]), write()]);
    model.run(&project, &["--max-rounds", "1"]).exits(1).says("--max-rounds");
    assert_eq!(project.read("data/lines"), "");
}

#[test]
fn a_failure_for_good_is_forgotten_after_a_call_that_writes() {
    let fail = |arguments| calls(&[("fail", arguments)]);
    let (lasting, reordered) =
        (r#"{"code": "gone", "retryable": false}"#, r#"{"retryable":false,"code":"gone"}"#);
    let passing = r#"{"code": "busy", "retryable": true}"#;
    let (read, write) = (
        calls(&[("echo", r#"{"text": "read"}"#)]),
        calls(&[("append", r#"{"path": "/data/lines", "line": "x"}"#)]),
    );
    let model = Model::start(
        Wire::Chat,
        [
            fail(lasting),
            read,
            fail(reordered),
            write,
            fail(lasting),
            fail(passing),
            fail(passing),
            text("Done."),
        ],
    );
    model.run(&with_folder(), &[]).exits(0);
    assert_eq!(model.outcomes(), ["gone", "read", "repeated_call", "done", "gone", "busy", "busy"]);
}

#[test]
fn a_nested_value_sent_as_a_string_is_decoded_and_then_checked() {
    let nested = |unit: &str| {
        json!({"reading": json!({"unit": unit, "values": [1]}).to_string()}).to_string()
    };
    let turn = calls(&[
        ("nested", &nested("celsius")),
        ("nested", &nested("kelvin")),
        ("echo", r#"{"text": "[1, 2]"}"#),
    ]);
    let model = Model::start(Wire::Chat, [turn, text("Done.")]);
    model.run(&Project::with(&["fixture"]), &[]).exits(0);
    assert_eq!(
        model.outcomes(),
        [r#"{"unit":"celsius","values":[1],"note":null}"#, "invalid_arguments", "[1, 2]"]
    );
}

#[test]
fn a_large_result_comes_in_pages_that_add_up_to_it() {
    let read_on = || {
        Step::Then(Box::new(|results| {
            let arguments = results.last().unwrap().split_once(" with ").unwrap().1;
            calls(&[("toolcell__read_result", arguments.trim_end_matches(']'))])
        }))
    };
    let steps = [
        calls(&[("repeat", r#"{"text": "中é", "times": 8000}"#)]),
        read_on(),
        read_on(),
        text("Done."),
    ];
    let model = Model::start(Wire::Anthropic, steps);
    model.run(&Project::with(&["fixture"]), &[]).exits(0);
    let pages = model.results();
    assert!(pages.iter().all(|page| page.len() <= 16 * 1024) && pages[0].contains("of 40000"));
    assert_eq!(
        pages.iter().map(|page| page.split("\n[Cut").next().unwrap()).collect::<String>(),
        "中é".repeat(8000)
    );
}

#[test]
fn the_model_is_told_of_examples_outputs_and_rules() {
    let project = Project::with(&["fixture"])
        .policy("fixture", "[tools.add.arguments]\nproperties.a.maximum = 9");
    let model = Model::start(Wire::Chat, [text("Done.")]);
    model.run(&project, &["--tool", "add", "--tool", "echo", "--system", "Be brief."]).exits(0);
    let request = &model.requests()[0];
    assert_eq!(
        request["messages"],
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "the task"}])
    );
    let told: Vec<_> = request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["description"].as_str().unwrap())
        .collect();
    assert_eq!(
        told[..2],
        [
            "Adds two integers.\nReturns JSON: {sum: integer}\nThe arguments must also fit this schema: {\"properties\":{\"a\":{\"maximum\":9}}}",
            "Returns its text.\nExample arguments: {\"text\":\"hello\"}",
        ]
    );
}

#[test]
fn the_token_budget_ends_a_run_and_json_tells_of_it() {
    let project = with_folder();
    let write = || calls(&[("append", r#"{"path": "/data/lines", "line": "x"}"#)]);
    let model = Model::start(Wire::Chat, [write(), write(), text("Never.")]);
    let summary = model
        .run(&project, &["--token-budget", "200", "--json"])
        .exits(1)
        .says("--token-budget")
        .json();
    assert_eq!(
        (&summary["stop"], &summary["rounds"], &summary["usage"]["input_tokens"]),
        (&json!("token_budget"), &json!(2), &json!(200))
    );
    assert_eq!(
        (&summary["calls"][0]["output"], &summary["calls"][1]["error"]["error_code"]),
        (&json!("done"), &json!("cancelled"))
    );
    assert_eq!(project.read("data/lines"), "x\n");

    let summary =
        Model::start(Wire::Chat, [text("Done.")]).run(&project, &["--json"]).exits(0).json();
    assert_eq!(
        (&summary["answer"], &summary["stop"], &summary["error"]),
        (&json!("Done."), &json!("answered"), &Value::Null)
    );
}

#[test]
fn a_call_written_as_text_is_text() {
    let markup = r#"<tool_call>{"name": "crash", "arguments": {}}</tool_call>"#;
    let ran = Model::start(Wire::Chat, [text(markup)]).run(&Project::with(&["fixture"]), &[]);
    assert_eq!(ran.exits(0).says("may lack tool support").says("0 calls").stdout.trim(), markup);
}
