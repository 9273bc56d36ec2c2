//! Decides what gives way when a conversation outgrows the model's window.
//!
//! Each trim spoils the provider's prompt cache, so it aims to free at least half of the room.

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
    pub(crate) fn size_and_limit(&mut self) -> (u64, Option<u64>) {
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
        // The user's words stay, until they crowd out the work so that every round would need a trim.
        let quarter = capacity / 4;
        if room < quarter
            && let Some(edit) = self.cut_of_question_over(quarter, capacity)
        {
            return Some(Remedy::Edit(edit));
        }
        // Notes lose nothing, so all that can be made are made at once.
        let keep = self.rounds_within(room / SHARE);
        let old = self.old_rounds(keep);
        if old.iter().flat_map(results_in).any(|result| !result.is_short()) {
            return Some(Remedy::Edit(Edit::Notes { keep }));
        }
        // A summary costs a request, so it must at least halve what it replaces.
        let summary = summary_bytes(room);
        let replaced = size::of_messages(old.iter().filter(|old| users_words(old).is_none()));
        let is_half_free = bytes <= capacity - room / 2;
        if !is_half_free && replaced > 2 * summary {
            return Some(Remedy::Summary { keep, bytes: summary });
        }
        if bytes <= capacity {
            return None;
        }
        // What was meant to stay gives way only if the run would otherwise end.
        let last_resort = cut_of_results(self.latest_results(), room / 2);
        last_resort.or_else(|| self.cut_of_question_over(0, capacity)).map(Remedy::Edit)
    }

    fn cut_of_question_over(&self, length: usize, capacity: usize) -> Option<Edit> {
        let bytes = (capacity / SHARE / 2).max(SHORT_BYTES);
        let (_, longest) = longest_earlier_question(&self.history)?;
        (longest.len() > length.max(bytes)).then_some(Edit::Question { bytes })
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
        match *edit {
            Edit::Cut { bytes, images } => {
                let subject = match self.latest_results() {
                    [only] => format!("the result of `{}` alone is", clip(&only.name, 100)),
                    all => format!("the {} results of one round are", all.len()),
                };
                let has_images =
                    self.latest_results().iter().any(|result| !result.images.is_empty());
                let images = if has_images {
                    format!("; of the images it gets at most {images}")
                } else {
                    String::new()
                };
                tracing::warn!(
                    "{subject} too long for the model, which gets pages of {bytes} bytes{images}"
                );
            }
            Edit::Question { bytes } => tracing::warn!(
                "the user's earlier words leave too little room, and some are cut to {bytes} bytes"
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

/// Brings their texts within `budget`, the longest first, and likewise their images.
fn cut_of_results(results: &[CallResult], budget: usize) -> Option<Edit> {
    let lengths: Vec<_> = results.iter().map(|result| result.body().len()).collect();
    let total = |most: usize| lengths.iter().map(|&length| length.min(most)).sum::<usize>();
    let mut bytes = budget.max(SHORT_BYTES);
    while bytes > SHORT_BYTES && total(bytes) > budget {
        bytes = (bytes / 10 * 9).max(SHORT_BYTES);
    }
    let images = (2 * budget).saturating_sub(total(bytes)) / IMAGE_BYTES;
    let has_too_many = results.iter().map(|result| result.images.len()).sum::<usize>() > images;
    (has_too_many || lengths.iter().any(|&length| length > bytes))
        .then_some(Edit::Cut { bytes, images })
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
