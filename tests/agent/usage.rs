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
