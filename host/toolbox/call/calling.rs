//! Runs a call whose policy has `[calls]`, and sees each call that it makes to its end.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::ActiveCall;
use crate::activity::CallsMade;
use crate::backend::{Grants, SharedCalls};
use crate::tool::Output;
use crate::toolbox::deadline::{Deadline, Interrupted};
use crate::toolbox::nested::{Parent, ReplayedCalls, RunningCalls};
use crate::toolbox::plugin::OfferedTool;
use crate::toolbox::verdict::RunError;

pub(super) struct Calling {
    pub parent: Arc<Parent>,
    calls: SharedCalls,
}

impl ActiveCall<'_> {
    /// Does nothing without `[calls]`.
    pub(super) fn grant_calls(
        &mut self,
        tool: &Arc<OfferedTool>,
        grants: &mut Grants,
        timeout: Duration,
    ) -> Option<Calling> {
        tool.plugin.policy.calls.as_ref()?;
        let (id, above) = (self.info.id.clone(), self.options.parent.clone());
        let parent =
            Parent::new(id, tool.clone(), above, grants.ledger.clone(), timeout, self.slot.take());
        let calls: SharedCalls = match self.options.replay.clone() {
            Some(tape) => {
                let toolbox = self.entrance.toolbox().clone();
                Arc::new(Mutex::new(ReplayedCalls::new(parent.clone(), toolbox, tape)))
            }
            None => {
                let (entrance, tape) = (self.entrance.for_nested_calls(), grants.tape.clone());
                Arc::new(Mutex::new(RunningCalls::new(
                    parent.clone(),
                    entrance,
                    self.options,
                    tape,
                )))
            }
        };
        grants.calls = Some(calls.clone());
        Some(Calling { parent, calls })
    }
}

impl Calling {
    /// `deadline` is the caller's alone, since the policy's `timeout` is on the parent's clock.
    pub async fn run(
        &self,
        tool: impl Future<Output = Result<Output, RunError>>,
        deadline: Deadline<'_>,
    ) -> (Result<Output, RunError>, CallsMade) {
        let tool_and_its_calls = async {
            let output = tool.await?;
            self.calls.lock().await.drain().await;
            Ok(output)
        };
        let ended = tokio::select! {
            biased;
            ended = deadline.enforce(tool_and_its_calls) => ended,
            () = self.parent.run_out() => Err(Interrupted::TimedOut),
        };
        if matches!(ended, Err(Interrupted::TimedOut)) {
            self.parent.note_timeout();
        }
        let made = self.calls.lock().await.finish().await;
        (ended.map_err(RunError::Interrupted).flatten(), made)
    }
}
