//! What a call may wait for: its policy, its plugin's state, and a slot.

use std::time::Duration;

use futures_util::future::poll_immediate;
use tokio::sync::watch;

use super::{ActiveCall, never_started};
use crate::sandbox::queue::{Full, MAX_QUEUED_BYTES, Slot};
use crate::tool::text::size;
use crate::tool::{ErrorCode, ToolError};
use crate::toolbox::deadline::{Deadline, Interrupted};
use crate::toolbox::plugin::Plugin;
use crate::toolbox::state::{StateFolder, StateLine, StateLock};

const MAX_POLICY_WAIT: Duration = Duration::from_secs(30);

/// What a call holds while it runs, beside its slot.
pub(super) struct Admission<'a> {
    pub deadline: Deadline<'a>,
    pub state: Option<StateLock>,
}

impl<'a> ActiveCall<'a> {
    pub(super) fn join_queue(&mut self) -> Result<(), ToolError> {
        if self.queued.is_some() {
            return Ok(());
        }
        let (bytes, share) = (self.request.arguments.json.len(), self.share());
        let joined = self.toolbox.runtime.queue().join(self.depth(), bytes, share.as_deref());
        self.queued = Some(joined.map_err(|full| match full {
            Full::Share => host_is_full("this user's part of its queue is full"),
            Full::Calls => host_is_full("its queue is full (`--max-queued`)"),
            Full::Bytes => {
                let limit = size(MAX_QUEUED_BYTES as u64);
                host_is_full(&format!("their arguments are at the limit of {limit} together"))
            }
        })?);
        Ok(())
    }

    /// A policy that is half written may lack its strictest line.
    pub(super) async fn wait_for_policy(&mut self) -> Result<(), ToolError> {
        self.join_queue()?;
        let settled = self.toolbox.policy_settled(&self.request.name);
        let waited =
            self.deadline(None).enforce(tokio::time::timeout(MAX_POLICY_WAIT, settled)).await;
        waited.map_err(never_started)?.map_err(|_| {
            ToolError::retryable(
                ErrorCode::TIMEOUT,
                "the tool's policy keeps changing, so the call has not started",
            )
        })
    }

    /// Starts the policy's `timeout`, and waits for the plugin's `[state]` and for a slot.
    pub(super) async fn wait_for_slot(
        &mut self,
        plugin: &Plugin,
    ) -> Result<Admission<'a>, ToolError> {
        loop {
            let timeout = plugin.policy.limits.timeout.saturating_sub(self.time_on_checks);
            let deadline = self.deadline(Some(timeout));
            let (mut state, mut slot) = (None, None);
            if let Some(folder) = self.state_folder(plugin) {
                let parent = self.parent().filter(|_| plugin.policy.calls.is_some());
                let queue = self.toolbox.runtime.queue();
                let line = self.state_line(plugin);
                let questions = &line.questions;
                let mut waiting = Box::pin(self.wait_for_state_and_slot(&line, &folder, deadline));
                let mut both = poll_immediate(&mut waiting).await;
                if both.is_none() {
                    // Whoever has the state may need a slot for a call of its own.
                    parent.inspect(|parent| parent.give_up_slots(queue, 1));
                    both = tokio::select! {
                        both = &mut waiting => Some(both),
                        () = questions.until_any() => None,
                    };
                }
                drop(waiting);
                // The call that has the state waits for a person, so the `timeout` starts again afterwards.
                let Some(both) = both.transpose()? else {
                    Box::pin(self.wait_behind(questions)).await?;
                    continue;
                };
                (state, slot) = (Some(both.0), Some(both.1));
            } else if plugin.backend.is_queued() {
                slot = Some(self.next_slot(deadline).await?);
            }
            match &self.options.paused {
                // The caller has no room for a result. Others may run meanwhile, and the `timeout`
                // starts again afterwards.
                Some(paused) if *paused.borrow() => {
                    drop((slot, state));
                    self.wait_until_unpaused(paused.clone()).await?;
                }
                _ => {
                    self.slot = slot;
                    return Ok(Admission { deadline, state });
                }
            }
        }
    }

    async fn wait_until_unpaused(
        &self,
        mut paused: watch::Receiver<bool>,
    ) -> Result<(), ToolError> {
        let resumed = async { paused.wait_for(|&paused| !paused).await.is_ok() };
        if !self.deadline(None).enforce(resumed).await.map_err(never_started)? {
            // The caller has gone.
            return Err(never_started(Interrupted::Cancelled));
        }
        Ok(())
    }

    async fn next_slot(&self, deadline: Deadline<'_>) -> Result<Slot, ToolError> {
        let (queue, share) = (self.toolbox.runtime.queue(), self.share());
        let waited = deadline.enforce(queue.slot(self.depth(), share.as_deref())).await;
        waited.map_err(|how| self.left_the_queue(how, "no slot (`--max-concurrent`)"))
    }

    /// `None` if this call gets no `[state]`.
    pub(super) fn state_folder(&self, plugin: &Plugin) -> Option<StateFolder> {
        let has_state = plugin.policy.state.is_some() && self.options.replay.is_none();
        let root = self.toolbox.folders.state.as_deref().filter(|_| has_state)?;
        Some(StateFolder::new(root, &plugin.name, self.entrance.user()))
    }

    /// It never holds one while it waits for the other: the call that has the slot may be waiting
    /// for a nested call that needs the state.
    async fn wait_for_state_and_slot(
        &mut self,
        line: &StateLine,
        folder: &StateFolder,
        deadline: Deadline<'_>,
    ) -> Result<(StateLock, Slot), ToolError> {
        const NO_TURN: &str = "no turn at its `[state]`";
        let in_line = deadline.enforce(line.next[self.depth()].lock()).await;
        let _in_line = in_line.map_err(|how| self.left_the_queue(how, NO_TURN))?;
        let (queue, share) = (self.toolbox.runtime.queue(), self.share());
        let (state, slot) = loop {
            let state = deadline.enforce(StateLock::acquire(line, folder)).await;
            let state = state.map_err(|how| self.left_the_queue(how, NO_TURN))?;
            if let Some(slot) = queue.free_slot(self.depth(), share.as_deref()) {
                break (state, slot);
            }
            drop(state);
            let slot = self.next_slot(deadline).await?;
            if let Some(state) = poll_immediate(StateLock::acquire(line, folder)).await {
                break (state, slot);
            }
        };
        let state = state.map_err(|error| {
            self.host_error(
                "open the tool's state",
                format!("{}: {error}", folder.parent.display()),
            )
        })?;
        Ok((state, slot))
    }

    /// The caller's own deadline is a `timeout` wherever it passes.
    fn left_the_queue(&self, how: Interrupted, lacking: &str) -> ToolError {
        if how == Interrupted::Cancelled || self.deadline(None).check().is_err() {
            return never_started(how);
        }
        host_is_full(&format!("this one got {lacking} within its `[limits] timeout`"))
    }
}

pub(super) fn host_is_full(why: &str) -> ToolError {
    let message = format!("the host is busy with other calls, and {why}; try again shortly");
    ToolError::retryable(ErrorCode::RATE_LIMITED, message)
}
