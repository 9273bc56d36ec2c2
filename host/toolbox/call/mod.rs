//! The one path of every call: find the tool, check the arguments, approve, wait, run, report.

mod approve;
mod calling;
mod check;
mod grants;
mod hold;
mod run;
mod wait;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::deadline::{Deadline, Interrupted};
use super::nested::{Entrance, Parent};
use super::plugin::{OfferedTool, Plugin};
use super::sinks::{Sinks, not_logged};
use super::state::StateLine;
use super::tmp::TmpFolder;
use super::{CallInfo, CallOptions, CallReport, CallRequest, Inner, project};
use crate::activity::Activity;
use crate::policy::{Redactor, Settings, SettingsError};
use crate::sandbox::queue::{Queued, Share, Slot};
use crate::tool::text::clip;
use crate::tool::{ErrorCode, Output, ToolError};

/// The one way in for every call, from whichever front. It takes a request to its one result.
pub(crate) async fn call(
    entrance: &dyn Entrance,
    request: CallRequest,
    options: CallOptions,
) -> CallReport {
    let toolbox = &entrance.toolbox().0;
    project::catch_up(toolbox).await;
    let start = Instant::now();
    let info = CallInfo {
        id: options.id.clone().unwrap_or_else(|| format!("call_{:016x}", rand::random::<u64>())),
        parent: options.parent.as_ref().map(|parent| parent.id.clone()),
        user: entrance.user().map(|user| user.name.clone()),
        caller: options.caller.clone(),
        tool: clip(&request.name, 200).into_owned(),
        exact_arguments: Some(request.arguments.json.clone()),
        ..CallInfo::default()
    };
    let mut call = ActiveCall {
        toolbox,
        options: &options,
        entrance,
        request,
        info,
        redactor: None,
        activity: Activity::default(),
        is_counted: false,
        approved: None,
        started: false,
        time_on_approval: Duration::ZERO,
        time_on_checks: Duration::ZERO,
        queued: None,
        slot: None,
        tmp: None,
    };
    let result = loop {
        match call.attempt().await {
            Ok(Attempt::PluginChanged) => call.slot = None,
            Ok(Attempt::Finished(output)) => break Ok(output),
            Err(error) => break Err(error),
        }
    };
    call.finish(result, start).await
}

/// One call, on its way along the path.
struct ActiveCall<'a> {
    toolbox: &'a Inner,
    options: &'a CallOptions,
    entrance: &'a dyn Entrance,
    /// Its arguments are the one text that the rules, the approver and the tool get.
    request: CallRequest,
    /// What the sinks are told, once `redactor` has masked its arguments.
    info: CallInfo,
    redactor: Option<Arc<Redactor>>,
    activity: Activity,
    /// It has been counted against `calls_per_minute`.
    is_counted: bool,
    /// The version of the plugin and policy for which it has been approved.
    approved: Option<Arc<Plugin>>,
    started: bool,
    time_on_approval: Duration,
    /// It counts against the policy's `timeout`.
    time_on_checks: Duration,
    queued: Option<Queued<'a>>,
    /// Kept until the result is logged, so that no more results wait for that than there are slots.
    slot: Option<Slot>,
    tmp: Option<TmpFolder>,
}

enum Attempt {
    Finished(Output),
    /// The plugin or its policy changed while the call waited, so it must be checked again.
    PluginChanged,
}

impl<'a> ActiveCall<'a> {
    async fn attempt(&mut self) -> Result<Attempt, ToolError> {
        if self.entrance.toolbox().is_settling(self.entrance.user(), &self.request.name) {
            Box::pin(self.wait_for_policy()).await?;
        }
        let tool = match self.find_tool() {
            Ok(tool) => tool,
            // The session or the loop may know better why there is no such tool.
            Err(unknown) => return Err(self.request.refusal.take().unwrap_or(unknown)),
        };
        let plugin = &tool.plugin;
        let settings = self.settings(plugin);
        self.identify(plugin, settings.as_deref().ok());
        if let Some(parent) = self.parent() {
            parent.admit(&tool.tool)?;
        }
        let settings = self.check(&tool, settings).await?;
        self.approve(&tool).await?;
        if !plugin.backend.is_prepared() {
            let _paused = self.parent().map(Parent::pause);
            let prepared = self.deadline(None).enforce(plugin.backend.prepare()).await;
            let prepared = prepared.map_err(never_started)?;
            prepared.map_err(|cause| self.host_error("load the tool", cause.to_string()))?;
        }

        let mut admission = self.wait_for_slot(plugin).await?;
        if !self.toolbox.policy_is_settled(&self.request.name) {
            drop((admission, self.slot.take()));
            Box::pin(self.wait_for_policy()).await?;
            return Ok(Attempt::PluginChanged);
        }
        if !self.find_tool().is_ok_and(|now| Arc::ptr_eq(&now.plugin, plugin)) {
            return Ok(Attempt::PluginChanged);
        }
        self.deadline(None).check().map_err(never_started)?;
        let (grants, guard) = self.grants(&tool, settings, admission.state.as_ref())?;
        self.announce().await?;
        self.run(&tool, grants, guard, &mut admission).await.map(Attempt::Finished)
    }

    fn parent(&self) -> Option<&'a Parent> {
        self.options.parent.as_deref()
    }

    /// How many calls are above it.
    fn depth(&self) -> usize {
        self.parent().map_or(0, Parent::nested_depth)
    }

    /// Its user's part of the queue.
    fn share(&self) -> Option<Arc<Share>> {
        self.entrance.user().map(|user| self.toolbox.share_of(user))
    }

    fn state_line(&self, plugin: &Plugin) -> Arc<StateLine> {
        plugin.limiters.state_line(self.entrance.user())
    }

    fn find_tool(&self) -> Result<Arc<OfferedTool>, ToolError> {
        match &self.request.built_in {
            Some(tool) => Ok(tool.clone()),
            None => self.entrance.toolbox().find_for(self.entrance.user(), &self.request.name),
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

    /// Notes which plugin the call is for, and whose secrets the sinks must not see.
    fn identify(&mut self, plugin: &Arc<Plugin>, settings: Option<&Settings>) {
        self.info.plugin = Some(plugin.name.clone());
        self.info.plugin_sha256.clone_from(&plugin.digest);
        self.info.policy_sha256.clone_from(&plugin.policy.digest);
        if self.approved.take_if(|approved| !Arc::ptr_eq(approved, plugin)).is_some() {
            (self.info.approval, self.info.approver) = (None, None);
        }
        if let Some(settings) = settings {
            self.redactor = Some(settings.redactor.clone());
        }
    }

    /// Tells the sinks that the call starts. A call that cannot be logged does not run.
    async fn announce(&mut self) -> Result<(), ToolError> {
        let sinks = self.sinks();
        if !sinks.all.is_empty()
            && let Err(cause) = sinks.started(self.info.clone(), self.redactor.clone()).await
        {
            self.activity.detail = Some(cause.to_string());
            return Err(not_logged(false));
        }
        self.started = true;
        Ok(())
    }

    async fn finish(self, result: Result<Output, ToolError>, start: Instant) -> CallReport {
        let sinks = self.sinks();
        let Self { info, activity, started, redactor, time_on_approval, .. } = self;
        let elapsed = start.elapsed().saturating_sub(time_on_approval);
        sinks.finished(CallReport { info, result, activity, started, elapsed }, redactor).await
    }

    /// A replayed call has not happened, so it is neither logged nor counted.
    fn sinks(&self) -> Arc<Sinks> {
        if self.options.replay.is_some() { Arc::default() } else { self.toolbox.sinks.clone() }
    }

    /// The caller's deadline and cancellation, and `timeout` from now if that comes first.
    fn deadline(&self, timeout: Option<Duration>) -> Deadline<'a> {
        let own = timeout.map(|timeout| Instant::now() + timeout);
        let at = own.into_iter().chain(self.options.deadline.map(Instant::from_std)).min();
        Deadline { at, cancel: self.options.cancel.as_ref(), parent: self.parent() }
    }

    /// The cause may name host paths, so it goes to the operator alone.
    fn host_error(&mut self, action: &str, cause: String) -> ToolError {
        self.activity.detail = Some(cause);
        ToolError::permanent(ErrorCode::HOST_ERROR, format!("the host could not {action}"))
    }
}

fn never_started(how: Interrupted) -> ToolError {
    ToolError::retryable(how.code(), format!("{} before the tool started", how.describe()))
}
