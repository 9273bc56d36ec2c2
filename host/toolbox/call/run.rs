//! Runs a call that has passed every check, with what its policy grants.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::ActiveCall;
use super::hold::{CallGuard, Running};
use super::wait::Admission;
use crate::activity::CallsMade;
use crate::backend::{Backend, Failure, Grants, Invocation, Printed};
use crate::tool::{Output, ToolError};
use crate::toolbox::deadline::Interrupted;
use crate::toolbox::nested::Parent;
use crate::toolbox::output;
use crate::toolbox::plugin::OfferedTool;
use crate::toolbox::script::Script;
use crate::toolbox::verdict::{self, RunError};

impl<'a> ActiveCall<'a> {
    /// Runs the tool on its backend, and then checks, redacts and judges what came of it.
    pub(super) async fn run(
        &mut self,
        tool: &Arc<OfferedTool>,
        mut grants: Grants,
        guard: Option<CallGuard>,
        admission: &mut Admission<'a>,
    ) -> Result<Output, ToolError> {
        let (declared, limits) = (tool.declared(), &tool.plugin.policy.limits);
        let (ledger, tape) = (grants.ledger.clone(), grants.tape.clone());
        let time_left = admission.deadline.at.map_or(limits.timeout, |at| at - Instant::now());
        let shared_time_left = self.parent().map_or(time_left, Parent::time_left);
        let real_ms = time_left.min(shared_time_left).as_millis() as u64;
        let printed = declared.runs_scripts.then(|| Arc::new(Printed::new(limits.output)));
        grants.script_output.clone_from(&printed);
        let nested = self.grant_calls(tool, &mut grants, time_left);
        let (arguments, call_id) = (self.request.arguments.json.clone(), self.info.id.clone());
        let invocation = Invocation {
            tool: &declared.name,
            arguments: &arguments,
            call_id: &call_id,
            timeout_ms: tape.as_ref().map_or(real_ms, |tape| tape.timeout_ms(real_ms)),
            grants,
        };
        let work = run_backend(&*tool.plugin.backend, invocation);
        let as_parent = nested.as_ref().map(|nested| &*nested.parent);
        let mut running = Running { tool, admission, guard, as_parent };
        let (mut ended, made, deadline);
        if let Some(nested) = &nested {
            let callers = self.deadline(None);
            running.admission.deadline = callers;
            (ended, made) =
                Box::pin(nested.run(self.run_holding(work, &mut running), callers)).await;
            ledger.note_calls(&made);
            deadline = self.deadline(Some(nested.parent.time_left()));
            self.time_on_approval += nested.parent.time_paused();
            self.slot = nested.parent.take_slot();
        } else {
            ended = self.run_holding(work, &mut running).await;
            (made, deadline) = (CallsMade::default(), running.admission.deadline);
        }
        drop(running);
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
    // A command's are read only once a call to it has passed the guard.
    if let Some(checkpoint) = &call.grants.egress.checkpoint
        && call.grants.policy.command().is_none()
        && checkpoint.read_own_secrets().is_err()
    {
        return Err(RunError::Failed(Failure::tool_error("its secrets were withheld".into())));
    }
    // After a panic only the ledger is read, and it is valid at any moment.
    let caught = AssertUnwindSafe(backend.run(call)).catch_unwind().await;
    caught.map_err(|_panic| RunError::Panicked)?.map_err(RunError::Failed)
}
