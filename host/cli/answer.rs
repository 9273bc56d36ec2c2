//! Puts one question to the agent, and shows its answer as it comes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use super::error::{describe, with_hint};
use super::signals::on_interrupt;
use super::terminal;
use crate::Diagnostic;
use crate::agent::{Agent, ModelError, Outcome, Progress, Stop};

/// How the work on a question ended. Any error or early stop has been shown.
pub(super) type Answer = Result<Outcome, ModelError>;

/// With no prompt, it goes on with the last question. The error is a wrong setting.
pub(super) async fn answer(
    agent: &mut Agent,
    prompt: Option<&str>,
    show_text: bool,
) -> Result<Answer> {
    let streamed = AtomicBool::new(false);
    let drop_text = || {
        terminal::end_line();
        if streamed.swap(false, Relaxed) { "; the text so far is dropped" } else { "" }
    };
    let show = |progress: Progress<'_>| match progress {
        Progress::Text(text) if show_text => {
            streamed.store(true, Relaxed);
            terminal::out(text);
        }
        Progress::Text(_) | Progress::Billed(_) => {}
        Progress::Retrying { cause, wait } => {
            let dropped = drop_text();
            terminal::warning(format!(
                "{cause}{dropped}; asking again in {:.1} s",
                wait.as_secs_f64()
            ));
        }
        Progress::Trimmed { from, to } => {
            let dropped = drop_text();
            terminal::note(format!(
                "trimmed the conversation from about {from} tokens to {to}{dropped}"
            ));
        }
        Progress::Turn(turn) => {
            let is_unseen = !streamed.swap(false, Relaxed) && !turn.text.trim().is_empty();
            match (is_unseen, turn.calls.is_empty()) {
                (true, true) if show_text => terminal::out(&turn.text),
                (true, false) => terminal::status(terminal::quoted(&turn.text)),
                _ => {}
            }
            terminal::end_line();
        }
    };
    let cancel = on_interrupt()?;
    let ended = match prompt {
        Some(prompt) => agent.ask_with(prompt, &cancel, &show).await,
        None => agent.resume_with(&cancel, &show).await,
    };
    cancel.cancel();
    terminal::end_line();
    let fault = match &ended {
        Ok(outcome) => why_stopped(outcome.stop),
        Err(error @ ModelError::Failed(_)) => Some(describe(error.clone())),
        Err(wrong_setting) => return Err(wrong_setting.clone().into()),
    };
    if let Some(fault) = fault {
        terminal::error(fault);
    }
    Ok(ended)
}

pub(super) fn why_stopped(stop: Stop) -> Option<Diagnostic> {
    Some(match stop {
        Stop::Answered => return None,
        Stop::MaxRounds => {
            "stopped at `--max-rounds` while the model was still calling tools; the answer may be incomplete".into()
        }
        Stop::TokenBudget => "stopped at `--token-budget`".into(),
        Stop::TokenLimit => with_hint("the answer was cut off by the model's token limit", "raise it with `--param`, as in max_tokens=64000"),
        Stop::Refused => "the model refused".into(),
        Stop::Unfinished => "the provider ended the answer before it was finished".into(),
        Stop::Cancelled => "cancelled".into(),
    })
}
