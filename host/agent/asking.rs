//! Gets one turn from the model, changing the history where that is what stands in the way.

use super::edits::{Checkpoint, Edit};
use super::warnings::warn_of_oddities;
use super::{
    Agent, Ending, Message, ModelError, Progress, ProgressFn, Request, ToolChoice, Turn, Usage,
};
use crate::diagnostic::Diagnostic;
use crate::tool::text::clip;
use crate::util::lock;

const MAX_CALLS_PER_TURN: usize = 1024;

impl Agent {
    /// The next turn, added to the history. `None` if the token budget is spent.
    pub(super) async fn next_turn(
        &mut self,
        tool_choice: &ToolChoice,
        progress: &ProgressFn<'_>,
    ) -> Result<Option<Turn>, ModelError> {
        let mut was_nudged = false;
        loop {
            let mut checkpoint = None;
            let asked = self.ask_model(tool_choice, &mut checkpoint, progress).await;
            if let (Err(_), Some(checkpoint)) = (&asked, checkpoint) {
                self.undo(checkpoint);
            }
            let Some(turn) = asked? else { return Ok(None) };
            lock(&self.totals).rounds += 1;
            if !turn.is_empty() || matches!(turn.ending, Ending::TokenLimit | Ending::Refused(_)) {
                return self.accept(turn, tool_choice).map(Some);
            }
            self.count_without_turn(turn.usage);
            if was_nudged {
                return Err(empty_reply(&turn.ending));
            }
            // The same request would get the same silence.
            tracing::warn!("the model sent an empty reply, and is told to go on");
            self.edit(&Edit::Nudge)?;
            was_nudged = true;
        }
    }

    /// `checkpoint` is set before the first edit.
    async fn ask_model(
        &mut self,
        tool_choice: &ToolChoice,
        checkpoint: &mut Option<Checkpoint>,
        progress: &ProgressFn<'_>,
    ) -> Result<Option<Turn>, ModelError> {
        let mut refusal: Option<String> = None;
        while !self.is_over_budget() {
            if refusal.is_some() || self.is_over_window() {
                checkpoint.get_or_insert_with(|| self.checkpoint());
                if self.trim(progress).await? {
                    refusal = None;
                    continue;
                }
                if let Some(cause) = &refusal {
                    return Err(self.too_long(cause));
                }
                // A limit that was only learned is left to the server to enforce.
                if self.window.forbids(self.request_bytes()) {
                    let context = self.window.context.unwrap_or_default();
                    return Err(self.too_long(&format!("`--context` is {context}")));
                }
            }
            let request = Request {
                system: self.system.as_deref(),
                messages: &self.history,
                tools: &self.offered,
                tool_choice,
            };
            let edit = match self.send(request, progress).await {
                Ok(turn) => return Ok(Some(turn)),
                Err(ModelError::TooLong(cause)) => {
                    let tokens = self.window.tokens(self.request_bytes()) / 10 * 9;
                    tracing::warn!("requests are kept under about {tokens} tokens, since {cause}");
                    refusal = Some(cause);
                    Edit::Window { tokens }
                }
                Err(ModelError::StaleReasoning(cause)) if self.has_reasoning() => {
                    tracing::warn!("the model's earlier reasoning is left out, since {cause}");
                    Edit::Reasoning
                }
                Err(ModelError::StaleReasoning(cause)) => return Err(ModelError::Failed(cause)),
                Err(error) => return Err(error),
            };
            checkpoint.get_or_insert_with(|| self.checkpoint());
            self.edit(&edit)?;
        }
        Ok(None)
    }

    fn has_reasoning(&self) -> bool {
        let has_origin = |message: &Message| matches!(message, Message::Assistant(turn) if !turn.origin.is_empty());
        self.history.iter().any(has_origin)
    }

    /// Every request goes this way, so that those which are dropped are counted.
    pub(super) async fn send(
        &self,
        request: Request<'_>,
        progress: &ProgressFn<'_>,
    ) -> Result<Turn, ModelError> {
        let counting = |event: Progress<'_>| {
            if let Progress::Billed(usage) = event {
                self.count_without_turn(usage);
            }
            progress(event);
        };
        self.model.respond(request, &counting).await
    }

    pub(super) fn count_without_turn(&self, usage: Usage) {
        lock(&self.totals).usage += usage;
        if let Some(recorder) = &self.recorder {
            recorder.billed(usage);
        }
    }

    /// Counts the turn and adds it to the history.
    fn accept(&mut self, mut turn: Turn, tool_choice: &ToolChoice) -> Result<Turn, ModelError> {
        if turn.calls.len() > MAX_CALLS_PER_TURN {
            self.count_without_turn(turn.usage);
            return Err(ModelError::failed(format!(
                "the model asked for more than {MAX_CALLS_PER_TURN} calls at once"
            )));
        }
        lock(&self.totals).usage += turn.usage;
        lock(&self.totals).calls += turn.calls.len() as u64;
        self.measure(turn.usage);
        turn.give_ids();
        warn_of_oddities(&turn, tool_choice);
        self.add(Message::Assistant(turn.clone()))?;
        Ok(turn)
    }

    fn measure(&mut self, usage: Usage) {
        let bytes = self.request_bytes();
        // At a new question, some providers rightly drop the reasoning before it.
        let is_same_question = matches!(self.history.last(), Some(Message::Results(_)));
        if is_same_question && self.window.shows_loss(bytes, usage) {
            Diagnostic::new("the server seems to drop part of the conversation without saying so")
                .with_hint("pass `--context` with a little less than the model's window")
                .warn();
        }
        self.window.observe(bytes, usage);
    }
}

fn empty_reply(ending: &Ending) -> ModelError {
    ModelError::failed(match ending {
        Ending::Other(reason) => {
            format!("the model sent an empty reply, ending with `{}`", clip(reason, 100))
        }
        _ => "the model sent an empty reply".into(),
    })
}
