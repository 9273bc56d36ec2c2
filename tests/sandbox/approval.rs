//! Approval, through the library's trait and at a terminal.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use toolcell::{Approval, ApprovalRequest, Approver, CallOptions, async_trait};

use super::{fails, mentions};
use crate::agent::model::{Model, Wire, calls, text};
use crate::support::{Project, Running};

const TARGET: &str = r#"{"target": "old"}"#;
const QUESTION: &str = "Run destroy? [y]es, [n]o, or [a]lways in this run: ";

/// Takes its time over one answer, and fails if it is asked twice at once.
#[derive(Clone)]
struct Person {
    answer: Approval,
    delay: Duration,
    asked: Arc<Mutex<Vec<ApprovalRequest>>>,
    busy: Arc<tokio::sync::Mutex<()>>,
}

impl Person {
    fn saying(answer: Approval) -> Self {
        Self {
            answer,
            delay: Duration::from_millis(5),
            asked: Arc::default(),
            busy: Arc::default(),
        }
    }

    fn asked(&self) -> Vec<ApprovalRequest> {
        self.asked.lock().unwrap().clone()
    }
}

#[async_trait]
impl Approver for Person {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        let _busy = self.busy.try_lock().expect("one question at a time");
        self.asked.lock().unwrap().push(request.clone());
        tokio::time::sleep(self.delay).await;
        self.answer
    }
}

fn fixture(policy: &str) -> Project {
    Project::with(&["fixture"]).policy("fixture", policy)
}

#[tokio::test]
async fn parallel_calls_are_asked_about_one_at_a_time() {
    let project = fixture("env.UNITS = 'metric'");
    for (answer, questions) in [(Approval::Yes, 4), (Approval::No, 4), (Approval::YesForRun, 1)] {
        let person = Person::saying(answer);
        let toolbox = project.builder().approver(person.clone()).build().await.unwrap();
        let calls = (0..4).map(|_| toolbox.call_with("destroy", TARGET, CallOptions::default()));
        for report in join_all(calls).await {
            assert_eq!(
                (report.started, report.result.is_ok()),
                (answer.is_granted(), answer.is_granted())
            );
        }
        let asked = person.asked();
        assert_eq!(asked.len(), questions);
        assert_eq!((&*asked[0].plugin, &*asked[0].tool), ("fixture", "destroy"));
        assert_eq!(asked[0].arguments, json!({"target": "old"}));
        assert_eq!(asked[0].grants, ["see the setting UNITS"]);
    }
}

#[tokio::test]
async fn always_holds_for_one_tool_digest_policy_and_caller() {
    let project = fixture("tools.'*'.approval = true");
    let person = Person::saying(Approval::YesForRun);
    let toolbox = project.builder().approver(person.clone()).build().await.unwrap();
    let questions_after = async |tool, arguments: &str, caller: &str| {
        toolbox.reload().await;
        let options = CallOptions::default().caller(caller);
        toolbox.call_with(tool, arguments, options).await.result.unwrap();
        person.asked().len()
    };
    assert_eq!(questions_after("echo", r#"{"text": "a"}"#, "one").await, 1);
    assert_eq!(questions_after("echo", r#"{"text": "b"}"#, "one").await, 1);
    assert_eq!(questions_after("echo", r#"{"text": "a"}"#, "two").await, 2);
    assert_eq!(questions_after("destroy", TARGET, "one").await, 3);
    project.write("policies/fixture.toml", "tools.'*'.approval = true\n[state]");
    assert_eq!(questions_after("echo", r#"{"text": "a"}"#, "one").await, 4);
    std::fs::copy(crate::support::guest("hostile"), project.path("plugins/fixture.wasm")).unwrap();
    assert_eq!(questions_after("echo", r#"{"text": "a"}"#, "one").await, 5);
}

#[tokio::test]
async fn a_policy_that_changes_during_the_question_is_asked_about_again() {
    let project = fixture("");
    let person = Person::saying(Approval::Yes);
    let toolbox = project.builder().approver(person.clone()).build().await.unwrap();
    let mut call = Box::pin(toolbox.call("destroy", TARGET));
    assert!(futures_util::poll!(&mut call).is_pending());
    project.write("policies/fixture.toml", "[state]");
    toolbox.reload().await;
    call.await.unwrap();
    let grants: Vec<_> = person.asked().iter().map(|request| request.grants.len()).collect();
    assert_eq!(grants, [0, 1]);
}

#[tokio::test]
async fn the_wait_for_an_answer_is_not_part_of_the_timeout() {
    let project = fixture("limits.timeout = '500ms'\ntools.wait.approval = true");
    let person = Person { delay: Duration::from_millis(600), ..Person::saying(Approval::Yes) };
    let toolbox = project.builder().approver(person).build().await.unwrap();
    toolbox.call("wait", json!({"milliseconds": 5})).await.unwrap();
}

#[tokio::test]
async fn the_policy_has_the_last_word_on_which_tools_need_approval() {
    let project = fixture("tools.destroy.approval = false\ntools.echo.approval = true");
    let toolbox = project.toolbox().await;
    toolbox.call("destroy", TARGET).await.unwrap();
    assert!(!fails(&toolbox, "echo", json!({"text": ""}), "approval_denied").await.retryable);
}

#[test]
fn a_person_at_a_terminal_answers() {
    let project = fixture("[state]");
    let answers = [("y\n", 0), ("ALWAYS\n", 0), ("n\n", 1), ("\n", 1), ("\u{4}", 1)];
    for (answer, status) in answers {
        let mut terminal = Running::on_terminal(project.command(&["call", "destroy", TARGET]));
        let prompt = terminal.until(QUESTION);
        for part in
            ["from the plugin fixture", r#""target": "old""#, "keep 16 MiB of private state"]
        {
            mentions(&prompt, part);
        }
        terminal.send("perhaps\n").until(QUESTION);
        terminal.send(answer).until(["destroyed old", "approval_denied"][status]);
        terminal.finish().exits(status as i32);
    }
}

#[test]
fn a_models_parallel_calls_get_one_question_each_until_always() {
    let project = fixture("");
    let model = Model::start(Wire::Chat, [calls(&[("destroy", TARGET); 4]), text("Finished.")]);
    let mut terminal = Running::on_terminal(model.command(&project, &["run", "tidy up"]));
    // A second line typed ahead is no answer to the next question.
    for answer in ["y\ny\n", "n\n", "a\n"] {
        assert_eq!(terminal.until(QUESTION).matches("Approval needed").count(), 1);
        terminal.send(answer);
    }
    assert!(!terminal.until("Finished.").contains("Approval needed"));
    terminal.finish().exits(0);
    let mut outcomes = model.outcomes();
    outcomes.sort();
    assert_eq!(outcomes, ["approval_denied", "destroyed old", "destroyed old", "destroyed old"]);
}

#[test]
fn ctrl_c_at_the_question_cancels_the_call() {
    let project = fixture("");
    let mut terminal = Running::on_terminal(project.command(&["call", "destroy", TARGET]));
    terminal.until(QUESTION);
    terminal.signal(Signal::INT);
    terminal.finish().exits(1).says("cancelled");
}

#[test]
fn arguments_are_shown_whole_and_cannot_repaint_the_question() {
    let project = fixture("");
    let target = format!("\u{1b}[2J\u{9b}H\r\nThe plugin may:\u{202e}\u{8}{}end", "x".repeat(9000));
    let arguments = json!({"target": target}).to_string();
    let mut terminal = Running::on_terminal(project.command(&["call", "destroy", &arguments]));
    let prompt = terminal.until(QUESTION).replace("\r\n", "\n");
    assert!(!prompt.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}', '\u{8}']), "{prompt:?}");
    assert_eq!(prompt.matches("\nThe plugin may:").count(), 1);
    mentions(&prompt, &format!("{}end", "x".repeat(9000)));
}

#[test]
fn without_a_terminal_only_the_flag_approves() {
    let project = fixture("");
    let mut piped = Running::start(&mut project.command(&["call", "destroy", TARGET]));
    piped.send("y\n");
    let error = piped.finish().exits(1).json();
    assert_eq!(error["error_code"], "approval_denied");
    mentions(error["message"].as_str().unwrap(), "--approve destroy");
    project.run(&["call", "destroy", TARGET, "--approve", "echo"]).exits(1);
    let approved = project.run(&["call", "destroy", TARGET, "--approve", "destroy"]);
    assert_eq!(approved.exits(0).stdout, "destroyed old\n");
}
