//! `toolcell run`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::agent_args::RunArgs;
use super::answer::{show_totals, why_stopped};
use super::session::{Session, stop_name};
use super::setup::Setup;
use super::{Status, terminal};
use crate::agent::{Message, Outcome, Stop};

pub(super) async fn run(setup: &Setup, args: RunArgs) -> Result<Status> {
    let prompt = match args.prompt.as_deref() {
        Some("-") => Some(
            std::io::read_to_string(std::io::stdin())
                .context("cannot read the prompt from standard input")?,
        ),
        _ => args.prompt,
    };
    ensure!(prompt.as_ref().is_none_or(|prompt| !prompt.trim().is_empty()), "the prompt is empty");
    let mut session = Session::start(setup, &args.agent, "run").await?;
    let ended = session.ask(prompt.as_deref(), !args.json).await?;
    if session.agent.totals().rounds > 0 {
        show_totals(&session);
    }
    if args.json {
        terminal::out_line(&summary(&session, &ended).to_string());
    }
    Ok(if ended.is_ok_and(|outcome| outcome.stop == Stop::Answered) {
        Status::Done
    } else {
        Status::Failed
    })
}

fn summary(Session { agent, log, .. }: &Session, ended: &Result<Outcome, String>) -> Value {
    let calls = agent.history().windows(2).filter_map(|pair| match pair {
        [Message::Assistant(turn), Message::Results(results)] => {
            Some(turn.calls.iter().zip(results))
        }
        _ => None,
    });
    let parsed = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let calls = calls.flatten().map(|(call, result)| {
        let (output, error) = if result.is_error { (None, Some(parsed(&result.text))) } else { (Some(&result.text), None) };
        json!({"id": call.id, "tool": call.name, "arguments": parsed(&call.arguments), "output": output, "error": error})
    });
    let (answer, error) = match ended {
        Ok(outcome) => (&*outcome.answer, why_stopped(outcome.stop)),
        Err(cause) => ("", Some(&**cause)),
    };
    let totals = agent.totals();
    json!({"answer": answer, "stop": stop_name(ended), "error": error, "rounds": totals.rounds, "calls": calls.collect::<Value>(), "usage": totals.usage, "run": log.as_ref().map(|log| log.run())})
}
