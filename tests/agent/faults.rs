//! Servers that fail, stall or refuse.

use axum::body::Body;
use futures_util::stream;
use serde_json::{Value, json};

use super::model::{KEY, Model, Say, Wire, calls, raw, status, text};
use super::replies;
use crate::support::{Project, Running};

fn with_folder() -> Project {
    let project = Project::with(&["fixture"])
        .policy("fixture", "[[dirs]]\npath = '../data'\nmount = '/data'\nwrite = true");
    project.write("data/lines", "");
    project
}

const WRITE: (&str, &str) = ("append", r#"{"path": "/data/lines", "line": "x"}"#);

#[test]
fn a_fault_that_may_pass_is_retried_and_no_tool_runs_twice() {
    let project = with_folder();
    let faults = [408, 409, 429, 500, 529].map(|code| status(code, json!({"message": "busy"})));
    let model = Model::start(
        Wire::Chat,
        [calls(&[WRITE])].into_iter().chain(faults).chain([text("Done.")]),
    );
    model
        .run(&project, &["--max-retries", "5"])
        .exits(0)
        .says("answered 529: busy; asking again in 0.0 s");
    assert_eq!(project.read("data/lines"), "x\n");
}

#[test]
fn retries_are_bounded() {
    let model = Model::start(Wire::Chat, (0..9).map(|_| status(503, json!("down for the day"))));
    let summary = model
        .run(&with_folder(), &["--json"])
        .exits(1)
        .says("error: the model server at")
        .says("down for the day")
        .json();
    assert_eq!((model.requests().len(), &summary["stop"]), (5, &json!("model_error")));
}

#[test]
fn a_lasting_fault_is_shown_with_its_own_message_and_without_the_key() {
    let project = with_folder();
    let cases = [
        (
            401,
            json!({"message": format!("Incorrect API key: {KEY}")}),
            "Incorrect API key: ***\nhint: check the key in `DEEPSEEK_API_KEY`",
        ),
        (
            429,
            json!({"message": "You exceeded your quota", "code": "insufficient_quota"}),
            "You exceeded your quota",
        ),
        (402, json!({"message": "Insufficient Balance"}), "Insufficient Balance"),
        (400, json!({"message": "bad\u{1b}[2J"}), "bad\\u{1b}[2J"),
        (200, json!({"message": "too long", "type": "invalid_request_error"}), "too long"),
    ];
    for (code, error, shown) in cases {
        let model = Model::start(Wire::Chat, [status(code, error), text("Never.")]);
        let ran = model.run(&project, &["--json"]).exits(1).says(shown);
        assert!(!(ran.stderr + &ran.stdout).contains(KEY));
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_stream_that_breaks_off_or_reports_an_error_runs_nothing() {
    for wire in Wire::ALL {
        let project = with_folder();
        let say = Say { calls: vec![(WRITE.0.into(), WRITE.1.into()); 2], ..Say::default() };
        let events = replies::events(wire, &say, 1, true);
        let ending = if matches!(wire, Wire::Chat | Wire::Anthropic) { 2 } else { 1 };
        let partial: String = events[..events.len() - ending]
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect();
        let error = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
        let model = Model::start(
            wire,
            [raw(partial.clone()), raw(format!("{partial}data: {error}\n\n")), text("Done.")],
        );
        model
            .run(&project, &[])
            .exits(0)
            .says("closed its reply before the end")
            .says("Overloaded");
        assert_eq!((project.read("data/lines"), model.results().len()), (String::new(), 0));
    }
}

#[test]
fn an_empty_reply_is_never_a_success() {
    let empty = |reason| {
        raw(json!({"choices": [{"message": {"content": ""}, "finish_reason": reason}]}).to_string())
    };
    let model = Model::start(Wire::Chat, [empty("stop"), empty("puzzling"), text("Never.")]);
    model.run(&with_folder(), &[]).exits(1).says("sent an empty reply, ending with `puzzling`");

    // With no reason at all, it is the server that has failed.
    let model = Model::start(Wire::Chat, [raw("data: [DONE]\n\n"), text("Done.")]);
    model.run(&with_folder(), &[]).exits(0).says("sent an empty reply; asking again");
    assert_eq!(model.requests()[0], model.requests()[1]);
}

#[test]
fn silence_and_endless_keep_alives_run_into_deadlines() {
    let project = with_folder();
    let silent = raw(Body::from_stream(stream::pending::<std::io::Result<String>>()));
    Model::start(Wire::Chat, [silent])
        .run(&project, &["--model-idle-timeout=100ms", "--max-retries=0"])
        .exits(1)
        .says("did not send anything within 100ms");
    let dripping = stream::unfold((), |()| async {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        Some((std::io::Result::Ok(": keep-alive\n\n"), ()))
    });
    Model::start(Wire::Chat, [raw(Body::from_stream(dripping))])
        .run(&project, &["--model-timeout=200ms", "--max-retries=0"])
        .exits(1)
        .says("did not finish within 200ms");
}

#[test]
fn an_endless_reply_is_refused() {
    let line = axum::body::Bytes::from(vec![b'x'; 1 << 20]);
    let endless = stream::iter(
        [Ok("{".into())]
            .into_iter()
            .chain(std::iter::repeat_with(move || std::io::Result::Ok(line.clone()))),
    );
    Model::start(Wire::Chat, [raw(Body::from_stream(endless))])
        .run(&with_folder(), &[])
        .exits(1)
        .says("over the limit of 64 MiB");
}

#[test]
fn a_model_that_refuses_images_gets_notes() {
    let picture = || calls(&[("picture", r#"{"media_type": "image/png"}"#)]);
    let model = Model::start(
        Wire::Chat,
        [picture(), status(400, json!("text only")), picture(), text("Done.")],
    );
    let project = with_folder();
    let mut command = model.command(&project, &["run", "go", "--provider", "openai-chat"]);
    Running::start(command.env("TOOLCELL_API_KEY", KEY))
        .finish()
        .exits(0)
        .says("images are sent as notes");
    let has_image =
        |request: &Value| request.to_string().contains("data:image/png;base64,iVBORw0KGgo=");
    assert_eq!(
        model.requests().iter().map(has_image).collect::<Vec<_>>(),
        [false, true, false, false]
    );
}

#[test]
fn calls_without_ids_of_their_own_are_given_some() {
    let call =
        |id| json!({"id": id, "function": {"name": "echo", "arguments": {"text": "an object"}}});
    let reply = json!({"choices": [{"message": {"tool_calls": [call(""), call("same"), call("same")]}, "finish_reason": "stop"}]});
    let model = Model::start(Wire::Chat, [raw(reply.to_string()), text("Done.")]);
    model.run(&with_folder(), &[]).exits(0).says("about ");
    assert_eq!(model.outcomes(), ["an object"; 3]);
}
