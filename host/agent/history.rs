//! Gives an agent a conversation that began elsewhere. No call in it is run again.

use std::sync::Arc;

use super::dispatch::for_model;
use super::edits::{Edit, summary_in};
use super::{Agent, Call, CallResult, Message, Turn};
use crate::activity::{CallMade, CallsMade, Place};
use crate::session::repeats::{CallKey, Change, Ended};
use crate::tool::{Catalog, Effect, ErrorCode, Output, Tool, ToolError};
use crate::toolbox::{CallInfo, Entrance};

/// A conversation as a log has it.
pub(crate) struct Transcript {
    /// The name of the model that it was last held with.
    pub model: String,
    pub system: Option<String>,
    /// The tools that the model was last offered.
    pub tools: Vec<Tool>,
    /// What the ids of its cut results were made with.
    pub result_salt: String,
    pub context: Option<u64>,
    pub max_result: Option<usize>,
    pub steps: Vec<Step>,
    pub guard: GuardState,
    /// The sensitive places that it is known to have read.
    pub reads: Vec<Place>,
}

#[derive(Clone, Copy)]
pub(crate) struct GuardState {
    pub is_on: bool,
    pub knows_all_reads: bool,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "most steps are turns")]
pub(crate) enum Step {
    Question(String),
    ToolsChanged,
    /// Another model or another `context`, to which earlier refusals do not apply.
    WindowChanged,
    Edit(Edit),
    /// With one state for each call, and the calls that those started in their turn.
    Turn(Turn, Vec<CallState>, Vec<NestedCall>),
}

#[derive(Clone)]
pub(crate) struct NestedCall {
    pub info: CallInfo,
    /// Its output is not kept.
    pub state: CallState,
}

/// How far a call got before its process ended.
#[derive(Clone)]
pub(crate) enum CallState {
    NotStarted,
    Started,
    Finished { result: Result<Output, ToolError>, change: Change },
}

impl NestedCall {
    fn ended(&self) -> Ended {
        match &self.state {
            CallState::Finished { result, change } => {
                Ended { error: result.as_ref().err().cloned(), change: *change }
            }
            _ => Ended { error: Some(interrupted()), change: Change::None },
        }
    }
}

impl Agent {
    /// Starts from these messages, such as another agent's [`Self::history`]. A call in the last
    /// turn that has no result counts as interrupted, and is not run.
    ///
    /// A result that was cut can be read on in only with the session that cut it, and signed
    /// reasoning holds only with the same tools. Messages do not tell what their calls read, so if
    /// they have any, the guard takes every sensitive place on offer as read.
    #[must_use]
    pub fn with_history(mut self, history: Vec<Message>) -> Self {
        self.history.clear();
        self.failed.clear();
        let may_have_read = |message: &Message| {
            matches!(message, Message::Results(_)) || summary_in(message).is_some()
        };
        if history.iter().any(may_have_read) {
            self.session.reads().assume_all();
            self.offer_is_recorded = false;
        }
        for message in history {
            self.add_past(message);
        }
        self
    }

    /// Takes up the conversation in a log. Its results are cut again, so that they can be read on in.
    pub(crate) fn take_up(&mut self, transcript: &Transcript) {
        self.take_up_reads(transcript);
        self.system = self.system.take().or_else(|| transcript.system.clone());
        self.max_result = self.max_result.or(transcript.max_result);
        self.window.context = self.window.context.or(transcript.context);
        self.session.fixed_tools = Some(Arc::new(Catalog::new(transcript.tools.clone())));
        self.session.pager.salt = transcript.result_salt.as_str().into();
        self.offer_is_recorded = false;
        self.history.clear();
        self.fit_offer();
        for step in transcript.steps.iter().cloned() {
            match step {
                Step::Question(text) => {
                    self.close_last_exchange();
                    self.add_past(Message::User(text));
                }
                Step::ToolsChanged => self.drop_signed_reasoning(),
                Step::WindowChanged => self.forget_window(),
                Step::Edit(edit) => self.apply(&edit),
                Step::Turn(turn, states, nested) => {
                    self.window.observe(self.request_bytes(), turn.usage);
                    if !turn.is_empty() {
                        self.add_past_turn(turn, states, &nested);
                    }
                }
            }
        }
        if self.window.context != transcript.context {
            self.forget_window();
        }
    }

    /// Forgets what refusals have shown of the model's window.
    pub(crate) fn forget_window(&mut self) {
        self.window.learned = None;
        self.fit_offer();
    }

    fn take_up_reads(&mut self, Transcript { guard, reads, tools, .. }: &Transcript) {
        self.session.is_guarded |= guard.is_on;
        let (known, toolbox) = (self.session.reads(), self.session.toolbox());
        known.add_earlier(reads.iter().cloned());
        if guard.knows_all_reads {
            return;
        }
        known.assume_all();
        // `--tool` may since have taken a plugin off the offer.
        for plugin in toolbox.plugins() {
            if tools.iter().any(|tool| tool.plugin == plugin.name) {
                known.add_earlier(toolbox.sensitive_places_of(&plugin));
            }
        }
    }

    fn add_past_turn(&mut self, turn: Turn, states: Vec<CallState>, nested: &[NestedCall]) {
        for call in nested {
            self.note_nested_failure(call);
        }
        let (mut results, mut changes) = (Vec::new(), Vec::new());
        for (call, state) in turn.calls.iter().zip(states) {
            let (result, change) = match state {
                CallState::Finished { result, change } => (result, change),
                CallState::NotStarted => (Err(not_run()), Change::None),
                CallState::Started => (Err(self.interrupted_after(call, nested)), Change::None),
            };
            changes.push(change);
            results.push(for_model(&self.session, call, result));
        }
        self.add_past(Message::Assistant(turn));
        if !results.is_empty() {
            self.note_failures(&results, &changes);
            self.push(Message::Results(results));
        }
    }

    /// The error of a call with no result. That of a script tells which calls it had made.
    fn interrupted_after(&self, call: &Call, nested: &[NestedCall]) -> ToolError {
        let mut error = interrupted();
        let prepared = self.session.prepare_here(&call.name, call.arguments.as_str().into());
        if !prepared.tool.is_some_and(|tool| tool.declared().runs_scripts) {
            return error;
        }
        let mut made = CallsMade::default();
        for own in nested.iter().filter(|own| own.info.parent.as_ref() == Some(&call.id)) {
            let (ended, says_it_writes) = (own.ended(), self.says_it_writes(&own.info));
            let is_unfinished = matches!(own.state, CallState::Started);
            made.add(CallMade {
                tool: &own.info.tool,
                arguments: &own.info.arguments_text(),
                error: ended.error.as_ref(),
                started: true,
                says_it_writes,
                changed_something: ended.change != Change::None
                    || (is_unfinished && says_it_writes),
            });
        }
        if let Some(calls) = made.describe() {
            error.message += &format!("\n\n{calls}");
        }
        error
    }

    fn says_it_writes(&self, call: &CallInfo) -> bool {
        let prepared = self.session.prepare_here(&call.tool, "{}".into());
        prepared.tool.is_none_or(|offered| offered.tool.effect != Effect::ReadOnly)
    }

    fn note_nested_failure(&self, call: &NestedCall) {
        let ended = call.ended();
        // A read that the end of the process cut short can be made again.
        let may_be_repeated =
            matches!(call.state, CallState::Started) && !self.says_it_writes(&call.info);
        if !ended.may_have_taken_effect() || may_be_repeated {
            return;
        }
        let prepared =
            self.session.prepare_here(&call.info.tool, call.info.arguments_text().into());
        if let Some(key) = CallKey::of(&prepared) {
            self.failed.record_nested(key, ended);
        }
    }

    fn add_past(&mut self, message: Message) {
        match &message {
            Message::User(_) => self.failed.clear(),
            Message::Results(results) => self.note_failures(results, &[]),
            Message::Assistant(_) => {}
        }
        self.push(message);
    }

    /// Notes which of the last turn's calls must not be repeated. `changes` tells, as far as it is
    /// known, which of them wrote or sent something.
    fn note_failures(&mut self, results: &[CallResult], changes: &[Change]) {
        // The operator may have mended these since.
        let by_settings =
            [ErrorCode::APPROVAL_DENIED, ErrorCode::NOT_CONFIGURED, ErrorCode::PERMISSION_DENIED];
        let Some(Message::Assistant(turn)) = self.history.last() else { return };
        let mut calls = Vec::new();
        for (position, (call, result)) in turn.calls.iter().zip(results).enumerate() {
            let ended = Ended {
                error: result.error(),
                change: changes.get(position).copied().unwrap_or(Change::None),
            };
            let may_be_mended =
                ended.error.as_ref().is_some_and(|error| by_settings.contains(&error.error_code));
            if may_be_mended && !ended.may_have_taken_effect() {
                continue;
            }
            let prepared = self.session.prepare_here(&call.name, call.arguments.as_str().into());
            calls.extend(CallKey::of(&prepared).map(|key| (key, ended)));
        }
        self.failed.record(calls);
    }

    /// Gives the last turn's calls a result if they have none, since providers insist on one.
    pub(super) fn close_open_calls(&mut self) {
        if let Some(Message::Assistant(turn)) = self.history.last()
            && !turn.calls.is_empty()
        {
            let results = turn.calls.iter().map(|call| CallResult::new(call, &Err(interrupted())));
            self.add_past(Message::Results(results.collect()));
        }
    }

    /// Makes the history ready for a question. Some providers refuse a user who speaks twice in a row.
    pub(super) fn close_last_exchange(&mut self) {
        self.close_open_calls();
        if matches!(self.history.last(), Some(Message::User(_) | Message::Results(_))) {
            self.history.push(Message::Assistant(Turn::new("(interrupted)", Vec::new())));
        }
    }
}

pub(super) fn not_run() -> ToolError {
    ToolError::retryable(ErrorCode::CANCELLED, "the run ended, so this call was not run")
}

fn interrupted() -> ToolError {
    ToolError::permanent(
        ErrorCode::CANCELLED,
        "the call was interrupted, and may have taken effect",
    )
}
