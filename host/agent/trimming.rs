//! Decides what gives way when a conversation outgrows the model's window.
//!
//! Each trim spoils the provider's prompt cache, so it frees at least half of the room.

use super::edits::{
    Edit, longest_earlier_question, round_starts, start_of_latest, summary_in, users_words,
};
use super::notes::{SHORT_BYTES, turn_into_notes};
use super::size::{self, IMAGE_BYTES};
use super::summary::{self, MAX_SUMMARY_BYTES, MIN_SUMMARY_BYTES};
use super::{Agent, CallResult, Message, ModelError, Progress, ProgressFn};
use crate::diagnostic::Diagnostic;
use crate::tool::text::clip;

/// The share of the room for the rounds that stay whole, and again for a summary.
const SHARE: usize = 8;

enum Remedy {
    Edit(Edit),
    Summary { keep: usize, bytes: usize },
}

impl Agent {
    /// Has the model sum up all rounds but the latest. Returns whether there were any.
    pub async fn compact(&mut self) -> Result<bool, ModelError> {
        self.prepare()?;
        let is_turn =
            |old: &Message| matches!(old, Message::Assistant(_)) && summary_in(old).is_none();
        if !self.old_rounds(1).iter().any(is_turn) {
            return Ok(false);
        }
        if self.is_over_budget() {
            return Err(ModelError::failed("the token budget is spent"));
        }
        // Notes give the results their ids. They are made in a copy, since this may fail or be cancelled.
        let mut old = self.old_rounds(1).to_vec();
        turn_into_notes(&mut old, &self.session.pager);
        let room = self.window.capacity().map_or(usize::MAX, |capacity| self.room(capacity));
        let text = self.write_summary(&old, summary_bytes(room), &|_| {}).await?;
        self.edit(&Edit::Notes { keep: 1 })?;
        self.edit(&Edit::Summary { keep: 1, text })?;
        Ok(true)
    }

    /// About how many tokens the next request would have, and how many it may.
    #[cfg(feature = "cli")]
    pub(crate) fn fill(&mut self) -> (u64, Option<u64>) {
        self.fit_offer();
        (self.window.tokens(self.request_bytes()), self.window.limit())
    }

    pub(super) fn request_bytes(&self) -> usize {
        self.offer_bytes() + size::of_messages(&self.history)
    }

    pub(super) fn is_over_window(&self) -> bool {
        self.window.capacity().is_some_and(|capacity| self.request_bytes() > capacity)
    }

    /// Returns whether anything gave way.
    pub(super) async fn trim(&mut self, progress: &ProgressFn<'_>) -> Result<bool, ModelError> {
        let Some(capacity) = self.window.capacity() else { return Ok(false) };
        let (edits, from) = (self.edits, self.window.tokens(self.request_bytes()));
        while let Some(remedy) = self.next_remedy(capacity) {
            let edit = match remedy {
                Remedy::Edit(edit) => edit,
                Remedy::Summary { keep, bytes } => {
                    let text = self
                        .write_summary(self.old_rounds(keep), bytes, progress)
                        .await
                        .unwrap_or_else(|error| {
                            tracing::warn!(
                                "a list of the turns stands in for a summary, since {}",
                                error.message()
                            );
                            summary::list_of_turns(self.old_rounds(keep), bytes)
                        });
                    Edit::Summary { keep, text }
                }
            };
            self.warn_of(&edit);
            self.edit(&edit)?;
        }
        if self.edits > edits {
            progress(Progress::Trimmed { from, to: self.window.tokens(self.request_bytes()) });
        }
        Ok(self.edits > edits)
    }

    /// The least harmful step that is left. Each makes the history shorter, so there is an end to them.
    fn next_remedy(&self, capacity: usize) -> Option<Remedy> {
        let (room, bytes) = (self.room(capacity), self.request_bytes());
        let has_long_question = longest_earlier_question(&self.history)
            .is_some_and(|(_, text)| text.len() > SHORT_BYTES);
        if room < capacity / 10 && has_long_question {
            return Some(Remedy::Edit(Edit::Question));
        }
        let keep = self.rounds_within(room / SHARE);
        let old = self.old_rounds(keep);
        if old.iter().flat_map(results_in).any(|result| !result.is_short()) {
            return Some(Remedy::Edit(Edit::Notes { keep }));
        }
        let summary = summary_bytes(room);
        let replaced = size::of_messages(old.iter().filter(|old| users_words(old).is_none()));
        if bytes > capacity - room / 2 && replaced > 2 * summary {
            return Some(Remedy::Summary { keep, bytes: summary });
        }
        if bytes <= capacity {
            return None;
        }
        let latest = self.latest_results();
        let each = (room / 2 / latest.len().max(1)).max(SHORT_BYTES);
        let is_over = |result: &CallResult| {
            result.body().len() > each || result.images.len() > each / IMAGE_BYTES
        };
        if latest.iter().any(is_over) {
            return Some(Remedy::Edit(Edit::Cut { bytes: each }));
        }
        has_long_question.then_some(Remedy::Edit(Edit::Question))
    }

    fn offer_bytes(&self) -> usize {
        self.tools_bytes + self.system.as_ref().map_or(0, String::len)
    }

    /// What the tools, the system prompt and the user's words leave for the rounds.
    fn room(&self, capacity: usize) -> usize {
        let asked = self.history.iter().filter(|message| users_words(message).is_some());
        capacity.saturating_sub(self.offer_bytes() + size::of_messages(asked))
    }

    /// How many of the latest rounds fit. The very latest always counts.
    fn rounds_within(&self, bytes: usize) -> usize {
        let (mut end, mut total) = (self.history.len(), 0);
        let fitting = round_starts(&self.history).rev().take_while(|&start| {
            total += size::of_messages(&self.history[start..end]);
            end = start;
            total <= bytes
        });
        fitting.count().max(1)
    }

    fn old_rounds(&self, keep: usize) -> &[Message] {
        &self.history[..start_of_latest(&self.history, keep)]
    }

    fn latest_results(&self) -> &[CallResult] {
        self.history.last().map_or(&[], results_in)
    }

    /// Notes and summaries are routine. These take away what was meant to stay.
    fn warn_of(&self, edit: &Edit) {
        match (edit, self.latest_results()) {
            (Edit::Cut { bytes }, [only]) => tracing::warn!(
                "the result of `{}` alone is too long for the model; it gets the first {bytes} bytes, and can read on",
                clip(&only.name, 100)
            ),
            (Edit::Cut { bytes }, all) => tracing::warn!(
                "the {} results of one round are too long for the model; it gets {bytes} bytes of each, and can read on",
                all.len()
            ),
            (Edit::Question, _) => tracing::warn!(
                "the user's messages leave no room, so an earlier one gives way to a note"
            ),
            _ => {}
        }
    }

    /// Names the largest part of a request that cannot be made to fit. `cause` is who says so.
    pub(super) fn too_long(&self, cause: &str) -> ModelError {
        let question = self.history.iter().rev().find_map(users_words).map_or(0, str::len);
        let latest = &self.history[start_of_latest(&self.history, 1)..];
        let round = size::of_messages(latest.iter().filter(|own| users_words(own).is_none()));
        let parts = [
            (
                self.tools_bytes,
                "the list of tools",
                "offer fewer with `--tool`, or let the model search for them with `--search-above 0`",
            ),
            (self.offer_bytes() - self.tools_bytes, "the system prompt", "shorten `--system`"),
            (
                question,
                "the user's message",
                "shorten it, or put the text in a file that a tool can read",
            ),
            (round, "the latest round", "go on with a new message, as in `--resume last 'Go on'`"),
        ];
        let (bytes, part, hint) =
            parts.into_iter().max_by_key(|(bytes, ..)| *bytes).unwrap_or_default();
        let (tokens, all) = (self.window.tokens(bytes), self.window.tokens(self.request_bytes()));
        let what = if self.window.capacity().is_some_and(|capacity| bytes > capacity) {
            format!("{part} alone is too long, at about {tokens} tokens")
        } else {
            format!("the request is too long, and {part} has about {tokens} of its {all} tokens")
        };
        ModelError::failed(Diagnostic::new(format!("{what}: {cause}")).with_hint(hint))
    }
}

fn results_in(message: &Message) -> &[CallResult] {
    match message {
        Message::Results(results) => results,
        _ => &[],
    }
}

fn summary_bytes(room: usize) -> usize {
    (room / SHARE).clamp(MIN_SUMMARY_BYTES, MAX_SUMMARY_BYTES)
}
