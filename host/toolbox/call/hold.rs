//! Holds a running call at a request or a write, until a person has answered.
//!
//! Its tool is not polled meanwhile, so it does nothing. After a no it is dropped, so that it can
//! neither try another way nor claim that it has succeeded.

use std::sync::Arc;

use futures_util::future::{OptionFuture, poll_immediate};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::ActiveCall;
use super::approve::{Unanswered, not_approved, refusal};
use super::wait::{Admission, host_is_full};
use crate::activity::{Approval, Ledger};
use crate::guard::{Checkpoint, GuardedFolder, HeldStep};
use crate::sandbox::queue::HELD_SLOTS;
use crate::tool::Effect;
use crate::tool::manifest::Kind;
use crate::tool::text::clip;
use crate::toolbox::approvals::{MAX_UNANSWERED_BYTES, Question};
use crate::toolbox::nested::Parent;
use crate::toolbox::plugin::OfferedTool;
use crate::toolbox::state::StateLock;
use crate::toolbox::verdict::RunError;
use crate::toolbox::{Action, Answer};

/// What a held call counts as among those that wait, so that each has a slot of its own.
const HELD_BYTES: usize = MAX_UNANSWERED_BYTES / HELD_SLOTS;

/// The toolbox's side of a call's [`Checkpoint`].
pub(super) struct CallGuard {
    pub checkpoint: Arc<Checkpoint>,
    pub receiver: UnboundedReceiver<HeldStep>,
    pub ledger: Arc<Ledger>,
    pub state: Option<Arc<GuardedFolder>>,
}

/// A call that is running.
pub(super) struct Running<'r, 'a> {
    pub tool: &'r OfferedTool,
    pub admission: &'r mut Admission<'a>,
    pub guard: Option<CallGuard>,
    /// The call itself, if it calls others. Its clock and its slot are then there.
    pub as_parent: Option<&'r Parent>,
}

impl<'a> ActiveCall<'a> {
    /// Runs `work` within the admission's deadline, which each wait for an answer moves.
    pub(super) async fn run_holding<T>(
        &mut self,
        work: impl Future<Output = Result<T, RunError>>,
        call: &mut Running<'_, 'a>,
    ) -> Result<T, RunError> {
        let mut work = std::pin::pin!(work);
        loop {
            let next = OptionFuture::from(call.guard.as_mut().map(|guard| guard.receiver.recv()));
            let hold = tokio::select! {
                biased;
                Some(Some(hold)) = next => hold,
                ended = call.admission.deadline.enforce(&mut work) => {
                    return ended.map_err(RunError::Interrupted)?;
                }
            };
            if !hold.is_withdrawn() {
                Box::pin(self.settle(hold, call)).await?;
            }
        }
    }

    /// One question does for a step that is both a leak and a change.
    async fn settle(&mut self, hold: HeldStep, call: &mut Running<'_, 'a>) -> Result<(), RunError> {
        let Some(CallGuard { checkpoint, ledger, .. }) = &call.guard else { return Ok(()) };
        let (checkpoint, ledger, tool) = (checkpoint.clone(), ledger.clone(), call.tool);
        let (action, arguments) = (masked(&hold, &ledger), self.request.arguments.json.clone());
        let question = Question {
            tool,
            arguments: &arguments,
            options: self.options,
            user: self.entrance.user(),
            action: Some(&action),
            chain: call.as_parent.or(self.parent()),
        };
        let (approvals, reads) = (self.entrance.approvals(), self.entrance.reads());
        let note_change_denied = || {
            let remedy =
                read_only_remedy(tool).unwrap_or_else(|| tool_remedy(tool, "approval = false"));
            ledger.note_denial(&format!("make a change: {}", action.what), Some(remedy));
        };

        if let Some(leak) = &hold.leak {
            let decision = approvals.decide_leak(&question, leak, &hold.to, reads);
            let answered = self.hold_for(decision, call).await;
            let answered =
                answered.inspect_err(|_| ledger.note_held(&action.what, true, None, None))?;
            if let Some(answer) = answered {
                ledger.note_held(&action.what, true, Some(answer.approval), answer.by.clone());
                if answer.approval.is_granted() {
                    checkpoint.approve_leak(&hold);
                    hold.release();
                    return Ok(());
                }
                let what = format!("{}, after a sensitive place was read", clip(&action.what, 800));
                let is_to_itself = leak.places == [hold.to.clone()];
                let narrower = read_only_remedy(tool).filter(|_| is_to_itself);
                ledger.note_denial(&what, narrower.or(hold.details.remedy.clone()));
                if checkpoint.is_unapproved_change(&hold) && !tool.approved_in_advance {
                    note_change_denied();
                }
                return Err(leak_refused(&tool.tool.name, &action, answer));
            }
        }
        if checkpoint.is_unapproved_change(&hold) {
            let answered = self.hold_for(approvals.decide(&question), call).await;
            let answer =
                answered.inspect_err(|_| ledger.note_held(&action.what, false, None, None))?;
            let answer = answer.unwrap_or(Approval::YesForRun.into());
            ledger.note_held(&action.what, false, Some(answer.approval), answer.by.clone());
            self.note_answer(&answer);
            if !answer.approval.is_granted() {
                note_change_denied();
                return Err(RunError::WhileHeld(not_approved(&tool.tool.name, answer)));
            }
            checkpoint.approve_changes();
        }
        hold.release();
        Ok(())
    }

    /// Waits with the call's clock stopped. `None` stands for a yes that was given earlier.
    async fn hold_for(
        &mut self,
        decision: impl Future<Output = Option<Answer>>,
        call: &mut Running<'_, 'a>,
    ) -> Result<Option<Answer>, RunError> {
        let mut decision = std::pin::pin!(decision);
        let since = Instant::now();
        let _paused = call.as_parent.map(Parent::pause);
        let answer = match poll_immediate(&mut decision).await {
            Some(answer) => Ok(answer),
            None => self.wait_without_state(decision, call).await,
        };
        if call.as_parent.is_none() {
            self.time_on_approval += since.elapsed();
            let time_left = call.admission.deadline.at.map(|at| at - since);
            call.admission.deadline = self.deadline(time_left);
        }
        answer
    }

    /// A call that has not looked at its `[state]` yet takes its turn there later. One that has must
    /// keep it, or another call could change what it has read.
    async fn wait_without_state(
        &mut self,
        decision: impl Future<Output = Option<Answer>>,
        call: &mut Running<'_, '_>,
    ) -> Result<Option<Answer>, RunError> {
        let plugin = &*call.tool.plugin;
        let state = call.guard.as_ref().and_then(|guard| guard.state.as_ref());
        let Some((state, folder)) = state.zip(self.state_folder(plugin)) else {
            return self.wait_without_slot(decision, call).await;
        };
        let line = self.state_line(plugin);
        if state.is_used() {
            let _told = line.questions.begin();
            return self.wait_without_slot(decision, call).await;
        }
        call.admission.state = None;
        let answer = self.wait_without_slot(decision, call).await?;
        if is_yes(answer.as_ref()) {
            let _paused = self.parent().map(Parent::pause);
            let locked = self.deadline(None).enforce(StateLock::acquire(&line, &folder)).await;
            call.admission.state =
                Some(locked.map_err(RunError::Interrupted)?.map_err(|error| {
                    RunError::WhileHeld(self.host_error("open the tool's state", error.to_string()))
                })?);
        }
        Ok(answer)
    }

    /// The call waits in a slot for held calls, and after a yes for an ordinary one.
    async fn wait_without_slot(
        &mut self,
        decision: impl Future<Output = Option<Answer>>,
        call: &Running<'_, '_>,
    ) -> Result<Option<Answer>, RunError> {
        let (queue, depth, share) = (self.toolbox.runtime.queue(), self.depth(), self.share());
        // Whoever has the ordinary slots may be waiting for this plugin's state.
        let takes_a_slot_again = call.tool.plugin.policy.state.is_none();
        let mut slot = self.slot.take().or_else(|| call.as_parent?.take_slot());
        let waiting = async {
            let mut decision = std::pin::pin!(decision);
            let Some(slot) = &mut slot else { return decision.await };
            let answer = tokio::select! {
                biased;
                answer = &mut decision => return answer,
                () = queue.swap_for_held(slot) => decision.await,
            };
            if takes_a_slot_again && is_yes(answer.as_ref()) {
                *slot = queue.slot(depth, share.as_deref()).await;
            }
            answer
        };
        let answer = self.wait_for_answer(waiting, HELD_BYTES).await;
        match call.as_parent {
            Some(parent) => parent.put_slot(slot),
            None => self.slot = slot,
        }
        answer.map_err(|why| match why {
            Unanswered::Interrupted(how) => RunError::Interrupted(how),
            Unanswered::NoRoom => RunError::WhileHeld(host_is_full(&format!(
                "at most {HELD_SLOTS} running calls can wait for approval"
            ))),
        })
    }
}

fn tool_remedy(tool: &OfferedTool, line: &str) -> String {
    tool.plugin.policy.tools.remedy(&tool.tool.own_name, line)
}

/// For a tool that its MCP server calls read-only, which counts for nothing until the operator agrees.
fn read_only_remedy(tool: &OfferedTool) -> Option<String> {
    let is_hinted = tool.plugin.backend.manifest().kind == Kind::Mcp
        && tool.declared().effect == Effect::ReadOnly;
    is_hinted
        .then(|| tool_remedy(tool, "read_only = true   # if you believe the server, which says so"))
}

fn is_yes(answer: Option<&Answer>) -> bool {
    answer.is_none_or(|answer| answer.approval.is_granted())
}

fn masked(HeldStep { details, to, file, .. }: &HeldStep, ledger: &Ledger) -> Action {
    let text = |text: &String| ledger.redactor.text(text).into_owned();
    let whole = &details.content;
    let start = &whole[..whole.len().min(Action::MAX_CONTENT_BYTES)];
    Action {
        what: text(&details.what),
        to: to.clone(),
        is_write: file.is_some(),
        host: details.host.as_ref().map(text),
        headers: details.headers.iter().map(text).collect(),
        content: ledger.redactor.start_of(start, start.len() < whole.len()),
        content_bytes: whole.len() as u64,
    }
}

fn leak_refused(tool: &str, action: &Action, answer: Answer) -> RunError {
    // A server's command line is the operator's to know, and the rest the model has no need of.
    let step = match &action.host {
        Some(host) => format!("send a request to {host}"),
        None => "pass on data".into(),
    };
    let risk = "since private data has been read in this conversation";
    let refused = format!("the user did not let `{tool}` {step}, {risk}");
    let unasked = format!(
        "`{tool}` needs approval to {step}, {risk}, and nobody could be asked; the operator can allow it with `may_receive` in its policy"
    );
    RunError::WhileHeld(refusal(answer, refused, unasked))
}
