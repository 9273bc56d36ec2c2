//! What one call may use to reach its server, and its way past the guard.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;

use crate::activity::Ledger;
use crate::backend::Grants;
use crate::egress::{Egress, HttpError};
use crate::guard::{Details, Labelled, Step, Stopped};
use crate::json::Json;
use crate::policy::{Command, Policy, Settings};
use crate::service::error::ServiceError;
use crate::tool::{ErrorCode, ToolError};

pub(super) struct Access {
    pub policy: Arc<Policy>,
    pub settings: Arc<Settings>,
    pub egress: Egress,
    pub ledger: Arc<Ledger>,
    /// A call counts as a change, unless the operator has said that its tool makes none.
    pub is_change: bool,
}

impl Access {
    pub fn new(grants: Grants) -> Self {
        let Grants { policy, settings, egress, ledger, .. } = grants;
        let is_change = egress.is_change(&Method::POST);
        Self { policy, settings, egress: egress.for_protocol(), ledger, is_change }
    }

    /// Refuses a call that the policy gives no way to its server, in a replay too. Any other passes
    /// the guard here, before a process starts or a greeting is sent.
    pub async fn admit(&mut self, tool: &str, arguments: &Json) -> Result<(), ServiceError> {
        let details = |server: &str| Details {
            what: format!("call `{tool}` on the MCP server {server}"),
            content: Bytes::copy_from_slice(arguments.as_str().as_bytes()),
            ..Details::default()
        };
        let passed = match (self.policy.command(), &self.settings.service) {
            (Some(command), _) => {
                let details = || details(&format!("`{}`", command.words()));
                self.pass_to_command(command, details).await.map_err(HttpError::from)
            }
            (None, Some(service)) => {
                let url = service.url.as_str();
                self.egress.pass_as_one(url, || details(&format!("at {url}"))).await
            }
            (None, None) => return Err(ServiceError::NoService),
        };
        passed.map_err(|error| ServiceError::of(error, false))
    }

    async fn pass_to_command(
        &self,
        command: &Command,
        details: impl FnOnce() -> Details,
    ) -> Result<(), Stopped> {
        let Some(checkpoint) = &self.egress.checkpoint else { return Ok(()) };
        let to = Labelled::command(&checkpoint.plugin, command);
        let step = Step { to: &to, is_change: self.is_change, file: None };
        let remedy = "under [service], set:\nmay_receive = true";
        checkpoint.pass(step, || Details { remedy: Some(remedy.into()), ..details() }).await?;
        checkpoint.read_own_secrets()?;
        checkpoint.read(&to)
    }

    /// It is redacted here, since a `ToolError` is cut.
    pub fn error(&self, error: &ServiceError, may_have_acted: bool) -> ToolError {
        let (code, message, retryable) = error.verdict(may_have_acted);
        ToolError::new(ErrorCode::new(code), self.ledger.redactor.text(&message), retryable)
    }
}
