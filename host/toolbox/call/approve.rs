//! Approval of a call before it starts, and the wait for any answer.

use futures_util::future::poll_immediate;
use tokio::time::Instant;

use super::wait::host_is_full;
use super::{ActiveCall, never_started};
use crate::activity::Approval;
use crate::offload::SMALL_BYTES;
use crate::tool::text::size;
use crate::tool::{ErrorCode, ToolError};
use crate::toolbox::Answer;
use crate::toolbox::approvals::{MAX_UNANSWERED_BYTES, Question};
use crate::toolbox::deadline::Interrupted;
use crate::toolbox::nested::Parent;
use crate::toolbox::plugin::OfferedTool;
use crate::toolbox::state::OpenQuestions;

/// Why a wait ended without an answer.
pub(super) enum Unanswered {
    Interrupted(Interrupted),
    /// It had to give way to other calls that wait.
    NoRoom,
}

impl ActiveCall<'_> {
    /// Approves the call if its arguments are `preapproved`, and else asks if its tool always does.
    pub(super) async fn approve(&mut self, tool: &OfferedTool) -> Result<(), ToolError> {
        let would_ask =
            tool.tool.needs_approval || tool.asks_about_changes(self.entrance.is_guarded());
        if self.approved.is_some() || !would_ask {
            return Ok(());
        }
        if let Some(schema) = tool.plugin.policy.tools.preapproved(&tool.tool.own_name)
            && Box::pin(self.validate(tool, schema)).await?.is_ok()
        {
            self.info.approval = Some(Approval::InAdvance);
            self.approved = Some(tool.plugin.clone());
        } else if tool.tool.needs_approval {
            Box::pin(self.ask_before_start(tool)).await?;
        }
        Ok(())
    }

    async fn ask_before_start(&mut self, tool: &OfferedTool) -> Result<(), ToolError> {
        let (asked, arguments) = (Instant::now(), self.request.arguments.json.clone());
        let (options, user, chain) = (self.options, self.entrance.user(), self.parent());
        let question = Question { tool, arguments: &arguments, options, user, action: None, chain };
        let mut decision = std::pin::pin!(self.entrance.approvals().decide(&question));
        let answer = match poll_immediate(&mut decision).await {
            Some(answer) => Ok(answer),
            None => self.wait_for_answer(decision, SMALL_BYTES).await,
        };
        self.time_on_approval += asked.elapsed();
        let answer = answer.map_err(Unanswered::before_start)?;
        let answer = answer.unwrap_or(Approval::YesForRun.into());
        self.note_answer(&answer);
        if !answer.approval.is_granted() {
            return Err(not_approved(&tool.tool.name, answer));
        }
        self.approved = Some(tool.plugin.clone());
        self.join_queue()
    }

    pub(super) fn note_answer(&mut self, answer: &Answer) {
        self.info.approval = Some(answer.approval);
        self.info.approver.clone_from(&answer.by);
    }

    /// Waits aside, and tells whoever waits for the `[state]` of a call above this one why.
    pub(super) async fn wait_for_answer<T>(
        &mut self,
        decision: impl Future<Output = T>,
        min_bytes: usize,
    ) -> Result<T, Unanswered> {
        let above = self.parent().map_or_else(Vec::new, Parent::chain);
        let lines = Vec::from_iter(above.iter().map(|tool| self.state_line(&tool.plugin)));
        let _told = Vec::from_iter(lines.iter().map(|line| line.questions.begin()));
        self.wait_aside(decision, min_bytes).await
    }

    /// Waits while the call that has its plugin's `[state]` waits for a person.
    pub(super) async fn wait_behind(&mut self, questions: &OpenQuestions) -> Result<(), ToolError> {
        self.wait_aside(questions.until_none(), SMALL_BYTES)
            .await
            .map_err(Unanswered::before_start)?;
        self.join_queue()
    }

    /// The call leaves the queue meanwhile, and those above it their slots, so that questions which
    /// nobody answers keep no call out. It counts as at least `min_bytes` among those that wait.
    async fn wait_aside<T>(
        &mut self,
        decision: impl Future<Output = T>,
        min_bytes: usize,
    ) -> Result<T, Unanswered> {
        self.queued = None;
        let _paused = self.parent().map(Parent::pause);
        if let Some(parent) = self.parent() {
            parent.give_up_slots(self.toolbox.runtime.queue(), 0);
        }
        // Over HTTP many callers may share a session, and a user may have many of both.
        let session = std::ptr::from_ref(self.entrance.approvals()).addr();
        let owner = match self.entrance.user() {
            Some(user) => (None, Some(&user.name)),
            None => (Some(session), self.options.caller.as_ref()),
        };
        let room =
            self.toolbox.unanswered.take(owner, self.request.arguments.json.len().max(min_bytes));
        let answer = self.deadline(None).enforce(room.lost.run_until_cancelled(decision)).await;
        answer.map_err(Unanswered::Interrupted)?.ok_or(Unanswered::NoRoom)
    }
}

impl Unanswered {
    fn before_start(self) -> ToolError {
        let limit = size(MAX_UNANSWERED_BYTES as u64);
        match self {
            Self::Interrupted(how) => never_started(how),
            Self::NoRoom => host_is_full(&format!(
                "those that wait for approval are at the limit of {limit} together"
            )),
        }
    }
}

pub(super) fn not_approved(tool: &str, answer: Answer) -> ToolError {
    let unasked = format!(
        "`{tool}` needs approval, and nobody could be asked; the operator can allow it with `--approve {tool}`"
    );
    refusal(answer, format!("the user did not approve this call to `{tool}`"), unasked)
}

/// The error says `refused` if a person did that, and else `unasked`.
pub(super) fn refusal(answer: Answer, refused: String, unasked: String) -> ToolError {
    let message = match (answer.approval, answer.reason) {
        (Approval::No, Some(reason)) => format!("{refused}, and said: {reason}"),
        (Approval::No, None) => refused,
        (_, Some(reason)) => format!("this needs approval, and {reason}"),
        (_, None) => unasked,
    };
    ToolError::permanent(ErrorCode::APPROVAL_DENIED, message)
}
