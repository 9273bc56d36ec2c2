//! The one path of every call: find the tool, check the arguments, approve, wait, run, report.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{SemaphorePermit, watch};
use tokio::time::Instant;

use super::approval::Approvals;
use super::deadline::{Deadline, Interrupted};
use super::plugin::{OfferedTool, Plugin};
use super::state::StateLock;
use super::verdict::{self, RunError};
use super::{
    Approval, CallInfo, CallOptions, CallReport, CallRequest, Event, EventSink, Inner, output,
};
use crate::activity::{Activity, Tape};
use crate::backend::{Backend, Failure, Grants, Invocation, Mount};
use crate::policy::{Settings, SettingsError};
use crate::tool::schema::{Mismatch, Schema};
use crate::tool::text::clip;
use crate::tool::{ErrorCode, Output, ToolError};

/// Takes a call from its request to its one result. `approvals` are the session's or the toolbox's.
pub(super) async fn call(
    toolbox: &Inner,
    request: CallRequest,
    options: CallOptions,
    approvals: &Approvals,
) -> CallReport {
    let start = Instant::now();
    let info = CallInfo {
        id: options.id.clone().unwrap_or_else(|| format!("call_{:016x}", rand::random::<u64>())),
        caller: options.caller.clone(),
        tool: clip(&request.name, 200).into_owned(),
        ..CallInfo::default()
    };
    let mut call = ActiveCall {
        toolbox,
        options: &options,
        approvals,
        request,
        info,
        activity: Activity::default(),
        is_counted: false,
        info_has_arguments: false,
        started: false,
        time_on_approval: Duration::ZERO,
    };
    let result = loop {
        match call.attempt().await {
            Ok(Attempt::PluginChanged) => continue,
            Ok(Attempt::Finished(output)) => break Ok(output),
            Err(error) => break Err(error),
        }
    };
    call.finish(result, start)
}

/// One call, on its way along the path.
struct ActiveCall<'a> {
    toolbox: &'a Inner,
    options: &'a CallOptions,
    approvals: &'a Approvals,
    /// Its arguments are the one value that the rules, the approver and the tool get.
    request: CallRequest,
    /// What the sinks are told. Its arguments are filled in as late as can be, to save a copy.
    info: CallInfo,
    activity: Activity,
    /// It has been counted against `calls_per_minute`.
    is_counted: bool,
    info_has_arguments: bool,
    started: bool,
    time_on_approval: Duration,
}

enum Attempt {
    Finished(Output),
    /// A reload changed the plugin or its policy while the call waited, so it must be checked again.
    PluginChanged,
}

/// What a call holds while it runs.
struct Admission<'a> {
    deadline: Deadline<'a>,
    state: Option<StateLock<'a>>,
    _slot: Option<SemaphorePermit<'a>>,
}

impl<'a> ActiveCall<'a> {
    async fn attempt(&mut self) -> Result<Attempt, ToolError> {
        let tool = match self.find_tool() {
            Ok(tool) => tool,
            // The session or the loop may know better why there is no such tool.
            Err(unknown) => return Err(self.request.refusal.take().unwrap_or(unknown)),
        };
        let plugin = &tool.plugin;
        let settings = self.settings(plugin);
        self.identify(plugin, settings.as_deref().ok());
        let settings = self.check(&tool, settings)?;
        let _queued = self.join_queue(plugin)?;
        if tool.tool.needs_approval {
            Box::pin(self.approve(&tool)).await?;
        }
        if !plugin.backend.is_prepared() {
            let prepared = self.deadline(None).enforce(plugin.backend.prepare()).await;
            let prepared = prepared.map_err(never_started)?;
            prepared.map_err(|cause| self.host_error("load the tool", cause.to_string()))?;
        }

        let admission = self.wait_for_slot(plugin).await?;
        if !self.find_tool().is_ok_and(|now| Arc::ptr_eq(&now.plugin, plugin)) {
            return Ok(Attempt::PluginChanged);
        }
        let grants = self.grants(plugin, settings, admission.state.as_ref())?;
        self.announce()?;
        self.run(&tool, grants, admission.deadline).await.map(Attempt::Finished)
    }

    fn find_tool(&self) -> Result<Arc<OfferedTool>, ToolError> {
        match &self.request.built_in {
            Some(tool) => Ok(tool.clone()),
            None => self.toolbox.snapshot.load().find(&self.request.name).cloned(),
        }
    }

    fn settings(&self, plugin: &Plugin) -> Result<Arc<Settings>, SettingsError> {
        match self.options.replay.clone() {
            Some(tape) => {
                Settings::resolve(&plugin.policy, &move |name| tape.variable(name)).map(Arc::new)
            }
            None => plugin.settings(&*self.toolbox.variables),
        }
    }

    /// Notes which plugin the call is for, and masks that plugin's secrets in what the sinks get.
    fn identify(&mut self, plugin: &Plugin, settings: Option<&Settings>) {
        self.info.plugin = Some(plugin.name.clone());
        self.info.plugin_sha256.clone_from(&plugin.digest);
        self.info.policy_sha256.clone_from(&plugin.policy.digest);
        self.info.approval = None;
        if let Some(settings) = settings
            && let Cow::Owned(redacted) = settings.redactor.json(&self.request.arguments.value)
        {
            self.info.arguments = redacted;
            self.info_has_arguments = true;
        }
    }

    /// The checks that need no wait. A fault of the arguments comes before one of the settings.
    fn check(
        &mut self,
        tool: &OfferedTool,
        settings: Result<Arc<Settings>, SettingsError>,
    ) -> Result<Arc<Settings>, ToolError> {
        let plugin = &tool.plugin;
        if let Some(error) = self.request.refusal.take().or(self.request.arguments.fault.take()) {
            return Err(error);
        }
        self.validate(&tool.declared().input, |faults| {
            ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, faults)
        })?;
        if let Some(rules) = plugin.policy.tools.arguments(&tool.declared().name) {
            self.validate(rules, |faults| {
                let message = format!("the policy does not allow these arguments: {faults}");
                ToolError::permanent(ErrorCode::PERMISSION_DENIED, message)
            })?;
        }
        let settings = settings
            .map_err(|error| ToolError::permanent(ErrorCode::NOT_CONFIGURED, error.to_string()))?;
        if !self.is_counted && self.options.replay.is_none() {
            self.is_counted = true;
            plugin.count_call().map_err(|wait| {
                let seconds = wait.as_secs() + 1;
                let message = format!("the tool is over its `calls_per_minute`; wait {seconds} s");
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
        schema.validate(&self.request.arguments.value).map_err(|mismatch| match mismatch {
            Mismatch::Faults(faults) => error(faults),
            Mismatch::TooCostly => ToolError::permanent(
                ErrorCode::LIMIT_EXCEEDED,
                "the arguments are over the limit on the work of checking a schema",
            ),
        })
    }

    fn join_queue(&self, plugin: &Plugin) -> Result<Option<SemaphorePermit<'a>>, ToolError> {
        if !plugin.backend.is_queued() {
            return Ok(None);
        }
        self.toolbox.runtime.queue().join().map(Some).ok_or_else(host_is_full)
    }

    async fn approve(&mut self, tool: &OfferedTool) -> Result<(), ToolError> {
        let asked = Instant::now();
        let decision = self.approvals.decide(tool, &self.request.arguments.value, self.options);
        let answer = self.deadline(None).enforce(decision).await;
        self.time_on_approval += asked.elapsed();
        let answer = answer.map_err(never_started)?;
        self.info.approval = Some(answer);
        let name = &tool.tool.name;
        let message = match answer {
            _ if answer.is_granted() => return Ok(()),
            Approval::No => format!("the user did not approve this call to `{name}`"),
            _ => format!(
                "`{name}` needs approval, and nobody could be asked; the operator can allow it with `--approve {name}`"
            ),
        };
        Err(ToolError::permanent(ErrorCode::APPROVAL_DENIED, message))
    }

    /// Starts the policy's `timeout`, and waits for the plugin's `[state]` and for a slot.
    async fn wait_for_slot<'p>(&mut self, plugin: &'p Plugin) -> Result<Admission<'p>, ToolError>
    where
        'a: 'p,
    {
        loop {
            let deadline = self.deadline(Some(plugin.policy.limits.timeout));
            // The state is locked first, so that calls that wait for it hold no slot.
            let state = self.lock_state(plugin, deadline).await?;
            let mut slot = None;
            if plugin.backend.is_queued() {
                let waited = deadline.enforce(self.toolbox.runtime.queue().slot()).await;
                slot = Some(waited.map_err(left_the_queue)?);
            }
            match &self.options.paused {
                // The caller has no room for a result. Others may run meanwhile, and the `timeout`
                // starts again afterwards.
                Some(paused) if *paused.borrow() => {
                    drop((slot, state));
                    self.wait_until_unpaused(paused.clone()).await?;
                }
                _ => return Ok(Admission { deadline, state, _slot: slot }),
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

    async fn lock_state<'p>(
        &mut self,
        plugin: &'p Plugin,
        deadline: Deadline<'_>,
    ) -> Result<Option<StateLock<'p>>, ToolError> {
        let has_state = plugin.policy.state_size.is_some() && self.options.replay.is_none();
        let Some(root) = self.toolbox.folders.state.as_ref().filter(|_| has_state) else {
            return Ok(None);
        };
        match deadline.enforce(Box::pin(StateLock::acquire(plugin, root))).await {
            Ok(Ok(lock)) => Ok(Some(lock)),
            Ok(Err(error)) => {
                Err(self
                    .host_error("open the tool's state", format!("{}: {error}", root.display())))
            }
            Err(how) => Err(left_the_queue(how)),
        }
    }

    /// What the policy allows, made ready for this one call. A replay gets no folder.
    fn grants(
        &mut self,
        plugin: &Plugin,
        settings: Arc<Settings>,
        state: Option<&StateLock<'_>>,
    ) -> Result<Grants, ToolError> {
        let Inner { client, runtime, records, .. } = self.toolbox;
        let (mounts, tape) = match &self.options.replay {
            Some(tape) => (Vec::new(), Some(tape.clone())),
            None => (self.mounts(plugin, state)?, records.then(|| Tape::record(&settings))),
        };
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

    /// Tells the sinks that the call starts. A call that cannot be logged does not run.
    fn announce(&mut self) -> Result<(), ToolError> {
        if !self.sinks().is_empty() {
            if !self.info_has_arguments {
                self.info_has_arguments = true;
                self.info.arguments = self.request.arguments.value.clone();
            }
            if let Err(cause) = emit(self.sinks(), Event::CallStarted(&self.info)) {
                self.activity.detail = Some(cause.to_string());
                return Err(not_logged(false));
            }
        }
        self.started = true;
        Ok(())
    }

    /// Runs the tool on its backend, and then checks, redacts and judges what came of it.
    async fn run(
        &mut self,
        tool: &OfferedTool,
        grants: Grants,
        deadline: Deadline<'_>,
    ) -> Result<Output, ToolError> {
        let (declared, limits) = (tool.declared(), &tool.plugin.policy.limits);
        let (ledger, tape) = (grants.ledger.clone(), grants.tape.clone());
        let time_left = deadline.at.map_or(limits.timeout, |at| at - Instant::now());
        let real_ms = time_left.as_millis() as u64;
        let invocation = Invocation {
            tool: &declared.name,
            arguments: &self.request.arguments.value,
            call_id: &self.info.id,
            timeout_ms: tape.as_ref().map_or(real_ms, |tape| tape.timeout_ms(real_ms)),
            grants,
        };
        let ended = run_backend(&*tool.plugin.backend, invocation, deadline).await;
        if let Err(RunError::Failed(Failure::NotStarted(cause))) = &ended {
            ledger.note_detail(&cause.to_string());
        }
        let closed = ledger.close();

        let checked = ended.and_then(|output| {
            output::check(&output, declared.output.as_ref(), limits.output)
                .map_err(RunError::Failed)?;
            Ok(output)
        });
        let result = match checked {
            Ok(output) => Ok(output::redact(output, &ledger.redactor)),
            Err(error) => Err(verdict::judge(error, &closed, &ledger.redactor)),
        };
        self.activity = closed.activity;
        self.activity.recording = tape.and_then(|tape| tape.finish(&ledger.redactor));
        result
    }

    /// Tells the sinks of the result. One that cannot be logged is withheld.
    fn finish(self, result: Result<Output, ToolError>, start: Instant) -> CallReport {
        let sinks = self.sinks();
        let Self { request, mut info, activity, started, time_on_approval, .. } = self;
        if !self.info_has_arguments {
            info.arguments = request.arguments.value;
        }
        let elapsed = start.elapsed().saturating_sub(time_on_approval);
        let mut report = CallReport { info, result, activity, started, elapsed };
        if let Err(cause) = emit(sinks, Event::CallFinished(&report)) {
            report.activity.detail = Some(cause.to_string());
            report.result = Err(not_logged(started));
        }
        report
    }

    /// A replayed call has not happened, so it is neither logged nor counted.
    fn sinks(&self) -> &'a [Arc<dyn EventSink>] {
        if self.options.replay.is_some() { &[] } else { &self.toolbox.sinks }
    }

    /// The caller's deadline and cancellation, and `timeout` from now if that comes first.
    fn deadline(&self, timeout: Option<Duration>) -> Deadline<'a> {
        let own = timeout.map(|timeout| Instant::now() + timeout);
        let at = own.into_iter().chain(self.options.deadline.map(Instant::from_std)).min();
        Deadline { at, cancel: self.options.cancel.as_ref() }
    }

    /// The cause may name host paths, so it goes to the operator alone.
    fn host_error(&mut self, action: &str, cause: String) -> ToolError {
        self.activity.detail = Some(cause);
        ToolError::permanent(ErrorCode::HOST_ERROR, format!("the host could not {action}"))
    }
}

async fn run_backend(
    backend: &dyn Backend,
    call: Invocation<'_>,
    deadline: Deadline<'_>,
) -> Result<Output, RunError> {
    // After a panic only the ledger is read, and it is valid at any moment.
    let running = AssertUnwindSafe(backend.run(call)).catch_unwind();
    let caught = deadline.enforce(running).await.map_err(RunError::Interrupted)?;
    caught.map_err(|_panic| RunError::Panicked)?.map_err(RunError::Failed)
}

/// Every sink gets the event, even after one has failed. The error is the first one's.
fn emit(sinks: &[Arc<dyn EventSink>], event: Event<'_>) -> std::io::Result<()> {
    let mut outcome = Ok(());
    for sink in sinks {
        outcome = outcome.and(sink.record(event));
    }
    outcome
}

fn not_logged(started: bool) -> ToolError {
    let outcome =
        if started { "the call ran, but its result is withheld" } else { "the call was not run" };
    ToolError::permanent(
        ErrorCode::HOST_ERROR,
        format!("the host cannot write its log, so {outcome}"),
    )
}

fn host_is_full() -> ToolError {
    let message = "the host is busy with other calls; try again shortly";
    ToolError::retryable(ErrorCode::RATE_LIMITED, message)
}

fn left_the_queue(how: Interrupted) -> ToolError {
    if how == Interrupted::TimedOut { host_is_full() } else { never_started(how) }
}

fn never_started(how: Interrupted) -> ToolError {
    ToolError::retryable(how.code(), format!("{} before the tool started", how.describe()))
}
