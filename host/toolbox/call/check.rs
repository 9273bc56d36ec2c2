//! The checks on a call before it may wait for its turn.

use std::sync::Arc;

use tokio::time::Instant;

use super::{ActiveCall, never_started};
use crate::policy::{Settings, SettingsError};
use crate::tool::schema::{Mismatch, Schema};
use crate::tool::{ErrorCode, ToolError};
use crate::toolbox::plugin::OfferedTool;

impl ActiveCall<'_> {
    /// A fault of the arguments comes before one of the settings.
    pub(super) async fn check(
        &mut self,
        tool: &OfferedTool,
        settings: Result<Arc<Settings>, SettingsError>,
    ) -> Result<Arc<Settings>, ToolError> {
        let plugin = &tool.plugin;
        if let Some(error) = self.request.refusal.take().or(self.request.arguments.fault.take()) {
            return Err(error);
        }
        self.deadline(None).check().map_err(never_started)?;
        if plugin.backend.is_queued() {
            self.join_queue()?;
        }
        if let Some(faults) = self.faults(tool, &tool.declared().input).await? {
            return Err(ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, faults));
        }
        if let Some(rules) = plugin.policy.tools.arguments(&tool.declared().name)
            && let Some(faults) = self.faults(tool, rules).await?
        {
            let message = format!("the policy does not allow these arguments: {faults}");
            return Err(ToolError::permanent(ErrorCode::PERMISSION_DENIED, message));
        }
        if let Some(output) = &tool.declared().output {
            output.prepare().await;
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

    /// How the arguments fail the schema, if they do.
    async fn faults(
        &mut self,
        tool: &OfferedTool,
        schema: &Schema,
    ) -> Result<Option<String>, ToolError> {
        match self.validate(tool, schema).await? {
            Ok(()) => Ok(None),
            Err(Mismatch::Faults(faults)) => Ok(Some(faults)),
            Err(Mismatch::TooCostly) => Err(ToolError::permanent(
                ErrorCode::LIMIT_EXCEEDED,
                "the arguments are over the limit on the work of checking a schema, as when a `pattern` with a look-around meets a long text; send less",
            )),
        }
    }

    /// Checks the arguments against the schema, within the policy's `timeout`.
    pub(super) async fn validate(
        &mut self,
        tool: &OfferedTool,
        schema: &Schema,
    ) -> Result<Result<(), Mismatch>, ToolError> {
        schema.prepare().await;
        let time_left = tool.plugin.policy.limits.timeout.saturating_sub(self.time_on_checks);
        let start = Instant::now();
        let verdict = self
            .deadline(Some(time_left))
            .enforce(schema.validate(&self.request.arguments.json))
            .await;
        self.time_on_checks += start.elapsed();
        verdict.map_err(never_started)
    }
}
