//! Rounds of a model's turn and its calls, until there is an answer or a limit is reached.

use std::sync::Mutex;

use tokio_util::sync::CancellationToken;

use super::dispatch::run_calls;
use super::edits::Edit;
use super::history::not_run;
use super::outcome::{Outcome, Stop, Totals};
use super::window::Window;
use super::{
    Call, CallResult, Ending, Message, Model, ModelError, Progress, ProgressFn, Recorder,
    ToolChoice,
};
use crate::session::Session;
use crate::session::repeats::FailedCalls;
use crate::tool::{ErrorCode, Pager, Tool, ToolError};
use crate::toolbox::{Entrance, Toolbox};
use crate::util::lock;

/// A conversation between a user, a model and a toolbox.
pub struct Agent {
    pub(super) model: Box<dyn Model>,
    pub(super) session: Session,
    pub(super) failed: FailedCalls,
    pub(super) system: Option<String>,
    pub(super) tool_choice: ToolChoice,
    max_rounds: u32,
    token_budget: Option<u64>,
    /// `None` leaves the size of a page to the window.
    pub(super) max_result: Option<usize>,
    pub(super) window: Window,
    /// The list that the model is sent, and its size.
    pub(super) offered: Vec<Tool>,
    pub(super) tools_bytes: usize,
    pub(super) history: Vec<Message>,
    /// How many edits have been made to it.
    pub(super) edits: usize,
    /// Where it is set, it collects the calls that trimming would otherwise lose.
    pub(crate) all_calls: Option<Vec<(Call, CallResult)>>,
    /// Locked, since a model tells of dropped replies while it has the history borrowed.
    pub(super) totals: Mutex<Totals>,
    pub(super) journal: Option<Box<Journal>>,
    pub(super) recorder: Option<Box<dyn Recorder>>,
    /// The recorder has the system prompt, the tools and the limits as they are now.
    pub(super) offer_is_recorded: bool,
}

type Journal = dyn Fn(&Message) -> std::io::Result<()> + Send + Sync;

impl Agent {
    /// The tools that the toolbox has now stay the conversation's list, since prompt caches and
    /// signed reasoning depend on it.
    pub fn new(toolbox: Toolbox, model: impl Model) -> Self {
        Self::with_session(toolbox.session().caller("model"), model)
    }

    /// Like [`Self::new`], with the session's caller, approver, limits and cut results.
    pub fn with_session(mut session: Session, model: impl Model) -> Self {
        session.fixed_tools = Some(session.toolbox().catalog());
        let failed = session.failed.insert(FailedCalls::default()).clone();
        Self {
            model: Box::new(model),
            max_result: Some(session.pager.limit()).filter(|&bytes| bytes != Pager::DEFAULT_LIMIT),
            session,
            failed,
            system: None,
            tool_choice: ToolChoice::Auto,
            max_rounds: 16,
            token_budget: None,
            window: Window::default(),
            offered: Vec::new(),
            tools_bytes: 0,
            history: Vec::new(),
            edits: 0,
            all_calls: None,
            totals: Mutex::default(),
            journal: None,
            recorder: None,
            offer_is_recorded: false,
        }
    }

    /// The system prompt. By default none.
    #[must_use]
    pub fn system(mut self, prompt: impl Into<String>) -> Self {
        self.system = Some(prompt.into());
        self.offer_is_recorded = false;
        self
    }

    /// A forced choice holds for the first round of each question only. By default `auto`.
    #[must_use]
    pub fn tool_choice(mut self, choice: impl Into<ToolChoice>) -> Self {
        self.tool_choice = choice.into();
        self
    }

    /// Rounds with tools on, for each question. By default 16.
    #[must_use]
    pub fn max_rounds(mut self, rounds: u32) -> Self {
        self.max_rounds = rounds;
        self
    }

    /// Nothing more is asked or run once the conversation has used this many tokens.
    #[must_use]
    pub fn token_budget(mut self, tokens: u64) -> Self {
        self.token_budget = Some(tokens);
        self
    }

    /// Keeps requests under this many tokens: old results give way to notes, and then old rounds to a
    /// summary. By default that happens only once the model has refused a request as too long.
    #[must_use]
    pub fn context(mut self, tokens: u64) -> Self {
        self.window.context = Some(tokens);
        self.window.learned = None;
        self.offer_is_recorded = false;
        self
    }

    /// The most bytes of one result that the model gets at once. By default 16 KiB, or a tenth of
    /// the model's window if that is known and is less.
    #[must_use]
    pub fn max_result(mut self, bytes: usize) -> Self {
        self.max_result = Some(bytes);
        self.offer_is_recorded = false;
        self
    }

    /// With more tools than this, the model searches for them. By default 20.
    #[must_use]
    pub fn search_above(mut self, tools: usize) -> Self {
        self.session = self.session.search_above(tools);
        self
    }

    /// Receives each question, turn and set of results before anything is done about it. An error
    /// ends the question, so a turn that cannot be recorded has none of its calls run.
    #[must_use]
    pub fn journal(
        mut self,
        record: impl Fn(&Message) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.journal = Some(Box::new(record));
        self
    }

    pub(crate) fn recorder(mut self, recorder: impl Recorder + 'static) -> Self {
        self.recorder = Some(Box::new(recorder));
        self.offer_is_recorded = false;
        self
    }

    /// The tools that the model can call, less the built-in ones.
    pub fn tools(&self) -> &[Tool] {
        self.session.fixed_tools.as_ref().map_or(&[], |fixed| fixed.tools())
    }

    /// The number of tools above which the model searches, if there are more than that.
    #[cfg(feature = "cli")]
    pub(crate) fn searches_above(&self) -> Option<usize> {
        Some(self.session.search_above).filter(|&limit| self.tools().len() > limit)
    }

    /// Takes up the toolbox's tools after a reload.
    pub fn refresh_tools(&mut self) {
        let current = self.session.toolbox().catalog();
        if current.tools() != self.tools() {
            self.drop_signed_reasoning();
        }
        self.session.fixed_tools = Some(current);
        self.offer_is_recorded = false;
    }

    /// Every message so far, until the conversation outgrows the model's window: from then on, what
    /// the model is sent. [`Self::journal`] gets every message whole.
    pub fn history(&self) -> &[Message] {
        &self.history
    }

    /// Starts afresh, with the same system prompt and tools. The totals stay, and so do the session's
    /// standing approvals and what the guard knows it to have read.
    pub fn clear(&mut self) -> Result<(), ModelError> {
        self.prepare()?;
        self.edit(&Edit::Clear)
    }

    /// Rounds, calls and tokens so far.
    pub fn totals(&self) -> Totals {
        *lock(&self.totals)
    }

    /// Works one question to its answer. Whatever happens, the conversation can go on afterwards.
    pub async fn ask(&mut self, prompt: &str) -> Result<Outcome, ModelError> {
        self.ask_with(prompt, &CancellationToken::new(), &|_| {}).await
    }

    /// Like [`Self::ask`], with a way to cancel and a view of the model's text as it comes.
    pub async fn ask_with(
        &mut self,
        prompt: &str,
        cancel: &CancellationToken,
        progress: &ProgressFn<'_>,
    ) -> Result<Outcome, ModelError> {
        self.go_on(Some(prompt), cancel, progress).await
    }

    /// Goes on with the last question of the history, or gives its answer if it has one.
    pub async fn resume(&mut self) -> Result<Outcome, ModelError> {
        self.resume_with(&CancellationToken::new(), &|_| {}).await
    }

    /// Like [`Self::resume`], with a way to cancel and a view of the model's text as it comes.
    pub async fn resume_with(
        &mut self,
        cancel: &CancellationToken,
        progress: &ProgressFn<'_>,
    ) -> Result<Outcome, ModelError> {
        self.go_on(None, cancel, progress).await
    }

    /// With no prompt, it goes on with the last question.
    async fn go_on(
        &mut self,
        prompt: Option<&str>,
        cancel: &CancellationToken,
        progress: &ProgressFn<'_>,
    ) -> Result<Outcome, ModelError> {
        let ended = self.run_rounds(prompt, cancel, progress).await;
        // A wrong setting means that no work began.
        if let Some(recorder) = &self.recorder
            && !matches!(ended, Err(ModelError::Setting(_)))
        {
            recorder.ending(&ended);
        }
        ended
    }

    async fn run_rounds(
        &mut self,
        prompt: Option<&str>,
        cancel: &CancellationToken,
        progress: &ProgressFn<'_>,
    ) -> Result<Outcome, ModelError> {
        let mut first_choice = self.first_choice()?;
        self.prepare()?;
        match (prompt, self.history.last()) {
            (Some(prompt), _) => {
                self.close_last_exchange();
                self.add(Message::User(prompt.into()))?;
                self.failed.clear();
            }
            (None, None) => {
                return Err(ModelError::setting("there is no question to go on with"));
            }
            (None, Some(Message::Assistant(turn))) => {
                progress(Progress::Turn(turn));
                return Ok(Outcome { answer: turn.text.clone(), stop: final_stop(&turn.ending) });
            }
            (None, Some(Message::Results(_))) if first_choice != ToolChoice::None => {
                first_choice = ToolChoice::Auto
            }
            _ => {}
        }

        let mut round = 0;
        loop {
            let ended = |stop, answer| Ok(Outcome { answer, stop });
            let is_last = round == self.max_rounds;
            let tool_choice = match &first_choice {
                choice if is_last || *choice == ToolChoice::None => &ToolChoice::None,
                choice if round == 0 => choice,
                _ => &ToolChoice::Auto,
            };
            let turn = match cancel.run_until_cancelled(self.next_turn(tool_choice, progress)).await
            {
                Some(Ok(Some(turn))) => turn,
                Some(Ok(None)) => return ended(Stop::TokenBudget, String::new()),
                Some(Err(error)) => return Err(error),
                None => return ended(Stop::Cancelled, String::new()),
            };
            progress(Progress::Turn(&turn));

            let stop = match turn.ending {
                Ending::Refused(_) => Some(Stop::Refused),
                _ if is_last => Some(Stop::MaxRounds),
                _ if !turn.calls.is_empty() => self.is_over_budget().then_some(Stop::TokenBudget),
                _ => Some(final_stop(&turn.ending)),
            };
            if !turn.calls.is_empty() {
                let refusal = match stop {
                    Some(_) => Some(not_run()),
                    None if *tool_choice == ToolChoice::None => Some(ToolError::retryable(
                        ErrorCode::UNKNOWN_TOOL,
                        "no tool is offered now; answer in words",
                    )),
                    None => None,
                };
                let results = run_calls(&self.session, &self.failed, &turn, refusal, cancel).await;
                self.add(Message::Results(results))?;
            }
            if let Some(stop) = stop {
                return ended(stop, turn.text);
            }
            round += 1;
        }
    }

    /// Comes before anything is asked or edited.
    pub(super) fn prepare(&mut self) -> Result<(), ModelError> {
        self.record_offer()?;
        self.close_open_calls();
        self.fit_offer();
        Ok(())
    }

    pub(super) fn is_over_budget(&self) -> bool {
        self.token_budget.is_some_and(|budget| self.totals().usage.total() >= budget)
    }
}

fn final_stop(ending: &Ending) -> Stop {
    match ending {
        Ending::Refused(_) => Stop::Refused,
        Ending::TokenLimit => Stop::TokenLimit,
        Ending::Complete => Stop::Answered,
        // Some servers never give one.
        Ending::Other(_) if *ending == Ending::without_reason() => Stop::Answered,
        Ending::Other(_) => Stop::Unfinished,
    }
}
