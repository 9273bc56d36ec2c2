//! Writes an agent's conversation to a log, and reads one back so that it can go on.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::format::{Line, StoredEntry, convert};
use super::{Entry, Log, LogError, Reader, Record};
use crate::agent::{
    Agent, CallState, Edit, GuardState, Message, ModelError, NestedCall, Offer, Outcome, Recorder,
    Step, Transcript, Turn, Usage, stop_name,
};
use crate::session::repeats::Change;
use crate::tool::manifest::is_too_deep;
use crate::util::LockableFile;
use crate::{CallInfo, Diagnostic, Output, Toolbox};

/// The last conversation in a log. Nothing in it grants anything.
///
/// It and its [`Self::log`] hold a lock, so that nobody else can go on with the same run.
pub struct Conversation {
    path: PathBuf,
    run: String,
    transcript: Transcript,
    lock: Arc<LockableFile>,
}

impl Conversation {
    /// Reads the conversation, unless its run is still going.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LogError> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| LogError::reading(path, cause))?;
        let lock = LockableFile(file);
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(LogError::InUse(path.into()));
        }
        let (run, mut transcript) = last_session(path)?;
        let mut reader = Reader::open(path)?;
        while let Some(line) = reader.next_line()? {
            if line.run == run {
                follow(&mut transcript, line);
            }
        }
        // The line that was lost may have told of a read.
        transcript.guard.knows_all_reads &= !reader.is_damaged;
        Ok(Self { path: path.into(), run, transcript, lock: lock.into() })
    }

    /// What the log calls the model that it was last held with.
    #[cfg(feature = "cli")]
    pub(crate) fn model(&self) -> &str {
        &self.transcript.model
    }

    /// Frees the steps, once an agent has taken them up. The lock stays.
    #[cfg(feature = "cli")]
    pub(crate) fn free_steps(&mut self) {
        self.transcript.steps = Vec::new();
    }

    /// A log that goes on with this run, in its own file.
    pub fn log(&self) -> Log {
        Log::of_run(self.path.clone(), self.run.clone(), Some(self.lock.clone()))
    }

    /// A log that goes on with this run in a copy of its file, so that the copy can be resumed too.
    pub fn log_to(&self, copy: impl AsRef<Path>) -> Result<Log, LogError> {
        let copy = copy.as_ref();
        if copy.canonicalize().ok() != self.path.canonicalize().ok() {
            if copy.exists() {
                return Err(LogError::Exists(copy.into()));
            }
            std::fs::copy(&self.path, copy).map_err(|cause| LogError::writing(copy, cause))?;
        }
        Ok(Log::of_run(copy.into(), self.run.clone(), Some(self.lock.clone())))
    }
}

/// The run that has the file's last `session` line, and a transcript with that line's settings.
fn last_session(path: &Path) -> Result<(String, Transcript), LogError> {
    let mut reader = Reader::open(path)?.without_warnings();
    let mut last = None;
    while let Some(line) = reader.next_line()? {
        if let StoredEntry::Session {
            model, system, tools, result_salt, context, max_result, ..
        } = line.entry
        {
            let transcript = Transcript {
                model,
                system,
                tools: convert(tools),
                result_salt,
                context,
                max_result,
                steps: Vec::new(),
                guard: GuardState { is_on: false, knows_all_reads: true },
                reads: Vec::new(),
            };
            last = Some((line.run, transcript));
        }
    }
    last.ok_or_else(|| LogError::NoConversation(path.into()))
}

fn follow(transcript: &mut Transcript, line: Line) {
    let steps = &mut transcript.steps;
    match &line.entry {
        StoredEntry::Session { model, guarded, logs_reads, context, .. } => {
            transcript.guard.is_on |= guarded;
            transcript.guard.knows_all_reads &= logs_reads;
            if (model, context) != (&transcript.model, &transcript.context) {
                (transcript.model, transcript.context) = (model.clone(), *context);
                steps.push(Step::WindowChanged);
            }
        }
        StoredEntry::Edit { edit } => add_edit(steps, edit.clone().into()),
        _ => {}
    }
    match Record::from(line).entry {
        Entry::Session { tools, .. } if tools != transcript.tools => {
            transcript.tools = tools;
            steps.push(Step::ToolsChanged);
        }
        Entry::User(text) => steps.push(Step::Question(text)),
        Entry::Turn(turn) => {
            let states = vec![CallState::NotStarted; turn.calls.len()];
            steps.push(Step::Turn(turn, states, Vec::new()));
        }
        Entry::Read { place, .. } => transcript.reads.push(place),
        Entry::CallStarted(call) => set_state(steps, call, CallState::Started),
        Entry::CallFinished(mut report) => {
            if report.info.parent.is_some() {
                report.result = report.result.map(|_| Output::default());
            }
            let change = Change::of(&report.activity);
            set_state(steps, report.info, CallState::Finished { result: report.result, change });
        }
        _ => {}
    }
}

fn add_edit(steps: &mut Vec<Step>, edit: Edit) {
    if let Edit::Undo { edits } = edit {
        let latest = steps.iter().rev().take_while(|step| matches!(step, Step::Edit(_))).count();
        steps.truncate(steps.len() - edits.min(latest));
    } else {
        steps.push(Step::Edit(edit));
    }
}

/// Ids are unique only within a turn, so only the last turn is looked at.
fn set_state(steps: &mut [Step], info: CallInfo, state: CallState) {
    let Some(Step::Turn(turn, states, nested)) = steps.last_mut() else { return };
    if info.parent.is_none() {
        if let Some(position) = turn.calls.iter().position(|call| call.id == info.id) {
            states[position] = state;
        }
    } else if matches!(state, CallState::Started) {
        nested.push(NestedCall { info, state });
    } else if let Some(call) = nested.iter_mut().rfind(|call| call.info.is_same(&info)) {
        call.state = state;
    }
}

impl Agent {
    /// Writes the conversation to this log, under this name for the model. The toolbox must have been
    /// built with the same log, or every question fails: a log without the calls could not be resumed
    /// safely. A turn that cannot be logged has none of its calls run.
    #[must_use]
    pub fn log(self, log: &Log, model: impl Into<String>) -> Self {
        self.recorder(ConversationRecorder { log: log.clone(), model: model.into() })
    }

    /// Takes up a logged conversation as it was last sent, with its tools. Its system prompt,
    /// [`Self::context`] and [`Self::max_result`] hold too, unless you have set others before this.
    /// What it had read still counts, and if the guard was on it stays on. No call is run again.
    #[must_use]
    pub fn restore(mut self, conversation: &Conversation) -> Self {
        self.take_up(&conversation.transcript);
        self
    }
}

struct ConversationRecorder {
    log: Log,
    model: String,
}

impl Recorder for ConversationRecorder {
    fn check(&self, toolbox: &Toolbox) -> Result<(), ModelError> {
        if self.log.is_log_of(toolbox) {
            return Ok(());
        }
        let fault = Diagnostic::new("the agent has a log that its toolbox lacks");
        Err(ModelError::setting(fault.with_hint("give the same `Log` to `ToolboxBuilder::log`")))
    }

    fn offer(&self, offer: Offer<'_>) -> io::Result<()> {
        let entry = StoredEntry::Session {
            model: self.model.clone(),
            system: offer.system.map(Into::into),
            tools: convert(offer.tools),
            result_salt: offer.result_salt.into(),
            guarded: offer.guard.is_on,
            logs_reads: offer.guard.knows_all_reads,
            context: offer.context,
            max_result: offer.max_result,
        };
        self.log.hold(entry).map_err(io::Error::other)
    }

    fn message(&self, message: &Message) -> io::Result<()> {
        let entry = match message {
            Message::User(text) => StoredEntry::User { text: text.clone() },
            // Such a line could not be read back. The turn can be rebuilt without `raw`.
            Message::Assistant(turn) if is_too_deep(&turn.raw) => {
                let turn = Turn { origin: String::new(), raw: Default::default(), ..turn.clone() };
                StoredEntry::Turn { turn: (&turn).into() }
            }
            Message::Assistant(turn) => StoredEntry::Turn { turn: turn.into() },
            // Each call has lines of its own.
            Message::Results(_) => return Ok(()),
        };
        self.log.write(entry).map_err(io::Error::other)
    }

    fn edit(&self, edit: &Edit) -> io::Result<()> {
        self.log.write(StoredEntry::Edit { edit: edit.into() }).map_err(io::Error::other)
    }

    fn billed(&self, usage: Usage) {
        // A log that has failed stops the question at its next turn.
        let _ = self.log.write(StoredEntry::Billed { usage: (&usage).into() });
    }

    fn ending(&self, ended: &Result<Outcome, ModelError>) {
        let error = ended.as_ref().err().map(ModelError::to_string);
        // The answer stands; a log that has just failed will say so at the next question.
        let _ = self.log.write(StoredEntry::Ended { stop: stop_name(ended), error });
    }
}
