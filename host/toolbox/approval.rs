//! Asking a person before a call.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallOptions, OfferedTool};
use crate::util::lock;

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
    /// Every call by this caller to this tool, until its plugin or policy changes. In a
    /// [`Session`](crate::Session), it holds for that session alone.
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

/// Who is asked, and what they have approved for good. A toolbox has one, and so has each session.
#[derive(Default)]
pub(crate) struct Approvals {
    /// The lock keeps it to one question at a time, among all who share it.
    approver: Option<Arc<tokio::sync::Mutex<Box<dyn Approver>>>>,
    standing: Mutex<HashSet<StandingApproval>>,
}

/// What one "always" covers.
#[derive(PartialEq, Eq, Hash)]
struct StandingApproval {
    plugin: String,
    tool: String,
    plugin_sha256: Option<String>,
    policy_sha256: Option<String>,
    caller: Option<String>,
}

impl Approvals {
    pub fn asking(approver: impl Approver) -> Self {
        let approver: Box<dyn Approver> = Box::new(approver);
        Self { approver: Some(Arc::new(approver.into())), standing: Mutex::default() }
    }

    /// The same approver, for a new session.
    pub fn with_nothing_standing(&self) -> Self {
        Self { approver: self.approver.clone(), standing: Mutex::default() }
    }

    pub(super) async fn decide(
        &self,
        tool: &OfferedTool,
        arguments: &Value,
        options: &CallOptions,
    ) -> Approval {
        if tool.approved_in_advance {
            return Approval::InAdvance;
        }
        let plugin = &tool.plugin;
        let always = StandingApproval {
            plugin: plugin.name.clone(),
            tool: tool.tool.own_name.clone(),
            plugin_sha256: plugin.digest.clone(),
            policy_sha256: plugin.policy.digest.clone(),
            caller: options.caller.clone(),
        };
        let shared;
        let approver = match (&options.approver, &self.approver) {
            (None, None) => return Approval::Unavailable,
            _ if lock(&self.standing).contains(&always) => return Approval::YesForRun,
            // A call's own approver waits for no other call.
            (Some(own), _) => &**own,
            (None, Some(approver)) => {
                shared = approver.lock().await;
                // The question before this one may have been answered with "always".
                if lock(&self.standing).contains(&always) {
                    return Approval::YesForRun;
                }
                &**shared
            }
        };
        let request = ApprovalRequest {
            plugin: plugin.name.clone(),
            tool: tool.tool.name.clone(),
            arguments: arguments.clone(),
            grants: plugin.policy.grants(),
            plugin_sha256: plugin.digest.clone().unwrap_or_default(),
            policy_sha256: plugin.policy.digest.clone(),
            caller: options.caller.clone(),
        };
        let answer = approver.approve(&request).await;
        if answer == Approval::YesForRun {
            lock(&self.standing).insert(always);
        }
        answer
    }
}
