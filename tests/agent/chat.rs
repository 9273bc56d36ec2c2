//! `toolcell chat`.

use rustix::process::Signal;

use super::model::{Model, Wire, calls, text};
use crate::support::{Project, Running, guest};

#[test]
fn a_cancelled_turn_leaves_a_history_that_every_provider_takes() {
    let project = Project::with(&["fixture"]);
    for wire in Wire::ALL {
        let turn =
            calls(&[("echo", r#"{"text": "quick"}"#), ("wait", r#"{"milliseconds": 600000}"#)]);
        let model = Model::start(wire, [turn, text("Still here.")]);
        let mut chat = Running::on_terminal(model.command(&project, &["chat"]));
        chat.until("> ");
        chat.send("first\r").until("← echo ok");
        chat.signal(Signal::INT);
        chat.until("error: cancelled");
        chat.until("> ");
        chat.send("second\r").until("Still here.");
        chat.until("> ");
        chat.send("\u{4}");
        chat.finish().exits(0).says("2 rounds, 2 calls");
        assert_eq!(model.outcomes(), ["quick", "cancelled"]);
    }
}

#[test]
fn it_has_history_approvals_and_commands_and_shows_escapes_as_text() {
    let project = Project::with(&["fixture"]);
    let destroy = || calls(&[("destroy", r#"{"target": "it"}"#)]);
    let add = calls(&[("calculate", r#"{"expression": "6 * 7"}"#)]);
    let model = Model::start(
        Wire::Anthropic,
        [destroy(), text("No\u{1b}[2J."), destroy(), add, text("Yes.")],
    );
    let mut chat = Running::on_terminal(model.command(&project, &["chat"]));
    chat.until("> ");
    chat.send("/tools\r").until("destructive, asks");
    chat.until("> ");
    chat.send("do it\r").until("[a]lways in this run: ");
    chat.send("n\n").until("No\\u{1b}[2J.");
    std::fs::copy(guest("calculate"), project.path("plugins/calculate.wasm")).unwrap();
    chat.until("> ");
    chat.send("/reload\r").until("reloaded");
    chat.until("> ");
    chat.send("\u{1b}[A\u{1b}[A\r").until("[a]lways in this run: ");
    chat.send("y\n").until("Yes.");
    chat.until("> ");
    chat.send("/quit\r");
    chat.finish().exits(0);
    assert_eq!(model.outcomes(), ["approval_denied", "destroyed it", "42"]);
    let last = model.requests().pop().unwrap();
    assert_eq!(last["messages"][4]["content"], "do it");
    assert_eq!(
        last["messages"][1]["content"][0]["type"], "tool_use",
        "thinking that was signed for other tools went back"
    );
}

#[test]
fn it_reads_a_script_from_a_pipe() {
    let (project, model) =
        (Project::with(&["fixture"]), Model::start(Wire::Gemini, [text("One."), text("Two.")]));
    let mut chat = Running::start(&mut model.command(&project, &["chat"]));
    chat.send("first\r\n\nsecond");
    assert_eq!(chat.finish().exits(0).stdout, "One.\nTwo.\n");
}
