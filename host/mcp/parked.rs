//! Calls that wait for a client to call again with an answer. Each is parked under a random ticket, so
//! an answer cannot be forged, moved to another call or used twice.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Instant;

use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, InputRequest,
    InputRequiredResult,
};
use serde::Deserialize;

use super::approval::{ANSWER_WAIT, Question};
use crate::json::Json;
use crate::session::PreparedCall;
use crate::util::lock;

/// Each holds a result that nobody may come for.
const MAX_WITHDRAWN: usize = 16;
const INPUT_KEY: &str = "approval";
/// How a ticket starts if its call had begun.
const RUNNING: &str = "running-";

/// What a call that comes with an answer must have in common with the one that asked.
#[derive(PartialEq)]
pub(super) struct Subject {
    tool: Option<String>,
    arguments: Json,
    caller: Option<String>,
}

impl Subject {
    pub fn of(call: &PreparedCall, caller: Option<&str>) -> Self {
        Self {
            tool: call.tool.as_ref().map(|offered| offered.tool.name.clone()),
            arguments: call.request.arguments.json.clone(),
            caller: caller.map(Into::into),
        }
    }

    /// A client may write the same arguments another way the second time.
    fn is_same(&self, other: &Self) -> bool {
        self == other
            || (self.tool == other.tool
                && self.caller == other.caller
                && self.arguments.canonical() == other.arguments.canonical())
    }
}

/// One client's calls that wait for it to call again with an answer.
pub(super) struct ParkedCalls<C>(Mutex<VecDeque<Parked<C>>>);

struct Parked<C> {
    ticket: String,
    call: C,
    subject: Subject,
    question: Question,
    since: Instant,
}

impl<C> Parked<C> {
    /// A running tool may withdraw its question, and still has a result to give.
    fn is_worth_keeping(&self) -> bool {
        !self.question.is_withdrawn()
            || (self.question.is_from_a_running_tool() && self.since.elapsed() < ANSWER_WAIT)
    }
}

impl<C> Default for ParkedCalls<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<C> ParkedCalls<C> {
    /// Returns the result that puts the question to the client.
    pub fn park(
        &self,
        call: C,
        subject: Subject,
        question: Question,
        form: ElicitRequestParams,
    ) -> InputRequiredResult {
        let mark = if question.is_from_a_running_tool() { RUNNING } else { "" };
        let ticket = mark.to_owned() + &hex::encode(rand::random::<[u8; 32]>());
        let input = InputRequest::Elicitation(ElicitRequest::new(form));
        let mut parked = lock(&self.0);
        parked.retain(Parked::is_worth_keeping);
        let mut withdrawn = parked.iter().enumerate().filter(|(_, it)| it.question.is_withdrawn());
        if let Some((oldest, _)) = withdrawn.next()
            && withdrawn.count() >= MAX_WITHDRAWN
        {
            parked.remove(oldest);
        }
        let since = Instant::now();
        parked.push_back(Parked { ticket: ticket.clone(), call, subject, question, since });
        InputRequiredResult::new(Some([(INPUT_KEY.into(), input)].into()), Some(ticket))
    }

    /// Gives the request's answer to the call that it is for, and returns that call if it still waits.
    pub fn resume(&self, request: &CallToolRequestParams, repeated: &Subject) -> Option<C> {
        let ticket = request.request_state.as_ref()?;
        let reply = request.input_responses.as_ref()?.get(INPUT_KEY)?;
        let reply = ElicitResult::deserialize(reply).ok()?;
        let mut parked = lock(&self.0);
        let position = parked
            .iter()
            .position(|parked| parked.ticket == *ticket && parked.subject.is_same(repeated))?;
        let Parked { call, question, .. } = parked.remove(position)?;
        let (had_begun, answer) = (question.is_from_a_running_tool(), question.read(&reply));
        let was_waiting = question.answer(answer);
        (was_waiting || had_begun).then_some(call)
    }
}

/// Whether this ticket's question came from a tool that was running.
pub(super) fn had_begun(ticket: &str) -> bool {
    ticket.starts_with(RUNNING)
}
