//! Takes one `tools/call` through its client's session, asking the client for approval on the way.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::{CallToolRequestParams, CallToolResponse, InputRequiredResult};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use tokio::sync::mpsc;
use tokio::task::JoinError;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::account::{self, SignedIn};
use super::approval::{self, Question};
use super::message::{InputShare, RawArguments};
use super::outbox::UserOutbox;
use super::parked::{self, ParkedCalls, Subject};
use super::{Server, http, results};
use crate::session::{PreparedCall, Session};
use crate::tool::{ErrorCode, ToolError};
use crate::toolbox::{CallOptions, CallReport, Entrance};

/// What belongs to one MCP session, or to all clients that have none.
pub(super) struct ClientState {
    pub session: Session,
    parked: ParkedCalls<RunningCall>,
}

/// A call that has been handed to a session. It is cancelled when this is dropped.
struct RunningCall {
    /// It can fail only once the call is on a task of its own, by a panic there.
    report: BoxFuture<'static, Result<CallReport, JoinError>>,
    is_on_a_task: bool,
    questions: mpsc::Receiver<Box<Question>>,
    cancel: CancellationToken,
    _cancel_on_drop: DropGuard,
}

/// How far a call got within one request.
enum Waited {
    Finished(Box<CallReport>),
    /// The client must call again with its answer.
    NeedsInput(InputRequiredResult),
}

impl ClientState {
    pub fn new(session: Session) -> Self {
        Self { session, parked: ParkedCalls::default() }
    }

    /// The session, with the tools of whoever sends this request.
    pub fn session_of(&self, signed_in: Option<&SignedIn>) -> Session {
        let mut session = self.session.clone();
        session.user = signed_in.map(|signed_in| signed_in.user.clone());
        session
    }

    pub async fn call(
        &self,
        server: &Server,
        request: CallToolRequestParams,
        arguments: RawArguments,
        options: CallOptions,
        context: &mut RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let session = self.session_of(SignedIn::of(&context.extensions));
        let mut prepared = session.prepare(&request.name, arguments.text.into()).await;
        drop(arguments.share);
        // A call through another tool has that tool's name and schema, as far as the client knows.
        let is_direct = prepared.request.name == request.name;
        let has_schema = !server.text_only
            && prepared.tool.as_ref().is_some_and(|t| t.tool.structured_output().is_some());

        let subject = Subject::of(&prepared, options.caller.as_deref());
        let call = match self.parked.resume(&request, &subject) {
            Some(call) => call,
            None => {
                refuse_to_start_again(&request, &mut prepared);
                Self::start(server, session, prepared, options, context)
            }
        };
        let report =
            match self.wait(server, call, subject, context).await.map_err(results::internal)? {
                Waited::Finished(report) => *report,
                Waited::NeedsInput(question) => return Ok(question.into()),
            };
        match report.result {
            // A plugin may return this code too, and that is a result like any other.
            Err(error)
                if error.error_code == ErrorCode::UNKNOWN_TOOL && is_direct && !report.started =>
            {
                Err(ErrorData::invalid_params(
                    error.message.clone(),
                    serde_json::to_value(error).ok(),
                ))
            }
            result => Ok(results::to_mcp(
                result,
                is_direct && has_schema,
                &self.session.pager,
                &outbox(server, context),
            )?
            .into()),
        }
    }

    fn start(
        server: &Server,
        session: Session,
        call: PreparedCall,
        options: CallOptions,
        context: &RequestContext<RoleServer>,
    ) -> RunningCall {
        let (relay, questions) = approval::relay();
        let cancel =
            http::end_of_session(&context.extensions).unwrap_or(&server.closed).child_token();
        let mut options = options.cancel(cancel.clone());
        if !session.approvals().is_external && approval::can_ask(context) {
            options = options.approver(relay);
            options.approver_reads_text = true;
        }
        let stop = cancel.clone();
        let report = async move {
            let mut running = std::pin::pin!(session.run(call, options));
            tokio::select! {
                biased;
                () = account::removal(session.user()) => stop.cancel(),
                report = &mut running => return Ok(report),
            }
            Ok(running.await)
        };
        let report = report.boxed();
        let _cancel_on_drop = cancel.clone().drop_guard();
        RunningCall { report, is_on_a_task: false, questions, cancel, _cancel_on_drop }
    }

    async fn wait(
        &self,
        server: &Server,
        mut call: RunningCall,
        subject: Subject,
        context: &mut RequestContext<RoleServer>,
    ) -> Result<Waited, JoinError> {
        // A reload while the call waits brings a second question, and so may each nested call.
        loop {
            let mut question = tokio::select! {
                biased;
                report = &mut call.report => return Ok(Waited::Finished(report?.into())),
                Some(question) = call.questions.recv() => question,
                () = context.ct.cancelled() => return call.end_as_cancelled().await,
            };
            // On a task of its own, the call can time out and be logged while nothing waits for it.
            if !call.is_on_a_task {
                let task = server.calls.spawn(call.report);
                (call.report, call.is_on_a_task) = (async { task.await? }.boxed(), true);
            }
            if question.is_withdrawn() {
                continue;
            }
            let form = question.form(outbox(server, context)).await;
            if approval::is_asked_in_a_result(context) {
                return Ok(Waited::NeedsInput(self.parked.park(call, subject, *question, form)));
            }
            // The answer comes by the same input, which this request must then not keep from being read.
            context.extensions.remove::<InputShare>();
            match context.ct.run_until_cancelled(question.ask(&context.peer, form)).await {
                Some(reply) => _ = question.answer(reply),
                None => return call.end_as_cancelled().await,
            }
        }
    }
}

fn outbox(server: &Server, context: &RequestContext<RoleServer>) -> UserOutbox {
    server.outbox.of(SignedIn::of(&context.extensions).map(|signed_in| &*signed_in.user))
}

/// An answer that finds no call starts a new one, which asks again. But a tool that calls others,
/// or that the guard holds, asks in the middle of its work, so that would do the first part twice.
fn refuse_to_start_again(request: &CallToolRequestParams, call: &mut PreparedCall) {
    let calls_others = call.tool.as_ref().is_some_and(|tool| tool.plugin.policy.calls.is_some());
    let ticket = request.request_state.as_deref();
    if ticket.is_some_and(|ticket| calls_others || parked::had_begun(ticket)) {
        let message = "this answer is for no call that waits, and the call is not run again: if the question came while it ran, part of its work may have been done";
        call.request.refusal = Some(ToolError::permanent(ErrorCode::CANCELLED, message));
    }
}

impl RunningCall {
    /// Unlike dropping the call, this lets it write its last event.
    async fn end_as_cancelled(self) -> Result<Waited, JoinError> {
        self.cancel.cancel();
        Ok(Waited::Finished(self.report.await?.into()))
    }
}
