//! Every change to a history other than a new message. Each is logged, and made again on resuming, so
//! it must depend on nothing but the history.

use super::notes::turn_into_notes;
use super::recording::not_logged;
use super::window::Window;
use super::{Agent, Message, ModelError, Turn};

/// The loop's own words in the user's place, since providers want the two sides to take turns.
const GO_ON: &str = "Go on with what I asked last.";
/// Without this before it, a model takes the summary for its answer, and repeats it from then on.
const SUM_UP: &str = "\n\nYour turns so far are left out to save room. Sum them up.";
const SUMMARY_HEADING: &str = "[Summary of my work so far]\n";
const IMAGES_LEFT_OUT: &str = "\n[There is no room to show its images. Ask for fewer at once.]";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edit {
    /// The server refused a request, so from here on they have at most this many tokens.
    Window { tokens: u64 },
    /// Results become notes, except in this many of the latest rounds.
    Notes { keep: usize },
    /// All rounds but this many of the latest give way to the user's words and this text.
    Summary { keep: usize, text: String },
    /// Each result of the latest round is cut to this size, and this many of their images stay.
    Cut { bytes: usize, images: usize },
    /// The longest of the user's earlier messages is cut to this size.
    Question { bytes: usize },
    /// Reasoning is no longer sent back.
    Reasoning,
    /// The model said nothing, and is told to go on.
    Nudge,
    /// The conversation starts afresh.
    Clear,
    /// This many of the edits just before are taken back.
    Undo { edits: usize },
}

/// What edits can be taken back to.
pub(super) struct Checkpoint {
    history: Vec<Message>,
    window: Window,
    edits: usize,
}

impl Agent {
    pub(super) fn edit(&mut self, edit: &Edit) -> Result<(), ModelError> {
        self.record_edit(edit)?;
        self.apply(edit);
        self.edits += 1;
        Ok(())
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint { history: self.history.clone(), window: self.window.clone(), edits: self.edits }
    }

    /// What was given up for a request that failed anyway may suit the next question, or another model.
    pub(super) fn undo(&mut self, checkpoint: Checkpoint) {
        let edits = self.edits - checkpoint.edits;
        if edits > 0 && self.record_edit(&Edit::Undo { edits }).is_ok() {
            (self.history, self.window) = (checkpoint.history, checkpoint.window);
            self.fit_offer();
        }
    }

    fn record_edit(&self, edit: &Edit) -> Result<(), ModelError> {
        self.recorder.as_ref().map_or(Ok(()), |recorder| recorder.edit(edit)).map_err(not_logged)
    }

    pub(super) fn apply(&mut self, edit: &Edit) {
        match edit {
            Edit::Window { tokens } => self.window.learned = Some(*tokens),
            Edit::Notes { keep } => {
                let end = start_of_latest(&self.history, *keep);
                turn_into_notes(&mut self.history[..end], &self.session.pager);
            }
            Edit::Summary { keep, text } => self.replace_old_rounds(*keep, text),
            Edit::Cut { bytes, images } => self.cut_latest_results(*bytes, *images),
            Edit::Question { bytes } => self.cut_earlier_question(*bytes),
            Edit::Reasoning => self.drop_reasoning(|_| true),
            Edit::Nudge => self.history.extend([
                Message::Assistant(Turn::new("(no reply)", Vec::new())),
                Message::User(GO_ON.into()),
            ]),
            Edit::Clear => self.history.clear(),
            // Whoever reads the log leaves those edits out.
            Edit::Undo { .. } => {}
        }
        if !matches!(edit, Edit::Nudge | Edit::Window { .. }) {
            self.drop_signed_reasoning();
        }
        self.fit_offer();
    }

    /// Anthropic refuses thinking once the tools, the system prompt or an earlier message has changed.
    pub(super) fn drop_signed_reasoning(&mut self) {
        self.drop_reasoning(|origin| origin == "anthropic");
    }

    /// A turn with no origin is sent as its text and calls alone.
    fn drop_reasoning(&mut self, is_from: impl Fn(&str) -> bool) {
        for message in &mut self.history {
            if let Message::Assistant(turn) = message
                && is_from(&turn.origin)
            {
                turn.origin.clear();
            }
        }
    }

    /// With `U` for the user, `A` for a turn and `R` for results, `U1 A U2 A R A R` becomes
    /// `U1+SUM_UP summary U2 A R`. With only one question, `GO_ON` stands where `U2` does.
    fn replace_old_rounds(&mut self, keep: usize, summary: &str) {
        let mut kept = self.history.split_off(start_of_latest(&self.history, keep));
        if kept.first() == Some(&Message::User(GO_ON.into())) {
            kept.remove(0);
        }
        let mut words: Vec<_> = self.history.iter().filter_map(users_words).collect();
        // The question in hand stays a message of its own, so that the earlier ones can give way.
        let has_question = kept.iter().any(|message| users_words(message).is_some());
        let question = if !has_question && words.len() > 1 { words.pop() } else { None };
        let earlier = words.join("\n\n") + SUM_UP;
        let summary = Turn::new(format!("{SUMMARY_HEADING}{summary}"), Vec::new());
        let mut history = vec![Message::User(earlier), Message::Assistant(summary)];
        if !matches!(kept.first(), Some(Message::User(_))) {
            history.push(Message::User(question.unwrap_or(GO_ON).into()));
        }
        history.extend(kept);
        self.history = history;
    }

    fn cut_latest_results(&mut self, bytes: usize, mut images: usize) {
        let pager = self.session.pager.clone().with_limit(bytes);
        let Some(Message::Results(results)) = self.history.last_mut() else { return };
        for result in results {
            result.cut(&pager);
            if result.images.len() > images {
                result.images.truncate(images);
                result.text += IMAGES_LEFT_OUT;
            }
            images -= result.images.len();
        }
    }

    /// Its start stays, since that is where standing instructions mostly are.
    fn cut_earlier_question(&mut self, bytes: usize) {
        if let Some((position, text)) = longest_earlier_question(&self.history) {
            let page = self.session.pager.clone().with_limit(bytes).shorten(text.into());
            let is_before_summary = self.history.get(position + 1).and_then(summary_in).is_some();
            self.history[position] =
                Message::User(if is_before_summary { page + SUM_UP } else { page });
        }
    }
}

/// Where each round starts. A round is a turn with its results, and the user's message before it.
pub(super) fn round_starts(history: &[Message]) -> impl DoubleEndedIterator<Item = usize> {
    (0..history.len()).filter(|&position| match (&history[..position], &history[position]) {
        (_, Message::Results(_)) | ([.., Message::User(_)], Message::Assistant(_)) => false,
        (_, Message::User(_) | Message::Assistant(_)) => true,
    })
}

/// Where this many of the latest rounds start.
pub(super) fn start_of_latest(history: &[Message], rounds: usize) -> usize {
    round_starts(history).nth_back(rounds.saturating_sub(1)).unwrap_or(0)
}

pub(super) fn users_words(message: &Message) -> Option<&str> {
    match message {
        Message::User(text) if text != GO_ON && text != SUM_UP => {
            Some(text.strip_suffix(SUM_UP).unwrap_or(text))
        }
        _ => None,
    }
}

pub(super) fn summary_in(message: &Message) -> Option<&str> {
    match message {
        Message::Assistant(turn) => turn.text.strip_prefix(SUMMARY_HEADING),
        _ => None,
    }
}

/// Of all that the user said before the question in hand, the longest message and its position.
pub(super) fn longest_earlier_question(history: &[Message]) -> Option<(usize, &str)> {
    let questions = history.iter().enumerate();
    let questions =
        questions.filter_map(|(position, message)| Some((position, users_words(message)?)));
    questions.rev().skip(1).max_by_key(|(_, text)| text.len())
}
