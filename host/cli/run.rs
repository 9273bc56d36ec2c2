//! `toolcell run`.

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::agent_args::AgentArgs;
use super::answer::{Answer, answer, why_stopped};
use super::logged_agent::LoggedAgent;
use super::setup::Setup;
use super::status::Status;
use super::terminal;
use crate::agent::{Call, CallResult, Stop, Totals, stop_name};
use crate::json::verbatim;

#[derive(Args)]
pub(super) struct RunArgs {
    /// The task, or - to read it from standard input
    #[arg(required_unless_present = "resume")]
    prompt: Option<String>,
    /// Print one JSON object at the end, in place of the answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentArgs,
}

pub(super) async fn run(setup: &Setup, args: RunArgs) -> Result<Status> {
    let prompt = match args.prompt.as_deref() {
        Some("-") => Some(
            std::io::read_to_string(std::io::stdin())
                .context("cannot read the prompt from standard input")?,
        ),
        _ => args.prompt,
    };
    ensure!(prompt.as_ref().is_none_or(|prompt| !prompt.trim().is_empty()), "the prompt is empty");
    let mut logged = LoggedAgent::start(setup, &args.agent, "run", args.json).await?;
    let ended = answer(&mut logged.agent, prompt.as_deref(), !args.json).await?;
    if logged.agent.totals() != Totals::default() {
        logged.show_totals();
    }
    if args.json {
        terminal::out_line(&verbatim::to_string(&summary(&logged, &ended)));
    }
    Ok(if ended.is_ok_and(|outcome| outcome.stop == Stop::Answered) {
        Status::Done
    } else {
        Status::Failed
    })
}

/// What `--json` prints.
fn summary(LoggedAgent { agent, log, .. }: &LoggedAgent, ended: &Answer) -> Value {
    let calls = agent.all_calls.iter().flatten();
    let calls: Vec<_> = calls.map(|(call, result)| call_summary(call, result)).collect();
    let (answer, error) = match ended {
        Ok(outcome) => (&*outcome.answer, why_stopped(outcome.stop).map(|why| why.to_text())),
        Err(error) => ("", Some(error.to_string())),
    };
    let totals = agent.totals();
    json!({
        "answer": answer,
        "stop": stop_name(ended),
        "error": error,
        "rounds": totals.rounds,
        "calls": calls,
        "usage": totals.usage,
        "run": log.as_ref().map(|log| log.run()),
    })
}

fn call_summary(call: &Call, result: &CallResult) -> Value {
    let parsed = |text: &str| verbatim::parse(text).unwrap_or_else(|_| Value::from(text));
    let (output, error) = if result.is_error {
        (None, Some(parsed(&result.text)))
    } else {
        (Some(&result.text), None)
    };
    json!({
        "id": call.id,
        "tool": call.name,
        "arguments": parsed(&call.arguments),
        "output": output,
        "error": error,
    })
}
