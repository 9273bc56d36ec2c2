//! Asking a person before a call.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::snapshot::Entry;
use crate::sandbox::lock;

/// Decides on calls that need approval. A toolbox's approver is asked about one call at a time.
#[async_trait::async_trait]
pub trait Approver: Send + Sync + 'static {
    /// The time that this takes does not count against the call's `timeout`.
    async fn approve(&self, request: &ApprovalRequest) -> Approval;
}

/// A call that waits for approval. Its arguments and names are untrusted text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The plugin's name.
    pub plugin: String,
    /// The tool's advertised name.
    pub tool: String,
    /// Exactly what the tool will get.
    pub arguments: Value,
    /// What the policy lets the plugin do, a line each.
    pub grants: Vec<String>,
    /// SHA-256 of the plugin's file.
    pub plugin_sha256: String,
    /// SHA-256 of its policy, if it has one.
    pub policy_sha256: Option<String>,
    /// Who asked for the call, if that was given.
    pub caller: Option<String>,
}

/// The answer to an [`ApprovalRequest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Approval {
    /// This call, with these arguments.
    Yes,
    /// Every call by this caller to this tool, until its plugin or policy changes.
    YesForRun,
    /// The tool was named in advance, as with `--approve`.
    InAdvance,
    /// A person refused.
    No,
    /// Nobody could be asked.
    Unavailable,
}

impl Approval {
    /// Whether the call may run.
    pub fn is_granted(self) -> bool {
        matches!(self, Self::Yes | Self::YesForRun | Self::InAdvance)
    }
}

pub(super) struct Approvals {
    approver: Option<Arc<dyn Approver>>,
    asking: tokio::sync::Mutex<()>,
    standing: Mutex<HashSet<[Option<String>; 5]>>,
}

impl Approvals {
    pub fn new(approver: Option<Arc<dyn Approver>>) -> Self {
        Self { approver, asking: Default::default(), standing: Mutex::default() }
    }

    /// A call's `own` approver takes the place of the toolbox's, and waits for no other call.
    pub async fn decide(
        &self,
        entry: &Entry,
        arguments: &Value,
        caller: Option<&str>,
        own: Option<&dyn Approver>,
    ) -> Approval {
        if entry.approved_in_advance {
            return Approval::InAdvance;
        }
        let Some(approver) = own.or(self.approver.as_deref()) else { return Approval::Unavailable };
        let plugin = &entry.plugin;
        let scope = [
            Some(&*plugin.name),
            Some(&*entry.declared().name),
            Some(&*plugin.component.digest),
            plugin.policy.digest.as_deref(),
            caller,
        ];
        let scope = scope.map(|part| part.map(str::to_owned));
        let is_standing = || lock(&self.standing).contains(&scope);
        let _turn =
            if own.is_none() && !is_standing() { Some(self.asking.lock().await) } else { None };
        if is_standing() {
            return Approval::YesForRun;
        }
        let request = ApprovalRequest {
            plugin: plugin.name.clone(),
            tool: entry.tool.name.clone(),
            arguments: arguments.clone(),
            grants: plugin.policy.grants(),
            plugin_sha256: plugin.component.digest.clone(),
            policy_sha256: plugin.policy.digest.clone(),
            caller: caller.map(Into::into),
        };
        let answer = approver.approve(&request).await;
        if answer == Approval::YesForRun {
            lock(&self.standing).insert(scope);
        }
        answer
    }
}
