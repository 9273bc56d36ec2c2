//! Runs a call that has passed every check, with what its policy grants.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::ActiveCall;
use crate::activity::{CallsMade, Tape};
use crate::backend::{Backend, Failure, Grants, Invocation, Mount, Printed};
use crate::policy::Settings;
use crate::tool::{Output, ToolError};
use crate::toolbox::deadline::{Deadline, Interrupted};
use crate::toolbox::nested::Parent;
use crate::toolbox::plugin::{OfferedTool, Plugin};
use crate::toolbox::script::Script;
use crate::toolbox::state::StateLock;
use crate::toolbox::tmp::TmpFolder;
use crate::toolbox::verdict::{self, RunError};
use crate::toolbox::{Inner, output};

impl ActiveCall<'_> {
    /// What the policy allows, made ready for this one call. A replay gets no folder but `/tmp`.
    pub(super) fn grants(
        &mut self,
        plugin: &Plugin,
        settings: Arc<Settings>,
        state: Option<&StateLock<'_>>,
    ) -> Result<Grants, ToolError> {
        let Inner { client, runtime, records, .. } = self.toolbox;
        let (mut mounts, tape) = match &self.options.replay {
            Some(tape) => (Vec::new(), Some(tape.clone())),
            None => (self.mounts(plugin, state)?, records.then(|| Tape::record(&settings))),
        };
        if plugin.policy.has_tmp {
            let tmp = TmpFolder::new()
                .map_err(|error| self.host_error("make the tool's /tmp", error.to_string()))?;
            mounts.push(Mount::Tmp { path: tmp.path.clone() });
            self.tmp = Some(tmp);
        }
        let max_open = runtime.open_files_per_call();
        Ok(Grants::new(plugin.policy.clone(), settings, mounts, client.clone(), tape, max_open))
    }

    /// Folders are resolved again for each call, since a link on the way to one may have changed.
    fn mounts(
        &mut self,
        plugin: &Plugin,
        state: Option<&StateLock<'_>>,
    ) -> Result<Vec<Mount>, ToolError> {
        let policy = &plugin.policy;
        let paths =
            self.toolbox.snapshot.load().protected.resolve(&policy.dirs).map_err(|error| {
                let file = self.toolbox.folders.policy_label(&plugin.name);
                self.host_error("open a folder for the tool", error.in_file(&file))
            })?;
        let mut mounts = Vec::new();
        for (grant, resolved) in policy.dirs.iter().zip(paths) {
            mounts.push(Mount::Granted { grant: grant.clone(), resolved });
        }
        if let (Some(state), Some(size)) = (state, policy.state_size) {
            mounts.push(Mount::State { path: state.path.clone(), size });
        }
        Ok(mounts)
    }

    /// Runs the tool on its backend, and then checks, redacts and judges what came of it.
    pub(super) async fn run(
        &mut self,
        tool: &Arc<OfferedTool>,
        mut grants: Grants,
        deadline: Deadline<'_>,
    ) -> Result<Output, ToolError> {
        let (declared, limits) = (tool.declared(), &tool.plugin.policy.limits);
        let (ledger, tape) = (grants.ledger.clone(), grants.tape.clone());
        let time_left = deadline.at.map_or(limits.timeout, |at| at - Instant::now());
        let shared_time_left = self.parent().map_or(time_left, Parent::time_left);
        let real_ms = time_left.min(shared_time_left).as_millis() as u64;
        let printed = declared.runs_scripts.then(|| Arc::new(Printed::new(limits.output)));
        grants.script_output.clone_from(&printed);
        let nested = self.grant_calls(tool, &mut grants, time_left);
        let invocation = Invocation {
            tool: &declared.name,
            arguments: &self.request.arguments.json,
            call_id: &self.info.id,
            timeout_ms: tape.as_ref().map_or(real_ms, |tape| tape.timeout_ms(real_ms)),
            grants,
        };
        let running = run_backend(&*tool.plugin.backend, invocation);
        let mut deadline = deadline;
        let (mut ended, made);
        if let Some(nested) = nested {
            (ended, made) = Box::pin(nested.run(running, self.deadline(None))).await;
            ledger.note_calls(&made);
            deadline = self.deadline(Some(nested.parent.time_left()));
            self.time_on_approval += nested.parent.time_paused();
            self.slot = nested.parent.take_slot();
        } else {
            ended = deadline.enforce(running).await.map_err(RunError::Interrupted).flatten();
            made = CallsMade::default();
        }
        let script = printed.map(|printed| Script::new(printed.take()));
        if let (Some(script), Ok(output)) = (&script, &mut ended) {
            script.put_printed_first(output);
        }
        if let Err(RunError::Failed(Failure::NotStarted(cause))) = &ended {
            ledger.note_detail(&cause.to_string());
        }
        let closed = ledger.close();
        if let Some(tmp) = self.tmp.take() {
            tmp.delete().await;
        }

        let checked = match ended {
            Ok(output) => {
                let checking = output::check(
                    output,
                    declared.output.as_ref(),
                    limits.output,
                    ledger.redactor.clone(),
                );
                deadline
                    .enforce(checking)
                    .await
                    .map_err(RunError::Interrupted)
                    .and_then(|checked| checked.map_err(RunError::Failed))
            }
            Err(error) => Err(error),
        };
        let result = checked.map_err(|error| {
            let is_own_timeout = self.deadline(None).check().is_ok();
            let error = match error {
                RunError::Interrupted(Interrupted::TimedOut) if is_own_timeout => {
                    RunError::OverTimeout(limits.timeout)
                }
                error => error,
            };
            verdict::judge(error, &closed, &made, script.is_some(), &ledger.redactor)
        });
        let result = match (script, result) {
            (Some(script), Err(error)) => {
                Err(script.explain(error, &made, ledger.redactor.clone()).await)
            }
            (_, result) => result,
        };
        self.activity = closed.activity;
        self.activity.recording = tape.and_then(|tape| tape.finish(&ledger.redactor));
        result
    }
}

async fn run_backend(backend: &dyn Backend, call: Invocation<'_>) -> Result<Output, RunError> {
    // After a panic only the ledger is read, and it is valid at any moment.
    let caught = AssertUnwindSafe(backend.run(call)).catch_unwind().await;
    caught.map_err(|_panic| RunError::Panicked)?.map_err(RunError::Failed)
}
