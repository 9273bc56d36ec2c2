//! Puts one question to the agent, and shows its answer as it comes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use super::on_interrupt;
use super::session::Session;
use super::terminal::{self, DIM};
use crate::agent::{Agent, ModelError, Outcome, Progress, Stop, Totals};

/// A wrong setting is the outer error. The inner one, like any early stop, has been shown.
pub(super) async fn answer(
    agent: &mut Agent,
    prompt: Option<&str>,
    show_text: bool,
) -> Result<Result<Outcome, String>> {
    let streamed = AtomicBool::new(false);
    let show = |progress: Progress<'_>| match progress {
        Progress::Text(text) if show_text => {
            streamed.store(true, Relaxed);
            terminal::out(text);
        }
        Progress::Text(_) => {}
        Progress::Retrying { cause, wait } => {
            terminal::end_line();
            let dropped =
                if streamed.swap(false, Relaxed) { "; the text so far is dropped" } else { "" };
            terminal::warning(&format!(
                "{cause}{dropped}; asking again in {:.1} s",
                wait.as_secs_f64()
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
    let ended = agent.go_on(prompt, &cancel, &show).await;
    cancel.cancel();
    terminal::end_line();
    match ended {
        Ok(outcome) => {
            why_stopped(outcome.stop).inspect(|why| terminal::error(why));
            Ok(Ok(outcome))
        }
        Err(ModelError::Failed(cause)) => {
            terminal::error(&cause);
            Ok(Err(cause))
        }
        Err(wrong_setting) => Err(wrong_setting.into()),
    }
}

pub(super) fn why_stopped(stop: Stop) -> Option<&'static str> {
    Some(match stop {
        Stop::Answered => return None,
        Stop::MaxRounds => {
            "stopped at `--max-rounds` while the model was still calling tools; the answer may be incomplete"
        }
        Stop::TokenBudget => "stopped at `--token-budget`",
        Stop::TokenLimit => {
            "the answer was cut off by the model's token limit\nhint: raise it with `--param`, as in max_tokens=16000"
        }
        Stop::Refused => "the model refused",
        Stop::Cancelled => "cancelled",
    })
}

pub(super) fn show_totals(Session { agent, log, .. }: &Session) {
    let Totals { rounds, calls, usage } = agent.totals();
    let run = log
        .as_ref()
        .filter(|_| rounds > 0)
        .map(|log| format!("; run {}", terminal::one_line(log.run())))
        .unwrap_or_default();
    let about = if usage.estimated { "about " } else { "" };
    let (rounds, calls) = (terminal::counted(rounds, "round"), terminal::counted(calls, "call"));
    let tokens = format!(
        "{about}{} tokens ({} in, {} out)",
        usage.total(),
        usage.input_tokens,
        usage.output_tokens
    );
    terminal::status(format!("{DIM}{rounds}, {calls}, {tokens}{run}{DIM:#}"));
}
