//! Holds a running call at a request or a write, until a person has answered.
//!
//! Its tool is not polled meanwhile, so it does nothing. After a no it is dropped, so that it can
//! neither try another way nor claim that it has succeeded.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::future::{OptionFuture, poll_immediate};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::ActiveCall;
use super::approve::{Unanswered, no_room, not_approved, refusal};
use super::wait::Admission;
use crate::activity::Ledger;
use crate::guard::{Attempt, Checkpoint, GuardedFolder, Hold};
use crate::sandbox::queue::HELD_SLOTS;
use crate::tool::text::clip;
use crate::toolbox::approvals::{MAX_UNANSWERED_BYTES, Question};
use crate::toolbox::nested::Parent;
use crate::toolbox::plugin::OfferedTool;
use crate::toolbox::state::StateLock;
use crate::toolbox::verdict::RunError;
use crate::toolbox::{Action, Answer};

/// What a held call counts as among those that wait, so that each has a slot of its own. It is also
/// the most that a question has of the content.
const HELD_BYTES: usize = MAX_UNANSWERED_BYTES / HELD_SLOTS;

/// The toolbox's side of a call's [`Checkpoint`].
pub(super) struct Holds {
    pub checkpoint: Arc<Checkpoint>,
    pub receiver: UnboundedReceiver<Hold>,
    pub ledger: Arc<Ledger>,
    pub state: Option<Arc<GuardedFolder>>,
}

/// A call that is running.
pub(super) struct Running<'r, 'p> {
    pub tool: &'p OfferedTool,
    pub admission: &'r mut Admission<'p>,
    pub holds: Option<Holds>,
    /// The call itself, if it calls others. Its clock and its slot are then there.
    pub as_parent: Option<&'r Parent>,
}

impl<'a> ActiveCall<'a> {
    /// Runs `work` within the admission's deadline, which each wait for an answer moves.
    pub(super) async fn run_holding<'p, T>(
        &mut self,
        work: impl Future<Output = Result<T, RunError>>,
        call: &mut Running<'_, 'p>,
    ) -> Result<T, RunError>
    where
        'a: 'p,
    {
        let mut work = std::pin::pin!(work);
        loop {
            let next = OptionFuture::from(call.holds.as_mut().map(|holds| holds.receiver.recv()));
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
    async fn settle<'p>(&mut self, hold: Hold, call: &mut Running<'_, 'p>) -> Result<(), RunError>
    where
        'a: 'p,
    {
        let Some(Holds { checkpoint, ledger, .. }) = &call.holds else { return Ok(()) };
        let (checkpoint, ledger, tool) = (checkpoint.clone(), ledger.clone(), call.tool);
        let (action, arguments) =
            (masked(&hold.attempt, &ledger), self.request.arguments.json.clone());
        let question = Question {
            tool,
            arguments: &arguments,
            options: self.options,
            action: Some(&action),
            chain: call.as_parent.or(self.parent()),
        };
        let (approvals, reads) = (self.entrance.approvals(), self.entrance.reads());
        let note_change_denied = || {
            let remedy = tool.plugin.policy.tools.approval_remedy(&tool.tool.own_name);
            ledger.note_denial(&format!("make a change: {}", action.what), Some(remedy));
        };

        if let Some(leak) = &hold.leak {
            let decision = approvals.decide_leak(&question, leak, &hold.to, reads);
            let answered = self.hold_for(decision, call).await;
            let answered = answered.inspect_err(|_| ledger.note_held(&action.what, true, None))?;
            if let Some(answer) = answered {
                ledger.note_held(&action.what, true, Some(answer.approval));
                if answer.approval.is_granted() {
                    checkpoint.approve_leak(&hold);
                    hold.release();
                    return Ok(());
                }
                let what = format!("{}, after a sensitive place was read", clip(&action.what, 800));
                ledger.note_denial(&what, hold.attempt.remedy.clone());
                if checkpoint.is_unapproved_change(&hold) && !tool.approved_in_advance {
                    note_change_denied();
                }
                return Err(leak_refused(&tool.tool.name, &action, answer));
            }
        }
        if checkpoint.is_unapproved_change(&hold) {
            let answered = self.hold_for(approvals.decide(&question), call).await;
            let answer = answered.inspect_err(|_| ledger.note_held(&action.what, false, None))?;
            ledger.note_held(&action.what, false, Some(answer.approval));
            self.info.approval = Some(answer.approval);
            if !answer.approval.is_granted() {
                note_change_denied();
                return Err(RunError::NotApproved(not_approved(&tool.tool.name, answer)));
            }
            checkpoint.approve_changes();
        }
        hold.release();
        Ok(())
    }

    /// Waits with the call's clock stopped, and lets other calls have what it can do without.
    async fn hold_for<'p, T>(
        &mut self,
        decision: impl Future<Output = T>,
        call: &mut Running<'_, 'p>,
    ) -> Result<T, RunError>
    where
        'a: 'p,
    {
        let mut decision = std::pin::pin!(decision);
        let since = Instant::now();
        let _paused = call.as_parent.map(Parent::pause);
        let answer = match poll_immediate(&mut decision).await {
            Some(answer) => Ok(answer),
            None => self.wait_aside(decision, call).await,
        };
        if call.as_parent.is_none() {
            self.time_on_approval += since.elapsed();
            let time_left = call.admission.deadline.at.map(|at| at - since);
            call.admission.deadline = self.deadline(time_left);
        }
        answer
    }

    async fn wait_aside<T>(
        &mut self,
        decision: impl Future<Output = T>,
        call: &mut Running<'_, '_>,
    ) -> Result<T, RunError> {
        let (plugin, queue) = (&*call.tool.plugin, self.toolbox.runtime.queue());
        // A call that has not looked at its state yet can take its turn there later.
        let state = call.holds.as_ref().and_then(|holds| holds.state.as_ref());
        let is_unused = state.is_some_and(|state| !state.is_used());
        let root =
            call.admission.state.take_if(|_| is_unused).and_then(|_| self.state_root(plugin));
        let _counted =
            call.admission.state.as_ref().map(|_| StateHold::new(&plugin.limiters.state_holds));

        let mut slot = self.slot.take().or_else(|| call.as_parent?.take_slot());
        let answer = {
            let mut waiting = std::pin::pin!(self.wait_for_answer(decision, HELD_BYTES));
            let swapping = OptionFuture::from(slot.as_mut().map(|slot| queue.swap_for_held(slot)));
            tokio::select! {
                biased;
                answer = &mut waiting => answer,
                _ = swapping => waiting.await,
            }
        };
        self.slot = slot;
        let answer = answer.map_err(|why| match why {
            Unanswered::Interrupted(how) => RunError::Interrupted(how),
            Unanswered::NoRoom => RunError::NotApproved(no_room()),
        })?;
        if let Some(root) = root {
            let _paused = self.parent().map(Parent::pause);
            let locked = self.deadline(None).enforce(StateLock::acquire(plugin, root)).await;
            let locked = locked.map_err(RunError::Interrupted)?;
            let failed =
                |error: std::io::Error| self.host_error("open the tool's state", error.to_string());
            call.admission.state = Some(locked.map_err(failed).map_err(RunError::NotApproved)?);
        }
        Ok(answer)
    }
}

/// Tells the calls that wait for a plugin's `[state]` that a person is why.
struct StateHold<'a>(&'a AtomicU64);

impl<'a> StateHold<'a> {
    fn new(count: &'a AtomicU64) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for StateHold<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

fn masked(attempt: &Attempt, ledger: &Ledger) -> Action {
    let text = |text: &String| ledger.redactor.text(text).into_owned();
    let (whole, mut stream) = (&attempt.content, ledger.redactor.stream());
    let mut content = stream.push(&whole[..whole.len().min(HELD_BYTES)]);
    // A cut may fall inside a secret, so what could start one is dropped.
    if whole.len() <= HELD_BYTES {
        content.extend(stream.finish());
    }
    Action {
        what: text(&attempt.what),
        host: attempt.host.as_ref().map(text),
        headers: attempt.headers.iter().map(text).collect(),
        content: String::from_utf8_lossy(&content).into_owned(),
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
    RunError::NotApproved(refusal(answer, refused, unasked))
}
