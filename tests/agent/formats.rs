//! Each wire format, streamed and whole.

use serde_json::{Value, json};

use super::model::{Model, Say, Step, Wire, calls, text};
use super::replies::THOUGHT;
use crate::support::{Project, Running, repository, tool};

fn each_format(mut test: impl FnMut(Wire, &[&str])) {
    for wire in Wire::ALL {
        for flags in [&[][..], &["--no-stream"]] {
            println!("{wire:?} {flags:?}");
            test(wire, flags);
        }
    }
}

#[test]
fn a_plain_answer_is_final() {
    let project = Project::with(&["fixture"]);
    each_format(|wire, flags| {
        let model = Model::start(wire, [text("Héllo, 世界")]);
        let ran = model
            .run(&project, flags)
            .exits(0)
            .says("1 round, 0 calls, 110 tokens (100 in, 10 out)");
        assert_eq!(ran.stdout, "Héllo, 世界\n");
        assert_eq!(model.exchanges.lock().unwrap()[0]["stream"], flags.is_empty());
    });
}

fn conversation() -> [Step; 4] {
    let first = [
        ("wait", r#"{"milliseconds": 50}"#),
        ("add", r#"{"a": 2, "b": 3}"#),
        ("echo", r#"{"text": ""}"#),
    ];
    let calls_after_text = vec![
        ("add".into(), r#"{"a": "two", "b": 3}"#.into()),
        ("no such tool!".into(), "{}".into()),
    ];
    [
        calls(&first),
        Step::Say(Say { text: "One moment.".into(), calls: calls_after_text, cut_off: false }),
        calls(&[
            ("picture", r#"{"media_type": "image/png"}"#),
            ("picture", r#"{"media_type": "application/zip"}"#),
        ]),
        text("Done."),
    ]
}

#[test]
fn parallel_calls_errors_and_images_go_back_over_several_rounds() {
    let project = Project::with(&["fixture"]);
    each_format(|wire, flags| {
        let model = Model::start(wire, conversation());
        let ran = model.run(&project, flags).exits(0).says("4 rounds, 7 calls, 440 tokens");
        assert_eq!(ran.stdout, if flags.is_empty() { "One moment.\nDone.\n" } else { "Done.\n" });
        let pictures = ["a picture\n[image/png, 8 bytes]", "a picture\n[application/zip, 8 bytes]"];
        assert_eq!(
            model.outcomes(),
            [
                "50",
                r#"{"sum":5}"#,
                "(no output)",
                "invalid_arguments",
                "unknown_tool",
                pictures[0],
                pictures[1]
            ]
        );
        let requests = model.requests();
        assert!(requests.iter().all(|request| request["tools"] == requests[0]["tools"]));
        if wire == Wire::Anthropic {
            assert_eq!(requests[3].to_string().matches(THOUGHT).count(), 3);
        }
        assert_eq!(requests[3].to_string().matches("iVBORw0KGgo=").count(), 1);
    });
}

#[test]
fn arguments_that_were_cut_off_are_not_run_and_do_not_spoil_the_history() {
    let project = Project::with(&["fixture"]);
    each_format(|wire, flags| {
        let cut = vec![
            ("echo".into(), r#"{"text": "whole"}"#.into()),
            ("echo".into(), r#"{"text": "ha"#.into()),
        ];
        let model = Model::start(
            wire,
            [Step::Say(Say { calls: cut, cut_off: true, ..Say::default() }), text("Done.")],
        );
        model.run(&project, flags).exits(0);
        assert_eq!(model.outcomes(), ["whole", "malformed_arguments"]);

        let model = Model::start(
            wire,
            [Step::Say(Say { text: "Half an ans".into(), cut_off: true, ..Say::default() })],
        );
        assert_eq!(model.run(&project, flags).exits(1).says("cut off").stdout, "Half an ans\n");
    });
}

fn tool_choice(request: &Value) -> Value {
    request.get("tool_choice").unwrap_or(&request["toolConfig"]["functionCallingConfig"]).clone()
}

#[test]
fn a_forced_choice_holds_for_one_round_and_the_last_round_has_tools_off() {
    let project = Project::with(&["fixture"]);
    let spellings = [
        json!([{"type": "function", "function": {"name": "echo"}}, "required", null, "none"]),
        json!([{"type": "function", "name": "echo"}, "required", null, "none"]),
        json!([{"type": "tool", "name": "echo"}, {"type": "any"}, null, {"type": "none"}]),
        json!([{"mode": "ANY", "allowedFunctionNames": ["echo"]}, {"mode": "ANY"}, {"mode": "AUTO"}, {"mode": "NONE"}]),
    ];
    for (wire, spelling) in Wire::ALL.into_iter().zip(spellings) {
        for (first, choice) in ["fixture__echo", "required"].into_iter().enumerate() {
            let again = || calls(&[("echo", r#"{"text": "again"}"#)]);
            let model = Model::start(wire, [again(), again(), text("What I know.")]);
            let ran = model
                .run(&project, &["--tool-choice", choice, "--max-rounds", "2"])
                .exits(1)
                .says("--max-rounds");
            assert_eq!(ran.stdout, "What I know.\n");
            let sent: Vec<_> = model.requests().iter().map(tool_choice).collect();
            assert_eq!(sent, [first, 2, 3].map(|position| spelling[position].clone()));
        }
    }
}

#[test]
fn requests_and_the_test_servers_replies_fit_the_official_sdks_types() {
    let project = Project::with(&["fixture"]);
    let mut exchanges = Vec::new();
    each_format(|wire, flags| {
        for choice in ["echo", "required"] {
            let model = Model::start(wire, conversation());
            let mut command = model.command(
                &project,
                &["run", "go", "--system", "Be brief.", "--max-rounds=3", "--tool-choice", choice],
            );
            if wire == Wire::Chat {
                command
                    .env("TOOLCELL_PROVIDER", "openai-chat")
                    .env("TOOLCELL_API_KEY", super::model::KEY);
            }
            assert_eq!(
                Running::start(command.args(flags)).finish().exits(1).stdout.lines().last(),
                Some("Done.")
            );
            exchanges.append(&mut model.exchanges.lock().unwrap());
        }
    });
    project.write("exchanges.json", json!(exchanges).to_string());
    let mut check = tool("python");
    check.arg(repository("tests/python/check_wire_types.py")).arg(project.path("exchanges.json"));
    assert_eq!(Running::start(&mut check).finish().exits(0).stdout, "64 exchanges fit\n");
}
