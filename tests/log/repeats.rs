//! A call that may have taken effect is not made again until the user speaks, live or resumed.

use serde_json::json;

use super::writable;
use crate::agent::model::{Model, Wire, calls, text};
use crate::support::Running;

#[test]
fn another_writes_success_frees_only_calls_that_did_nothing() {
    let timed_out = json!({"path": "/out/calls", "line": "paid", "wait": 3_600_000}).to_string();
    let respelt = r#"{"wait": 3.6e6, "line": "paid", "path": "/out/calls"}"#;
    let other_write = json!({"path": "/out/other", "line": "noted"}).to_string();
    let [unknown, plain] = ["outcome_unknown", "not_found"]
        .map(|code| json!({"code": code, "retryable": false}).to_string());
    let first = || {
        calls(&[
            ("append", &other_write),
            ("append", &timed_out),
            ("fail", &unknown),
            ("fail", &plain),
        ])
    };
    let again = || calls(&[("fixture__append", respelt), ("fail", &unknown), ("fail", &plain)]);
    let expected = [
        "done",
        "timeout",
        "outcome_unknown",
        "not_found",
        "repeated_call",
        "repeated_call",
        "not_found",
    ];

    for is_resumed in [false, true] {
        let project = writable("limits.timeout = '3s'");
        let mut script =
            vec![first(), again(), text("Over."), calls(&[("fail", &unknown)]), text("Over.")];
        let mut arguments = vec!["run", "the task", "--log", "run.jsonl"];
        if is_resumed {
            Model::start(Wire::Chat, [script.remove(0)])
                .run(&project, &["--log", "run.jsonl"])
                .exits(1);
            arguments = vec!["run", "--resume", "run.jsonl"];
        }
        let model = Model::start(Wire::Chat, script);
        Running::start(&mut model.command(&project, &arguments)).finish().exits(0);
        assert_eq!(
            (model.outcomes(), &*project.read("out/calls")),
            (expected.map(String::from).to_vec(), "paid\n")
        );

        model.run(&project, &["--resume", "run.jsonl"]).exits(0);
        assert_eq!(model.outcomes().last().unwrap(), "outcome_unknown");
    }
}
