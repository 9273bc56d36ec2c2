//! Hands each step of a conversation to its journal and its log.

use std::io;

use super::edits::Edit;
use super::history::GuardState;
use super::{Agent, Message, ModelError, Outcome, Usage};
use crate::tool::Tool;
use crate::toolbox::{Entrance, Toolbox};

/// Takes down a conversation as it goes on, for a log. An error ends the question.
pub(crate) trait Recorder: Send + Sync {
    /// Refuses to record a conversation whose calls would go unrecorded.
    fn check(&self, toolbox: &Toolbox) -> Result<(), ModelError>;
    fn offer(&self, offer: Offer<'_>) -> io::Result<()>;
    fn message(&self, message: &Message) -> io::Result<()>;
    fn edit(&self, edit: &Edit) -> io::Result<()>;
    /// A request that was billed, and gave no turn.
    fn billed(&self, usage: Usage);
    fn ending(&self, ended: &Result<Outcome, ModelError>);
}

/// What the model is offered from the next message on.
pub(crate) struct Offer<'a> {
    pub system: Option<&'a str>,
    pub tools: &'a [Tool],
    pub result_salt: &'a str,
    pub guard: GuardState,
    pub context: Option<u64>,
    pub max_result: Option<usize>,
}

impl Agent {
    pub(super) fn record_offer(&mut self) -> Result<(), ModelError> {
        if let Some(recorder) = &self.recorder
            && !self.offer_is_recorded
        {
            recorder.check(self.session.toolbox())?;
            let knows_all_reads = !self.session.reads().has_gaps();
            let offer = Offer {
                system: self.system.as_deref(),
                tools: self.tools(),
                result_salt: &self.session.pager.salt,
                guard: GuardState { is_on: self.session.is_guarded, knows_all_reads },
                context: self.window.context,
                max_result: self.max_result,
            };
            recorder.offer(offer).map_err(not_logged)?;
            self.offer_is_recorded = true;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, message: Message) -> Result<(), ModelError> {
        let journaled = self.journal.as_ref().map_or(Ok(()), |journal| journal(&message));
        let recorded = self.recorder.as_ref().map_or(Ok(()), |recorder| recorder.message(&message));
        // Providers refuse an empty turn in the history.
        if !matches!(&message, Message::Assistant(turn) if turn.is_empty()) {
            self.push(message);
        }
        journaled.and(recorded).map_err(not_logged)
    }

    pub(super) fn push(&mut self, message: Message) {
        if let (Some(all), Some(Message::Assistant(turn)), Message::Results(results)) =
            (&mut self.all_calls, self.history.last(), &message)
        {
            all.extend(turn.calls.iter().cloned().zip(results.iter().cloned()));
        }
        self.history.push(message);
    }
}

pub(super) fn not_logged(error: io::Error) -> ModelError {
    ModelError::failed(format!("stopped, since the log cannot be written: {error}"))
}
