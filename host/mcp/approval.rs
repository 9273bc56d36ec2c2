//! Approval by elicitation.
//!
//! An older client is asked while its request stays open. A current one gets the question as a
//! result, and calls again with the answer: see [`super::parked`].

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema, ProtocolVersion,
};
use rmcp::service::{Peer, RequestContext};
use tokio::sync::{mpsc, oneshot};

use super::http;
use super::outbox::UserOutbox;
use crate::activity::Approval;
use crate::offload;
use crate::shown;
use crate::toolbox::{Answer, ApprovalRequest, Approver};

pub(super) const ANSWER_WAIT: Duration = Duration::from_mins(10);
const YES_OR_NO: &str = "approve";
const REASON: &str = "reason";
const SHOW_ALL: &str = "show_all";
const FOR_THE_HOST: &str = "always_to_this_host";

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
        let ask = async |shows_all| {
            let (reply, replied) = oneshot::channel();
            let question = Question { request: request.clone(), shows_all, reply };
            let _ = self.sender.send(question.into()).await;
            replied.await.ok()
        };
        let asking = async {
            let mut reply = ask(false).await?;
            if matches!(reply, Reply::ShowAll) {
                reply = ask(true).await?;
            }
            match reply {
                Reply::Answer(answer) => Some(answer),
                Reply::ShowAll => Some(Approval::No.into()),
            }
        };
        let answered = tokio::time::timeout(ANSWER_WAIT, asking).await;
        self.has_given_up.store(answered.is_err(), Relaxed);
        let answer = answered.ok().flatten().unwrap_or(Approval::Unavailable.into());
        match &request.user {
            Some(user) if answer.approval != Approval::Unavailable => answer.by(user),
            _ => answer,
        }
    }

    async fn answer_leak(&self, request: &ApprovalRequest) -> Answer {
        self.answer(request).await
    }
}

/// A call's request for approval, on its way to the client.
pub(super) struct Question {
    request: ApprovalRequest,
    /// However many screens that takes.
    shows_all: bool,
    reply: oneshot::Sender<Reply>,
}

pub(super) enum Reply {
    Answer(Answer),
    /// The person wants to see what the question left out.
    ShowAll,
}

impl Question {
    /// Asks an older client, for as long as the call waits.
    pub async fn ask(&mut self, client: &Peer<RoleServer>, form: ElicitRequestParams) -> Reply {
        let reply = tokio::select! {
            reply = client.create_elicitation(form) => reply.ok(),
            () = self.reply.closed() => None,
        };
        reply.map_or(Reply::Answer(Approval::Unavailable.into()), |reply| self.read(&reply))
    }

    /// A client that shows no fields accepts with no content. That is a yes, but never to a leak.
    pub fn read(&self, reply: &ElicitResult) -> Reply {
        let field = |name| reply.content.as_ref().and_then(|content| content.get(name));
        let reason = field(REASON).and_then(|reason| reason.as_str()).unwrap_or_default();
        let is_ticked = |name| field(name).is_some_and(|value| *value == true);
        let unsaid = reason.trim().is_empty() && !self.request.is_leak() && !is_ticked(SHOW_ALL);
        let is_yes = field(YES_OR_NO).map_or(unsaid, |yes| *yes == true);
        let is_accepted = reply.action == ElicitationAction::Accept;
        if is_accepted && !is_yes && is_ticked(SHOW_ALL) {
            return Reply::ShowAll;
        }
        Reply::Answer(if !is_accepted || !is_yes {
            Answer::no(reason)
        } else if is_ticked(FOR_THE_HOST) && self.is_leak_to_a_host() {
            Approval::YesForRun.into()
        } else {
            Approval::Yes.into()
        })
    }

    fn is_leak_to_a_host(&self) -> bool {
        self.request.is_leak()
            && self.request.action.as_ref().is_some_and(|action| action.host.is_some())
    }

    /// Its call has stopped waiting.
    pub fn is_withdrawn(&self) -> bool {
        self.reply.is_closed()
    }

    /// It comes from a tool that is running, and that may have done part of its work.
    pub fn is_from_a_running_tool(&self) -> bool {
        !self.request.chain.is_empty() || self.request.action.is_some()
    }

    /// Whether its call was still waiting.
    pub fn answer(self, reply: Reply) -> bool {
        self.reply.send(reply).is_ok()
    }

    /// Its yes or no is required, since some clients accept a form with no field by themselves.
    pub async fn form(&self, outbox: UserOutbox) -> ElicitRequestParams {
        let (request, shows_all) = (self.request.clone(), self.shows_all);
        let (message, is_whole) = offload::by_size(request.bytes(), move || {
            let (text, is_whole) = shown::question(&request, shows_all);
            (outbox.text(text), is_whole)
        })
        .await;
        let title = if self.request.action.is_some() { "Allow this?" } else { "Run this call?" };
        let mut fields =
            ElicitationSchema::builder().required_bool_with(YES_OR_NO, |field| field.title(title));
        if self.is_leak_to_a_host() {
            let title = "Also allow further requests to this host, until more is read";
            fields = fields.optional_bool_with(FOR_THE_HOST, |field| field.title(title));
        }
        if !is_whole {
            let title = "Not yet: show me what is left out";
            fields = fields.optional_bool_with(SHOW_ALL, |field| field.title(title));
        }
        let requested_schema = fields
            .optional_string_with(REASON, |field| field.title("If not, a reason for the model"))
            .build_unchecked();
        ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema }
    }
}
