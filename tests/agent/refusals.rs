//! Requests that are changed and sent once more, and replies that are no answer.

use serde_json::{Value, json};

use super::model::{Model, Say, Step, Wire, calls, raw, status, text};
use super::replies;
use crate::support::{Project, Running};

const ECHO: (&str, &str) = ("echo", r#"{"text": "hello"}"#);

fn refusal(message: &str) -> Step {
    status(400, json!({"message": message}))
}

fn sent(model: &Model, field: &str) -> Value {
    model.requests().iter().map(|request| request[field].clone()).collect()
}

/// A whole reply, ended for this reason.
fn ended(wire: Wire, say: &Say, reason: &str) -> Step {
    let mut reply = replies::events(wire, say, 1, false).remove(0);
    match wire {
        Wire::Chat => reply["choices"][0]["finish_reason"] = reason.into(),
        Wire::Anthropic => reply["stop_reason"] = reason.into(),
        Wire::Gemini => reply["candidates"][0]["finishReason"] = reason.into(),
        Wire::Responses => {
            reply["status"] = "incomplete".into();
            reply["incomplete_details"] = json!({"reason": reason});
        }
    }
    raw(reply.to_string())
}

#[test]
fn a_forced_choice_that_is_refused_is_left_to_the_model() {
    let project = Project::with(&["fixture"]);
    let cases = [
        (Wire::Chat, "Thinking mode does not support this tool_choice", json!("required")),
        (
            Wire::Anthropic,
            "Thinking may not be enabled when tool_choice forces tool use.",
            json!({"type": "any"}),
        ),
    ];
    for (wire, message, forced) in cases {
        let model = Model::start(wire, [refusal(message), calls(&[ECHO]), text("Done.")]);
        model
            .run(&project, &["--tool-choice=required"])
            .exits(0)
            .says("warning: the model chooses its own");
        assert_eq!(sent(&model, "tool_choice"), json!([forced, null, null]));

        let model = Model::start(wire, [refusal(message), refusal(message), text("Never.")]);
        model.run(&project, &["--tool-choice=required"]).exits(1);
        assert_eq!(model.requests().len(), 2);
    }
}

#[test]
fn claude_has_room_to_think_unless_its_server_refuses_that() {
    let project = Project::with(&["fixture"]);
    let too_many = || {
        refusal("max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens")
    };
    let cases = [
        (&[][..], 0, json!([32000, 8192, 8192])),
        (&["--no-stream"], 0, json!([16000, 8192, 8192])),
        (&["--param=max_tokens=99000"], 1, json!([99000])),
    ];
    for (flags, code, limits) in cases {
        let model = Model::start(Wire::Anthropic, [too_many(), calls(&[ECHO]), text("Done.")]);
        model.run(&project, flags).exits(code).says("maximum allowed");
        assert_eq!(sent(&model, "max_tokens"), limits);
    }
}

#[test]
fn the_prompt_cache_is_asked_for_where_it_must_be() {
    let project = Project::with(&["fixture"]);
    let on = json!({"type": "ephemeral"});
    let script =
        [refusal("cache_control: Extra inputs are not permitted"), calls(&[ECHO]), text("Done.")];
    let model = Model::start(Wire::Anthropic, script);
    model.run(&project, &[]).exits(0).says("the prompt cache is not asked for");
    assert_eq!(sent(&model, "cache_control"), json!([on, null, null]));

    let model = Model::start(Wire::Anthropic, [refusal("cache_control: no"), text("Never.")]);
    model.run(&project, &[&format!("--param=cache_control={on}")]).exits(1);

    let model = Model::start(Wire::Chat, [text("One."), text("Two."), text("Three.")]);
    for flags in [
        &["--model=anthropic/any"][..],
        &["--model=other/any"],
        &["--model=anthropic/any", "--param=cache_control=null"],
    ] {
        let mut command = model.command(&project, &["run", "go", "--provider=openrouter"]);
        Running::start(command.args(flags).env("OPENROUTER_API_KEY", super::model::KEY))
            .finish()
            .exits(0);
    }
    assert_eq!(sent(&model, "cache_control"), json!([on, null, null]));
}

#[test]
fn reasoning_that_is_refused_is_left_out_once_in_each_format() {
    let project = Project::with(&["fixture"]);
    let errors = [
        json!({"message": "Provider returned error", "metadata": {"raw": "Invalid `signature` in `thinking` block"}}),
        json!({"message": "It could not be verified.", "code": "invalid_encrypted_content"}),
        json!({"message": "`thinking` or `redacted_thinking` blocks cannot be modified"}),
        json!({"message": "Corrupted thought signature."}),
    ];
    for (wire, error) in Wire::ALL.into_iter().zip(errors) {
        let picture = calls(&[("picture", r#"{"media_type": "image/png"}"#)]);
        let script = [picture, status(400, error.clone()), status(400, error), text("Never.")];
        let model = Model::start(wire, script);
        model
            .run(&project, &[])
            .exits(1)
            .says("warning: the model's earlier reasoning is left out");
        let requests: Vec<_> = model.requests().iter().map(Value::to_string).collect();
        let reasons = |request: &String| {
            request.contains(replies::THOUGHT) || request.contains(replies::SIGNATURE)
        };
        assert_eq!(requests.iter().map(reasons).collect::<Vec<_>>(), [false, true, false]);
        assert!(requests[2].contains("iVBORw0KGgo="));
    }
}

#[test]
fn an_empty_turn_is_not_asked_for_again_unchanged_and_is_counted() {
    let project = Project::with(&["fixture"]);
    for wire in Wire::ALL {
        let model = Model::start(wire, [calls(&[ECHO]), text(""), text("Done."), text("More.")]);
        model.run(&project, &[]).exits(0).says("is told to go on").says("330 tokens");
        model.run(&project, &["--resume=last"]).exits(0);
        let nudges = |request: &Value| request.to_string().matches("Go on with").count();
        assert_eq!(model.requests().iter().map(nudges).collect::<Vec<_>>(), [0, 0, 1, 1]);
    }
    let model = Model::start(Wire::Anthropic, [calls(&[ECHO]), text(""), text("Never.")]);
    model.run(&project, &["--token-budget=200"]).exits(1).says("`--token-budget`");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn an_unfinished_answer_is_never_answered() {
    let project = Project::with(&["fixture"]);
    let half = Say { text: "Half".into(), ..Say::default() };
    for (wire, reason, stop) in [
        (Wire::Gemini, "CONTINUATION", "token_limit"),
        (Wire::Gemini, "ESCALATION", "refused"),
        (Wire::Gemini, "OTHER", "unfinished"),
        (Wire::Responses, "reasoning_deadline_exceeded", "unfinished"),
        (Wire::Responses, "max_messages", "unfinished"),
        (Wire::Anthropic, "pause_turn", "unfinished"),
        (Wire::Chat, "puzzling", "unfinished"),
    ] {
        let model = Model::start(wire, [ended(wire, &half, reason)]);
        let summary = model.run(&project, &["--json"]).exits(1).json();
        assert_eq!(
            (&summary["stop"], &summary["answer"]),
            (&json!(stop), &json!("Half")),
            "{reason}"
        );
        let mut resume = model.command(&project, &["run", "--resume=last", "--json"]);
        assert_eq!(Running::start(&mut resume).finish().exits(1).json()["stop"], stop);
    }
}

#[test]
fn no_call_runs_after_its_schema_could_not_be_enforced() {
    let say = Say { calls: vec![(ECHO.0.into(), ECHO.1.into())], ..Say::default() };
    let script = [ended(Wire::Anthropic, &say, "schema_enforcement_failed"), text("Done.")];
    let model = Model::start(Wire::Anthropic, script);
    model.run(&Project::with(&["fixture"]), &[]).exits(0).says("1 round, 0 calls, 220 tokens");
}
