//! The loop as a library.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use toolcell::agent::{Agent, Call, Message, ModelError, ProgressFn, Request, Stop, Turn};

use super::model::{Model, Wire, calls, text};
use crate::support::{Project, Running};

#[test]
fn the_example_makes_a_call_and_runs_the_loop() {
    let project = Project::with(&["calculate"]);
    let model = Model::start(
        Wire::Chat,
        [calls(&[("calculate", r#"{"expression": "6 * 7"}"#)]), text("It is 42.")],
    );
    let example = Path::new(env!("CARGO_BIN_EXE_toolcell")).with_file_name("examples/embed");
    assert!(example.exists(), "build it with `cargo test` or `cargo build --examples`");
    let run = |args: &[&str]| {
        let settings = model.command(&project, &[]);
        let mut command = Command::new(&example);
        command.env_clear().envs(settings.get_envs().map(|(name, value)| (name, value.unwrap())));
        Running::start(command.arg(project.path("plugins")).args(args)).finish().exits(0).stdout
    };
    assert_eq!(run(&[]), "1267650600228229401496703205376\n");
    assert_eq!(run(&["What is 6 times 7?"]), "It is 42.\n");
    assert_eq!(model.results(), ["42"]);
}

/// Asks for a long wait when told to, and otherwise answers with every result so far.
struct Parrot;

#[toolcell::async_trait]
impl toolcell::agent::Model for Parrot {
    async fn respond(&self, request: Request<'_>, _: &ProgressFn<'_>) -> Result<Turn, ModelError> {
        if request.messages.last() == Some(&Message::User("wait".into())) {
            return Ok(Turn::new("", vec![Call::new("", "wait", r#"{"milliseconds": 600000}"#)]));
        }
        let results = request.messages.iter().filter_map(|message| match message {
            Message::Results(results) => Some(results[0].text.as_str()),
            _ => None,
        });
        Ok(Turn::new(results.collect::<String>(), Vec::new()))
    }
}

#[tokio::test]
async fn a_model_of_ones_own_works_and_a_dropped_question_leaves_no_call_open() {
    let project = Project::with(&["fixture"]);
    let mut agent = Agent::new(project.toolbox().await, Parrot);
    tokio::time::timeout(Duration::from_millis(50), agent.ask("wait")).await.unwrap_err();
    let outcome = agent.ask("and?").await.unwrap();
    assert_eq!(outcome.stop, Stop::Answered);
    assert!(
        outcome.answer.contains(r#""cancelled""#)
            && outcome.answer.contains(r#""retryable":false"#),
        "{}",
        outcome.answer
    );
}
