//! A question in the middle of a script.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use toolcell::{Approval, ApprovalRequest, Approver, async_trait};

use super::{append, printed, script, scripting, scripting_under};
use crate::agent::model::{Model, Wire, calls, text};
use crate::mcp::client::{CURRENT, OLDER, Stdio, answering, call, is_question, outcome};
use crate::support::{Project, Running, mentions};

/// It writes a line, and then needs approval twice.
fn asks_twice() -> Value {
    let attempts = "for target in 'ab':\n  try: print(tools.destroy(target=target))\n  except ToolError as e: print(e.error_code)";
    script(&(append("once", 0) + attempts))
}

fn asking(project: &Project, revision: &str, flags: &[&str]) -> Stdio {
    let can_ask = json!({"elicitation": {"form": {}}});
    Stdio::connect(project.command(&["serve"]).args(flags), revision, can_ask)
}

#[test]
fn on_a_terminal_the_question_shows_the_chain_and_always_is_for_that_chain() {
    let project = scripting_under("tools.run_python.approval = true");
    let (twice, direct) = (asks_twice().to_string(), r#"{"target": "c"}"#);
    let turns = [calls(&[("run_python", &twice)]), calls(&[("destroy", direct)]), text("Over.")];
    let model = Model::start(Wire::Chat, turns);
    let mut run = Running::on_terminal(model.command(&project, &["run", "the task"]));
    run.until("Run run_python? [y]es, [n]o, or [a]lways in this run: ");
    let screen = run
        .send("a\n")
        .until("Run destroy? [y]es, [n]o, or [a]lways through this chain, in this run: ");
    mentions(&screen, "\r\n  ← append ok");
    mentions(&screen, "Called through: run_python → destroy\r\n");
    let screen = run.send("a\n").until("Run destroy? [y]es, [n]o, or [a]lways in this run: ");
    mentions(&screen, r#""target": "c""#);
    run.send("n\n").until("Over.");
    assert_eq!(model.outcomes(), ["destroyed a\ndestroyed b\n", "approval_denied"]);
    assert_eq!(project.read("out/calls"), "once\n");
}

#[test]
fn approving_the_script_in_advance_does_not_approve_its_calls() {
    let project = scripting();
    let twice = asks_twice().to_string();
    let run = |approved| project.run(&["call", "run_python", &twice, "--approve", approved]).stdout;
    assert_eq!(run("python__*"), "approval_denied\napproval_denied\n");
    assert_eq!(run("fixture__d*"), "destroyed a\ndestroyed b\n");
}

#[test]
fn an_older_mcp_client_is_asked_while_the_script_waits() {
    let project = scripting();
    let mut client = asking(&project, OLDER, &[]);
    let id = client.begin("tools/call", call("run_python", asks_twice()));
    for action in ["decline", "accept"] {
        let question = client.next(|message| message["method"] == "elicitation/create");
        mentions(
            question["params"]["message"].as_str().unwrap(),
            "Called through: run_python → destroy",
        );
        client.send(json!({"id": question["id"], "result": {"action": action, "content": {}}}));
    }
    assert_eq!(outcome(&client.reply(id)), "approval_denied\ndestroyed b\n");
}

#[test]
fn a_current_mcp_client_calls_again_and_the_script_runs_once() {
    let project = scripting();
    let mut client = asking(&project, CURRENT, &["--max-concurrent", "1"]);
    let params = || call("run_python", asks_twice());
    let first = client.request("tools/call", params());
    mentions(&first.to_string(), "Called through: run_python → destroy");
    // The script that waits keeps no other out of the one slot.
    assert_eq!(client.call("run_python", script("print(tools.echo(text='free'))")), "free\n");

    let second = client.request("tools/call", answering(&first, params(), "accept"));
    assert!(is_question(&second), "{second}");
    let used_twice = client.request("tools/call", answering(&first, params(), "accept"));
    mentions(&used_twice.to_string(), "is not run again");
    let last = client.request("tools/call", answering(&second, params(), "decline"));
    assert_eq!(outcome(&last), "destroyed a\napproval_denied\n");
    assert_eq!(project.read("out/calls"), "once\n");
}

#[test]
fn a_late_answer_to_a_question_that_the_script_withdrew_gets_its_result() {
    let project = scripting();
    let mut client = asking(&project, CURRENT, &[]);
    let code = format!(
        "asks = asyncio.create_task(tools.destroy(target='a'))\nawait tools.wait_for(path='/out/go')\n\
         asks.cancel()\nawait asyncio.wait([asks])\n{}print('went on')",
        append("once", 0)
    );
    let params = || call("run_python", script(&code));
    let question = client.request("tools/call", params());
    project.write("out/go", "");
    crate::support::eventually("the script", || project.read("out/calls") == "once\n");
    let reply = client.request("tools/call", answering(&question, params(), "accept"));
    assert_eq!((outcome(&reply), project.read("out/calls")), ("went on\n".into(), "once\n".into()));
}

/// Notes each chain, and fails if it is asked twice at once.
#[derive(Clone, Default)]
struct Slow(Arc<Mutex<Vec<Vec<String>>>>, Arc<tokio::sync::Mutex<()>>);

#[async_trait]
impl Approver for Slow {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        let _busy = self.1.try_lock().expect("one question at a time");
        self.0.lock().unwrap().push(request.chain.clone());
        tokio::time::sleep(Duration::from_secs(2)).await;
        Approval::Yes
    }
}

#[tokio::test]
async fn time_spent_on_approval_counts_for_no_call_in_the_chain() {
    let policy = "calls.tools = ['*']\nlimits.timeout = '3s'";
    let project =
        scripting().policy("python", policy).plugin("probe", "probe").policy("probe", policy);
    let (session, person) = (project.toolbox().await.session(), Slow::default());
    printed(&session, "").await;
    let code = r#"print(tools.relay(names=['destroy'] * 2, arguments='{"target": "it"}'))"#;
    let options = toolcell::CallOptions::default().approver(person.clone());
    let report = session.call_with("run_python", script(code), options).await;
    assert_eq!(report.result.unwrap().text(), "['destroyed it', 'destroyed it']\n");
    assert_eq!(*person.0.lock().unwrap(), [["run_python", "relay"]; 2]);
}

#[test]
fn a_script_does_not_bring_back_a_question_that_was_answered_with_no() {
    let project = scripting();
    let direct = || calls(&[("destroy", r#"{"target": "a"}"#)]);
    let scripted = |code| calls(&[("run_python", &script(code).to_string())]);
    let turns = [
        direct(),
        scripted("print(1)"),
        scripted("tools.destroy(target='a')"),
        direct(),
        text("Over."),
    ];
    let model = Model::start(Wire::Chat, turns);
    let mut run = Running::on_terminal(model.command(&project, &["run", "the task"]));
    run.until("in this run: ");
    let screen = run.send("n\n").until("nobody is asked again");
    assert!(!(screen + &run.until("Over.")).contains("Approval needed"));
    assert_eq!(model.outcomes(), ["approval_denied", "1\n", "approval_denied", "repeated_call"]);
}

#[test]
fn a_no_is_remembered_though_the_call_had_failed_before() {
    let project = scripting().policy("fixture", "tools.fail.approval = true");
    let twice = "for n in range(2):\n  try: tools.fail(code='gone', retryable=False)\n  except ToolError as e: print(e.error_code)";
    let turns = [
        calls(&[("fail", r#"{"code": "gone", "retryable": false}"#)]),
        calls(&[("run_python", &script(twice).to_string())]),
        text("Over."),
    ];
    let model = Model::start(Wire::Chat, turns);
    let mut run = Running::on_terminal(model.command(&project, &["run", "the task"]));
    run.until("in this run: ");
    run.send("y\n").until("through this chain, in this run: ");
    run.send("n\n").until("Over.");
    assert_eq!(model.outcomes(), ["gone", "approval_denied\napproval_denied\n"]);
}
