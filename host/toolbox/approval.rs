//! Asking a person before a call.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallOptions, OfferedTool};
use crate::json::Json;
use crate::util::lock;

/// The most that the arguments of a toolbox's calls which wait for approval may add up to.
pub(super) const MAX_UNANSWERED_BYTES: usize = 64 << 20;

/// Decides on calls that need approval. A toolbox's approver is asked about one call at a time.
#[async_trait::async_trait]
pub trait Approver: Send + Sync + 'static {
    /// The time that this takes does not count against the call's `timeout`.
    async fn approve(&self, request: &ApprovalRequest) -> Approval;

    /// What the host calls. Implement it too, if a refusal should tell the model why.
    async fn answer(&self, request: &ApprovalRequest) -> Answer {
        self.approve(request).await.into()
    }
}

/// A call that waits for approval. Its arguments and names are untrusted text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The plugin's name.
    pub plugin: String,
    /// The tool's advertised name.
    pub tool: String,
    /// What the tool will get. A number that no 64-bit type holds is rounded here, so show a person
    /// [`Self::arguments_text`].
    pub arguments: Value,
    #[serde(skip)]
    exact_arguments: Json,
    /// What the policy lets the plugin do, a line each.
    pub grants: Vec<String>,
    /// SHA-256 of the plugin's file.
    pub plugin_sha256: String,
    /// SHA-256 of its policy, if it has one.
    pub policy_sha256: Option<String>,
    /// Who asked for the call, if that was given.
    pub caller: Option<String>,
    /// If a tool makes this call: the tools that led to it, from the one that the caller called.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<String>,
}

impl ApprovalRequest {
    /// Exactly the JSON that the tool will get.
    pub fn arguments_text(&self) -> &str {
        self.exact_arguments.as_str()
    }
}

/// An [`Approval`], and for a refusal perhaps the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Whether the call may run.
    pub approval: Approval,
    /// Why not, in words for the model.
    pub reason: Option<String>,
}

impl Answer {
    /// A refusal. A blank reason counts as none.
    pub fn no(reason: impl AsRef<str>) -> Self {
        let reason = Some(reason.as_ref().trim()).filter(|reason| !reason.is_empty());
        Self { approval: Approval::No, reason: reason.map(Into::into) }
    }
}

impl From<Approval> for Answer {
    fn from(approval: Approval) -> Self {
        Self { approval, reason: None }
    }
}

/// The decision on an [`ApprovalRequest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Approval {
    /// This call, with these arguments.
    Yes,
    /// Every call by this caller to this tool, through the same chain of tools, until a plugin or
    /// policy of theirs changes. In a [`Session`](crate::Session), it holds for that session alone.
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
    tool: ToolVersion,
    chain: Vec<ToolVersion>,
    caller: Option<String>,
}

#[derive(PartialEq, Eq, Hash)]
struct ToolVersion {
    plugin: String,
    tool: String,
    plugin_sha256: Option<String>,
    policy_sha256: Option<String>,
}

impl ToolVersion {
    fn of(OfferedTool { tool, plugin, .. }: &OfferedTool) -> Self {
        Self {
            plugin: plugin.name.clone(),
            tool: tool.own_name.clone(),
            plugin_sha256: plugin.digest.clone(),
            policy_sha256: plugin.policy.digest.clone(),
        }
    }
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
        arguments: &Json,
        options: &CallOptions,
    ) -> Answer {
        if tool.approved_in_advance {
            return Approval::InAdvance.into();
        }
        let plugin = &tool.plugin;
        let chain = options.parent.as_ref().map_or_else(Vec::new, |parent| parent.chain());
        let always = StandingApproval {
            tool: ToolVersion::of(tool),
            chain: chain.iter().map(|tool| ToolVersion::of(tool)).collect(),
            caller: options.caller.clone(),
        };
        // A call's own approver gets its nested calls' questions too, one at a time.
        let mut _turn = None;
        if let (Some(parent), Some(_)) = (&options.parent, &options.approver) {
            _turn = Some(parent.turn_to_ask().await);
        }
        let shared;
        let approver = match (&options.approver, &self.approver) {
            (None, None) => return Approval::Unavailable.into(),
            _ if lock(&self.standing).contains(&always) => return Approval::YesForRun.into(),
            // A call's own approver waits for no other call.
            (Some(own), _) => &**own,
            (None, Some(approver)) => {
                shared = approver.lock().await;
                // The question before this one may have been answered with "always".
                if lock(&self.standing).contains(&always) {
                    return Approval::YesForRun.into();
                }
                &**shared
            }
        };
        let request = ApprovalRequest {
            plugin: plugin.name.clone(),
            tool: tool.tool.name.clone(),
            arguments: if options.approver_reads_text {
                Value::Null
            } else {
                arguments.to_value_in_turn().await
            },
            exact_arguments: arguments.clone(),
            grants: plugin.policy.grants(),
            plugin_sha256: plugin.digest.clone().unwrap_or_default(),
            policy_sha256: plugin.policy.digest.clone(),
            caller: options.caller.clone(),
            chain: chain.iter().map(|offered| offered.tool.name.clone()).collect(),
        };
        let answer = approver.answer(&request).await;
        if answer.approval == Approval::YesForRun {
            lock(&self.standing).insert(always);
        }
        answer
    }
}
