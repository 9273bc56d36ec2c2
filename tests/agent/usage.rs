//! What a run is said to have cost.

use serde_json::json;

use super::model::{Model, Say, Wire, raw, status, text};
use super::replies;
use crate::support::{Project, mentions};

#[test]
fn cached_tokens_are_told_from_new_ones() {
    let (project, model) =
        (Project::with(&["fixture"]), Model::start(Wire::Anthropic, [text("Hi.")]));
    let ran = model.run(&project, &["--json"]).exits(0);
    assert_eq!(
        ran.says("110 tokens (100 in, 10 out); 40 of the input cached, 60 new").json()["usage"],
        json!({"input_tokens": 100, "cached_tokens": 40, "cache_write_tokens": 0, "output_tokens": 10, "estimated": false})
    );
    mentions(
        &project.run(&["log", "last"]).stdout,
        "100 tokens in, 10 out; 40 of the input cached, 60 new",
    );

    let usage = json!({"prompt_tokens": 90, "completion_tokens": 1, "prompt_cache_hit_tokens": 64});
    let reply = json!({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage});
    Model::start(Wire::Chat, [raw(reply.to_string())])
        .run(&project, &[])
        .says("64 of the input cached, 26 new");
}

#[test]
fn a_reply_that_breaks_off_is_counted_and_a_refusal_is_not() {
    let project = Project::with(&["fixture"]);
    for (wire, is_estimated) in [(Wire::Anthropic, false), (Wire::Chat, true)] {
        let opening = &replies::events(wire, &Say::default(), 1, true)[0];
        let broken = || raw(format!("data: {opening}\n\n"));
        let model = Model::start(wire, [broken(), status(503, json!("busy")), broken()]);
        let summary =
            model.run(&project, &["--json", "--max-retries=2"]).exits(1).says("0 rounds").json();
        let each =
            if is_estimated { model.server.received()[0].body.len().div_ceil(4) } else { 100 };
        assert_eq!(summary["usage"]["input_tokens"], 2 * each);
        assert_eq!(summary["usage"]["estimated"], is_estimated);
        let timeline = project.run(&["log", "last"]).stdout;
        assert_eq!(timeline.matches(&format!("{each} tokens in")).count(), 2);
    }
}

#[test]
fn an_error_inside_a_reply_costs_what_the_server_says_or_what_was_written() {
    let project = Project::with(&["fixture"]);
    let stream = |events: &[&serde_json::Value]| {
        raw(events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
    };
    let created = json!({"type": "response.created", "response": {"status": "in_progress"}});
    let error = json!({"code": "invalid_prompt", "message": "No."});
    let refused = json!({"type": "error", "error": error});
    let usage = json!({"input_tokens": 5000, "output_tokens": 3000});
    let failed = json!({"type": "response.failed", "response": {"error": error, "usage": usage}});
    let words = json!({"type": "response.output_text.delta", "delta": "word".repeat(700)});
    for (reply, is_billed, output) in [
        (stream(&[&created, &refused]), false, 0),
        (stream(&[&created, &failed]), true, 3000),
        (stream(&[&created, &words, &refused]), true, 700),
        (raw(r#"{"output": ["#), true, 0),
    ] {
        let model = Model::start(Wire::Responses, [reply]);
        let usage = &model.run(&project, &["--json", "--max-retries=0"]).exits(1).json()["usage"];
        assert_eq!(
            (usage["input_tokens"] != 0, &usage["output_tokens"]),
            (is_billed, &json!(output))
        );
    }
}
