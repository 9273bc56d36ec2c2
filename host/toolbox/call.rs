//! The one path of a call: find the tool, check the arguments, count, approve, run, report.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::snapshot::{Entry, Snapshot};
use super::state::StateTurn;
use super::{Approval, Arguments, CallInfo, CallOptions, CallReport, Event, Inner};
use crate::sandbox::{Activity, Grants, Invocation, Mount, Settings, Stop, Tape};
use crate::tool::schema::{Mismatch, Schema};
use crate::tool::text::clip;
use crate::tool::{ErrorCode, Output, ToolError};

struct Call<'a> {
    toolbox: &'a Inner,
    options: &'a CallOptions,
    name: &'a str,
    /// The one value that the rules, the approver, the events and the guest all get.
    arguments: Value,
    malformed: Option<ToolError>,
    info: CallInfo,
    activity: Activity,
    counted: bool,
    started: bool,
    time_on_approval: Duration,
}

pub(super) async fn call(
    toolbox: &Inner,
    name: &str,
    arguments: Arguments,
    options: CallOptions,
) -> CallReport {
    let start = Instant::now();
    let (arguments, malformed) = arguments.parse();
    let info = identify(name, &options);
    let mut call = Call {
        toolbox,
        options: &options,
        name,
        arguments,
        malformed,
        info,
        activity: Activity::default(),
        counted: options.replay.is_some(),
        started: false,
        time_on_approval: Duration::ZERO,
    };
    // A reload during a wait sends the call through the checks again.
    let result = loop {
        if let Some(result) = call.attempt().await.transpose() {
            break result;
        }
    };
    let Call { mut info, arguments, activity, started, time_on_approval, .. } = call;
    if info.arguments.is_null() {
        info.arguments = arguments;
    }
    let elapsed = start.elapsed().saturating_sub(time_on_approval);
    finish(toolbox, CallReport { info, result, activity, started, elapsed })
}

pub(super) fn unrun(
    toolbox: &Inner,
    name: &str,
    arguments: Value,
    result: Result<Output, ToolError>,
    options: &CallOptions,
) -> CallReport {
    let mut info = CallInfo { arguments, ..identify(name, options) };
    if let Ok(entry) = toolbox.snapshot.load().find(name) {
        info.plugin = Some(entry.plugin.name.clone());
        if let Ok(settings) = entry.plugin.settings(&*toolbox.variables) {
            info.arguments = settings.redactor.json(&info.arguments).into_owned();
        }
    }
    let (activity, elapsed) = Default::default();
    finish(toolbox, CallReport { info, result, activity, started: false, elapsed })
}

fn identify(name: &str, options: &CallOptions) -> CallInfo {
    CallInfo {
        id: options.id.clone().unwrap_or_else(|| format!("call_{:016x}", rand::random::<u64>())),
        caller: options.caller.clone(),
        tool: clip(name, 200).into_owned(),
        ..CallInfo::default()
    }
}

fn finish(toolbox: &Inner, mut report: CallReport) -> CallReport {
    if let Err(cause) = emit(toolbox, Event::CallFinished(&report)) {
        report.activity.detail = Some(cause);
        report.result = Err(unrecorded(report.started));
    }
    report
}

/// Every sink gets the event, even after one has failed.
fn emit(toolbox: &Inner, event: Event<'_>) -> Result<(), String> {
    let faults = toolbox.sinks.iter().filter_map(|sink| sink.record(event).err());
    faults.reduce(|first, _| first).map_or(Ok(()), |error| Err(error.to_string()))
}

fn unrecorded(started: bool) -> ToolError {
    let outcome =
        if started { "the call ran, but its result is withheld" } else { "the call was not run" };
    ToolError::permanent(
        ErrorCode::HOST_ERROR,
        format!("the host cannot write its log, so {outcome}"),
    )
}

impl<'a> Call<'a> {
    /// `None` if the plugin or its policy changed before the guest could start.
    async fn attempt(&mut self) -> Result<Option<Output>, ToolError> {
        let toolbox = self.toolbox;
        let entry = toolbox.snapshot.load().find(self.name)?.clone();
        let settings = self.check(&entry)?;
        let gate = toolbox.runtime.gate();
        let _place = gate.join().ok_or_else(host_is_full)?;
        if entry.tool.needs_approval {
            Box::pin(self.approve(&entry)).await?;
        }
        let (plugin, outer) = (&entry.plugin, self.stop(None));
        if !plugin.component.is_loaded() {
            let loaded = outer.race(plugin.component.load()).await.map_err(stopped_early)?;
            loaded.map_err(|cause| self.host_error("load the tool", cause))?;
        }

        let stop = self.stop(Some(plugin.policy.limits.timeout));
        let never_started =
            |code| if code == ErrorCode::TIMEOUT { host_is_full() } else { stopped_early(code) };
        // The turn comes first, so that calls waiting for it hold no slot.
        let is_live = self.options.replay.is_none();
        let turn = match plugin
            .policy
            .state_size
            .and(toolbox.folders.state.as_ref())
            .filter(|_| is_live)
        {
            Some(root) => {
                let turn = stop
                    .race(Box::pin(StateTurn::wait(plugin, root)))
                    .await
                    .map_err(never_started)?;
                Some(turn.map_err(|error| {
                    self.host_error("open the tool's state", format!("{}: {error}", root.display()))
                })?)
            }
            None => None,
        };
        let _slot = stop.race(gate.slot()).await.map_err(never_started)?;
        let mounts = {
            let snapshot = toolbox.snapshot.load();
            if !snapshot.find(self.name).is_ok_and(|now| Arc::ptr_eq(&now.plugin, plugin)) {
                return Ok(None);
            }
            if is_live { self.mounts(&snapshot, &entry, turn.as_ref())? } else { Vec::new() }
        };

        self.announce()?;
        let invocation = Invocation {
            tool: entry.declared(),
            arguments: &self.arguments,
            call_id: &self.info.id,
            grants: Grants {
                policy: plugin.policy.clone(),
                tape: self
                    .options
                    .replay
                    .clone()
                    .or_else(|| toolbox.records.then(|| Tape::record(&settings))),
                settings,
                mounts,
                client: toolbox.client.clone(),
            },
            stop,
        };
        let (result, activity) = plugin.component.call(invocation).await;
        self.activity = activity;
        result.map(Some)
    }

    /// The checks that need no wait.
    fn check(&mut self, entry: &Entry) -> Result<Arc<Settings>, ToolError> {
        let plugin = &entry.plugin;
        self.info.plugin = Some(plugin.name.clone());
        self.info.plugin_sha256 = Some(plugin.component.digest.clone());
        self.info.policy_sha256.clone_from(&plugin.policy.digest);
        self.info.approval = None;
        let settings = plugin.settings(&*self.toolbox.variables);
        if let Ok(Cow::Owned(redacted)) =
            settings.as_ref().map(|settings| settings.redactor.json(&self.arguments))
        {
            self.info.arguments = redacted;
        }

        if let Some(fault) = self.malformed.take() {
            return Err(fault);
        }
        self.validate(&entry.declared().input, |faults| {
            ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, faults)
        })?;
        if let Some(rules) = plugin.policy.tools.arguments(&entry.declared().name) {
            self.validate(rules, |faults| {
                ToolError::permanent(
                    ErrorCode::PERMISSION_DENIED,
                    format!("the policy does not allow these arguments: {faults}"),
                )
            })?;
        }
        let settings =
            settings.map_err(|message| ToolError::permanent(ErrorCode::NOT_CONFIGURED, message))?;
        if !std::mem::replace(&mut self.counted, true) {
            plugin.count_call().map_err(|wait| {
                let message = format!(
                    "the tool is over its `calls_per_minute`; wait {} s",
                    wait.as_secs() + 1
                );
                ToolError::retryable(ErrorCode::RATE_LIMITED, message)
            })?;
        }
        Ok(settings)
    }

    fn validate(
        &self,
        schema: &Schema,
        error: impl FnOnce(String) -> ToolError,
    ) -> Result<(), ToolError> {
        schema.validate(&self.arguments).map_err(|mismatch| match mismatch {
            Mismatch::Faults(faults) => error(faults),
            Mismatch::TooCostly => ToolError::permanent(
                ErrorCode::LIMIT_EXCEEDED,
                "the arguments are over the limit on the work of checking a schema",
            ),
        })
    }

    async fn approve(&mut self, entry: &Entry) -> Result<(), ToolError> {
        let (asked, options) = (Instant::now(), self.options);
        let decision = self.toolbox.approvals.decide(
            entry,
            &self.arguments,
            options.caller.as_deref(),
            options.approver.as_deref(),
        );
        let answer = self.stop(None).race(decision).await;
        self.time_on_approval += asked.elapsed();
        let answer = *self.info.approval.insert(answer.map_err(stopped_early)?);
        let name = &entry.tool.name;
        let message = match answer {
            _ if answer.is_granted() => return Ok(()),
            Approval::No => format!("the user did not approve this call to `{name}`"),
            _ => format!(
                "`{name}` needs approval, and nobody could be asked; the operator can allow it with `--approve {name}`"
            ),
        };
        Err(ToolError::permanent(ErrorCode::APPROVAL_DENIED, message))
    }

    /// Grants are resolved again for each call, since a link on the way to one may have changed.
    fn mounts(
        &mut self,
        snapshot: &Snapshot,
        entry: &Entry,
        turn: Option<&StateTurn<'_>>,
    ) -> Result<Vec<Mount>, ToolError> {
        let policy = &entry.plugin.policy;
        let paths = snapshot.protected.resolve(&policy.dirs).map_err(|error| {
            let policy = self.toolbox.folders.policy_label(&entry.plugin.name);
            self.host_error("open a folder for the tool", error.in_file(&policy))
        })?;
        let granted = policy
            .dirs
            .iter()
            .cloned()
            .zip(paths)
            .map(|(grant, resolved)| Mount::Granted { grant, resolved });
        let state = turn
            .zip(policy.state_size)
            .map(|(turn, size)| Mount::State { path: turn.path.clone(), size });
        Ok(granted.chain(state).collect())
    }

    fn announce(&mut self) -> Result<(), ToolError> {
        if !self.toolbox.sinks.is_empty() {
            if self.info.arguments.is_null() {
                self.info.arguments = self.arguments.clone();
            }
            emit(self.toolbox, Event::CallStarted(&self.info)).map_err(|cause| {
                self.activity.detail = Some(cause);
                unrecorded(false)
            })?;
        }
        self.started = true;
        Ok(())
    }

    /// The caller's deadline and cancellation, and `timeout` from now if that comes first.
    fn stop(&self, timeout: Option<Duration>) -> Stop<'a> {
        let own = timeout.map(|timeout| Instant::now() + timeout);
        let deadline = own.into_iter().chain(self.options.deadline.map(Instant::from_std)).min();
        Stop { deadline, cancel: self.options.cancel.as_ref() }
    }

    /// The cause may name host paths, so it goes to the operator alone.
    fn host_error(&mut self, action: &str, cause: String) -> ToolError {
        self.activity.detail = Some(cause);
        ToolError::permanent(ErrorCode::HOST_ERROR, format!("the host could not {action}"))
    }
}

fn host_is_full() -> ToolError {
    ToolError::retryable(
        ErrorCode::RATE_LIMITED,
        "the host is busy with other calls; try again shortly",
    )
}

fn stopped_early(code: ErrorCode) -> ToolError {
    let what = if code == ErrorCode::TIMEOUT { "ran out of time" } else { "was cancelled" };
    ToolError::retryable(code, format!("the call {what} before the tool started"))
}
