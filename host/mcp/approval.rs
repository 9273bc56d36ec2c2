//! Approval by elicitation.
//!
//! An older client is asked while its request stays open. A current one gets the question as a
//! result, and calls again with the answer. Meanwhile the call waits here under a random ticket, so
//! an answer cannot be forged, moved to another call or used twice.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use super::Server;
use super::results::internal;
use crate::tool::text::{one_line, printable};
use crate::toolbox::{Approval, ApprovalRequest, Approver, CallOptions, CallReport};
use crate::util::lock;

const ANSWER_WAIT: Duration = Duration::from_mins(10);
/// Each holds a place in the queue, so the oldest make way.
const MAX_PARKED: usize = 256;
const INPUT_KEY: &str = "approval";

type Question = (ElicitRequestParams, oneshot::Sender<Approval>);

pub(super) enum Step {
    Finished(Box<CallReport>),
    Ask(InputRequiredResult),
}

/// A call on a task of its own. It is cancelled when this is dropped.
struct Attended {
    tool: String,
    arguments: Value,
    questions: mpsc::Receiver<Question>,
    report: JoinHandle<CallReport>,
    _cancel: DropGuard,
}

#[derive(Default)]
pub(super) struct Parked(Mutex<VecDeque<(String, Attended, oneshot::Sender<Approval>)>>);

impl Parked {
    fn park(&self, call: Attended, answer: oneshot::Sender<Approval>) -> String {
        let ticket = hex::encode(rand::random::<[u8; 32]>());
        let mut parked = lock(&self.0);
        parked.retain(|(_, _, answer)| !answer.is_closed());
        if parked.len() == MAX_PARKED {
            parked.pop_front();
        }
        parked.push_back((ticket.clone(), call, answer));
        ticket
    }

    /// The call that this request answers, if it still waits here.
    fn resume(&self, request: &CallToolRequestParams, arguments: &Value) -> Option<Attended> {
        let reply =
            ElicitResult::deserialize(request.input_responses.as_ref()?.get(INPUT_KEY)?).ok()?;
        let mut parked = lock(&self.0);
        let is_for = |(ticket, call, _): &(String, Attended, _)| {
            Some(ticket) == request.request_state.as_ref()
                && call.tool == request.name
                && call.arguments == *arguments
        };
        let position = parked.iter().position(is_for)?;
        let (_, call, answer) = parked.remove(position)?;
        answer.send(verdict(&reply)).ok().map(|()| call)
    }
}

struct Relay(mpsc::Sender<Question>);

#[async_trait::async_trait]
impl Approver for Relay {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send((form(request), answer)).await;
        tokio::time::timeout(ANSWER_WAIT, answered)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or(Approval::Unavailable)
    }
}

pub(super) fn is_current(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

pub(super) fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let modes = context.client_capabilities().and_then(|client| client.elicitation);
    modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub(super) async fn call(
    server: &Server,
    request: CallToolRequestParams,
    arguments: Value,
    options: CallOptions,
    context: &RequestContext<RoleServer>,
) -> Result<Step, ErrorData> {
    let resumed = server.parked.resume(&request, &arguments);
    let mut call =
        resumed.unwrap_or_else(|| start(server, request.name.into(), arguments, options));
    let is_current = is_current(context);
    let work = async move {
        // A reload while the call waits brings a second question.
        while let Some((question, mut answer)) = call.questions.recv().await {
            if is_current {
                let input =
                    [(INPUT_KEY.into(), InputRequest::Elicitation(ElicitRequest::new(question)))];
                return Ok(Step::Ask(InputRequiredResult::new(
                    Some(input.into()),
                    Some(server.parked.park(call, answer)),
                )));
            }
            let reply = tokio::select! {
                reply = context.peer.create_elicitation(question) => reply.ok(),
                () = answer.closed() => None,
            };
            let _ = answer.send(reply.as_ref().map_or(Approval::Unavailable, verdict));
        }
        Ok(Step::Finished((&mut call.report).await.map_err(internal)?.into()))
    };
    context
        .ct
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(internal("the call was cancelled")))
}

fn start(server: &Server, tool: String, arguments: Value, options: CallOptions) -> Attended {
    let (relay, questions) = mpsc::channel(1);
    let cancel = server.closed.child_token();
    let options = options.approver(Relay(relay)).cancel(cancel.clone());
    let (toolbox, name, value) = (server.toolbox.clone(), tool.clone(), arguments.clone());
    let report = server.calls.spawn(async move { toolbox.call_with(&name, value, options).await });
    Attended { tool, arguments, questions, report, _cancel: cancel.drop_guard() }
}

/// A form with no field: to accept it is to approve.
fn form(request: &ApprovalRequest) -> ElicitRequestParams {
    let grants: String =
        request.grants.iter().map(|grant| format!("\n- {}", one_line(grant))).collect();
    let message = format!(
        "Run {} from the plugin {} (sha256 {})?\nThe plugin may:{}\nArguments:\n{}",
        request.tool,
        one_line(&request.plugin),
        &request.plugin_sha256[..12],
        if grants.is_empty() { " use no files, network or settings" } else { &grants },
        printable(&format!("{:#}", request.arguments)),
    );
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema: ElicitationSchema::new(Default::default()),
    }
}

fn verdict(reply: &ElicitResult) -> Approval {
    if reply.action == ElicitationAction::Accept { Approval::Yes } else { Approval::No }
}
