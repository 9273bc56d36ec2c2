//! Approval by elicitation.
//!
//! An older client is asked while its request stays open. A current one gets the question as a
//! result, and calls again with the answer. Meanwhile the call is parked under a random ticket, so
//! an answer cannot be forged, moved to another call or used twice.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::{Peer, RequestContext};
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

use super::http;
use super::outbox::Outbox;
use crate::activity::Approval;
use crate::json::Json;
use crate::offload;
use crate::printable::one_line;
use crate::session::PreparedCall;
use crate::shown::{ShownAction, ShownArguments, chain_line};
use crate::toolbox::{Answer, ApprovalRequest, Approver};
use crate::util::lock;

const ANSWER_WAIT: Duration = Duration::from_mins(10);
/// Each holds a result that nobody may come for.
const MAX_WITHDRAWN: usize = 16;
const INPUT_KEY: &str = "approval";
const YES_OR_NO: &str = "approve";
const REASON: &str = "reason";
const FOR_THE_HOST: &str = "always_to_this_host";
/// How a ticket starts if its call had begun.
const RUNNING: &str = "running-";

pub(super) fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let modes = context.client_capabilities().and_then(|client| client.elicitation);
    let has_a_way = is_asked_in_a_result(context) || !http::takes_only_json(&context.extensions);
    has_a_way && modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// Whether the client's revision takes a question as the result of its call.
pub(super) fn is_asked_in_a_result(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

/// An approver for one call, and the questions that it passes on.
pub(super) fn relay() -> (impl Approver, mpsc::Receiver<Box<Question>>) {
    let (sender, questions) = mpsc::channel(1);
    (Relay { sender, has_given_up: false.into() }, questions)
}

struct Relay {
    sender: mpsc::Sender<Box<Question>>,
    /// A script may have many more questions, and each would wait as long for a client that has gone.
    has_given_up: AtomicBool,
}

#[async_trait::async_trait]
impl Approver for Relay {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        self.answer(request).await.approval
    }

    async fn answer(&self, request: &ApprovalRequest) -> Answer {
        if self.has_given_up.load(Relaxed) {
            return Approval::Unavailable.into();
        }
        let (reply, replied) = oneshot::channel();
        let asking = async {
            let _ = self.sender.send(Question { request: request.clone(), reply }.into()).await;
            replied.await.ok()
        };
        let answered = tokio::time::timeout(ANSWER_WAIT, asking).await;
        self.has_given_up.store(answered.is_err(), Relaxed);
        answered.ok().flatten().unwrap_or(Approval::Unavailable.into())
    }

    async fn answer_leak(&self, request: &ApprovalRequest) -> Answer {
        self.answer(request).await
    }
}

/// A call's request for approval, on its way to the client.
pub(super) struct Question {
    request: ApprovalRequest,
    reply: oneshot::Sender<Answer>,
}

impl Question {
    /// Asks an older client, for as long as the call waits.
    pub async fn ask(&mut self, client: &Peer<RoleServer>, form: ElicitRequestParams) -> Answer {
        let reply = tokio::select! {
            reply = client.create_elicitation(form) => reply.ok(),
            () = self.reply.closed() => None,
        };
        reply.map_or(Approval::Unavailable.into(), |reply| self.answer_in(&reply))
    }

    /// A client that shows no fields accepts with no content. That is a yes, but never to a leak.
    fn answer_in(&self, reply: &ElicitResult) -> Answer {
        let field = |name| reply.content.as_ref().and_then(|content| content.get(name));
        let reason = field(REASON).and_then(|reason| reason.as_str()).unwrap_or_default();
        let unsaid = reason.trim().is_empty() && !self.is_leak();
        let is_yes = field(YES_OR_NO).map_or(unsaid, |yes| *yes == true);
        if reply.action != ElicitationAction::Accept || !is_yes {
            return Answer::no(reason);
        }
        let is_for_the_host = field(FOR_THE_HOST).is_some_and(|always| *always == true);
        if is_for_the_host && self.is_leak_to_a_host() {
            Approval::YesForRun
        } else {
            Approval::Yes
        }
        .into()
    }

    fn is_leak(&self) -> bool {
        !self.request.reads.is_empty()
    }

    fn is_leak_to_a_host(&self) -> bool {
        self.is_leak() && self.request.action.as_ref().is_some_and(|action| action.host.is_some())
    }

    /// Its call has stopped waiting.
    pub fn is_withdrawn(&self) -> bool {
        self.reply.is_closed()
    }

    /// It comes from a tool that is running, and that may have done part of its work.
    fn is_from_a_running_tool(&self) -> bool {
        !self.request.chain.is_empty() || self.request.action.is_some()
    }

    pub fn answer(self, answer: Answer) {
        let _ = self.reply.send(answer);
    }

    /// Its yes or no is required, since some clients accept a form with no field by themselves.
    pub async fn form(&self, outbox: &Arc<Outbox>) -> ElicitRequestParams {
        let (request, outbox) = (self.request.clone(), outbox.clone());
        let message = offload::by_size(request.arguments_text().len(), move || {
            outbox.text(message(&request))
        });
        let title = if self.request.action.is_some() { "Allow this?" } else { "Run this call?" };
        let mut fields =
            ElicitationSchema::builder().required_bool_with(YES_OR_NO, |field| field.title(title));
        if self.is_leak_to_a_host() {
            let title = "Also allow further requests to this host, until more is read";
            fields = fields.optional_bool_with(FOR_THE_HOST, |field| field.title(title));
        }
        let requested_schema = fields
            .optional_string_with(REASON, |field| field.title("If not, a reason for the model"))
            .build_unchecked();
        ElicitRequestParams::FormElicitationParams {
            meta: None,
            message: message.await,
            requested_schema,
        }
    }
}

/// A dialog shows the start of a text, so long values come last.
fn message(request: &ApprovalRequest) -> String {
    if let Some(action) = &request.action {
        let title = if request.reads.is_empty() { "" } else { "Possible leak: " };
        return title.to_owned() + &ShownAction::brief(request, action).text;
    }
    let grants: String =
        request.grants.iter().map(|grant| format!("\n- {}", one_line(grant))).collect();
    let ShownArguments { outline, long_values } = ShownArguments::of(request.arguments_text());
    let mut message = format!(
        "Run {} from the plugin {} (sha256 {:.12})?\n{}The plugin may:{}\nArguments:\n{outline}",
        request.tool,
        one_line(&request.plugin),
        request.plugin_sha256,
        chain_line(request),
        if grants.is_empty() { " use no files, network or settings" } else { &grants },
    );
    if !long_values.is_empty() {
        message.extend(["\n", &long_values]);
    }
    message
}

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
        let (had_begun, answer) = (question.is_from_a_running_tool(), question.answer_in(&reply));
        let was_waiting = question.reply.send(answer).is_ok();
        (was_waiting || had_begun).then_some(call)
    }
}

/// Whether this ticket's question came from a tool that was running.
pub(super) fn had_begun(ticket: &str) -> bool {
    ticket.starts_with(RUNNING)
}
