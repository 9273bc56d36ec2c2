//! Approval by elicitation.
//!
//! An older client is asked while its request stays open. A current one gets the question as a
//! result, and calls again with the answer. Meanwhile the call is parked under a random ticket, so
//! an answer cannot be forged, moved to another call or used twice.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::{Peer, RequestContext};
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

use crate::printable::{one_line, printable};
use crate::session::PreparedCall;
use crate::toolbox::{Approval, ApprovalRequest, Approver};
use crate::util::lock;

const ANSWER_WAIT: Duration = Duration::from_mins(10);
/// Each holds a place in the queue, so a client's oldest make way.
const MAX_PARKED: usize = 256;
const INPUT_KEY: &str = "approval";

pub(super) fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let modes = context.client_capabilities().and_then(|client| client.elicitation);
    modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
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
    (Relay(sender), questions)
}

struct Relay(mpsc::Sender<Box<Question>>);

#[async_trait::async_trait]
impl Approver for Relay {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        let (reply, replied) = oneshot::channel();
        let _ = self.0.send(Question { request: request.clone(), reply }.into()).await;
        match tokio::time::timeout(ANSWER_WAIT, replied).await {
            Ok(Ok(answer)) => answer,
            _ => Approval::Unavailable,
        }
    }
}

/// A call's request for approval, on its way to the client.
pub(super) struct Question {
    request: ApprovalRequest,
    reply: oneshot::Sender<Approval>,
}

impl Question {
    /// Asks an older client, for as long as the call waits.
    pub async fn ask(&mut self, client: &Peer<RoleServer>) -> Approval {
        let form = self.form();
        tokio::select! {
            reply = client.create_elicitation(form) => reply.as_ref().map_or(Approval::Unavailable, approval_of),
            () = self.reply.closed() => Approval::Unavailable,
        }
    }

    pub fn answer(self, answer: Approval) {
        let _ = self.reply.send(answer);
    }

    /// A form with no field: to accept it is to approve.
    fn form(&self) -> ElicitRequestParams {
        let request = &self.request;
        let grants: String =
            request.grants.iter().map(|grant| format!("\n- {}", one_line(grant))).collect();
        let message = format!(
            "Run {} from the plugin {} (sha256 {:.12})?\nThe plugin may:{}\nArguments:\n{}",
            request.tool,
            one_line(&request.plugin),
            request.plugin_sha256,
            if grants.is_empty() { " use no files, network or settings" } else { &grants },
            printable(&format!("{:#}", request.arguments)),
        );
        ElicitRequestParams::FormElicitationParams {
            meta: None,
            message,
            requested_schema: ElicitationSchema::new(Default::default()),
        }
    }

    fn is_about(&self, call: &PreparedCall, caller: Option<&str>) -> bool {
        call.tool.as_ref().is_some_and(|offered| offered.tool.name == self.request.tool)
            && call.request.arguments.value == self.request.arguments
            && caller == self.request.caller.as_deref()
    }
}

/// One client's calls that wait for it to call again with an answer.
pub(super) struct ParkedCalls<C>(Mutex<VecDeque<Parked<C>>>);

struct Parked<C> {
    ticket: String,
    call: C,
    question: Question,
}

impl<C> Default for ParkedCalls<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<C> ParkedCalls<C> {
    /// Returns the result that puts the question to the client.
    pub fn park(&self, call: C, question: Question) -> InputRequiredResult {
        let ticket = hex::encode(rand::random::<[u8; 32]>());
        let input = InputRequest::Elicitation(ElicitRequest::new(question.form()));
        let mut parked = lock(&self.0);
        parked.retain(|parked| !parked.question.reply.is_closed());
        if parked.len() == MAX_PARKED {
            parked.pop_front();
        }
        parked.push_back(Parked { ticket: ticket.clone(), call, question });
        InputRequiredResult::new(Some([(INPUT_KEY.into(), input)].into()), Some(ticket))
    }

    /// Gives the request's answer to the call that it is for, and returns that call if it still waits.
    pub fn resume(
        &self,
        request: &CallToolRequestParams,
        repeated: &PreparedCall,
        caller: Option<&str>,
    ) -> Option<C> {
        let ticket = request.request_state.as_ref()?;
        let reply = request.input_responses.as_ref()?.get(INPUT_KEY)?;
        let reply = ElicitResult::deserialize(reply).ok()?;
        let mut parked = lock(&self.0);
        let position = parked.iter().position(|parked| {
            parked.ticket == *ticket && parked.question.is_about(repeated, caller)
        })?;
        let Parked { call, question, .. } = parked.remove(position)?;
        question.reply.send(approval_of(&reply)).ok()?;
        Some(call)
    }
}

fn approval_of(reply: &ElicitResult) -> Approval {
    if reply.action == ElicitationAction::Accept { Approval::Yes } else { Approval::No }
}
