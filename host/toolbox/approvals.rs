//! Puts questions to an approver, one at a time, and remembers what "always" covers.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::nested::Parent;
use super::{Action, Answer, ApprovalRequest, Approver, CallOptions, OfferedTool, User};
use crate::activity::{Approval, Place};
use crate::guard::{Leak, Reads};
use crate::json::Json;
use crate::util::lock;

/// The most that the arguments of a toolbox's calls which wait for approval may add up to.
pub(super) const MAX_UNANSWERED_BYTES: usize = 64 << 20;

/// A call that needs approval.
pub(super) struct Question<'a> {
    pub tool: &'a OfferedTool,
    pub arguments: &'a Json,
    pub options: &'a CallOptions,
    pub user: Option<&'a User>,
    /// Where it is held, if it is running.
    pub action: Option<&'a Action>,
    /// Any call of its chain that calls others.
    pub chain: Option<&'a Parent>,
}

/// Who is asked, and what they have approved for good. A toolbox has one, and so has each session.
#[derive(Default)]
pub(crate) struct Approvals {
    approver: Option<Arc<dyn Approver>>,
    /// Keeps it to one question at a time, among all who share this.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// It is the operator's `--approver`. That takes several questions at once and reads only
    /// `arguments_text`, and no front asks anyone else.
    pub is_external: bool,
    standing: Mutex<HashSet<StandingApproval>>,
    /// Each with how many places had been read when it was allowed.
    hosts: Mutex<HashMap<AllowedHost, usize>>,
}

/// What one "always" covers.
#[derive(Clone, PartialEq, Eq, Hash)]
struct StandingApproval {
    tool: ToolVersion,
    chain: Vec<ToolVersion>,
    caller: Option<String>,
}

/// What one "always" to a leak covers, until another place is read.
#[derive(Clone, PartialEq, Eq, Hash)]
struct AllowedHost {
    host: Option<String>,
    plugin: PluginVersion,
    caller: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ToolVersion {
    plugin: PluginVersion,
    tool: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct PluginVersion {
    name: String,
    plugin_sha256: Option<String>,
    policy_sha256: Option<String>,
}

impl ToolVersion {
    fn of(OfferedTool { tool, plugin, .. }: &OfferedTool) -> Self {
        let plugin = PluginVersion {
            name: plugin.name.clone(),
            plugin_sha256: plugin.digest.clone(),
            policy_sha256: plugin.policy.digest.clone(),
        };
        Self { plugin, tool: tool.own_name.clone() }
    }
}

impl Approvals {
    pub fn asking(approver: impl Approver) -> Self {
        Self { approver: Some(Arc::new(approver)), ..Self::default() }
    }

    /// The same approver, for a new session.
    pub fn with_nothing_standing(&self) -> Self {
        let (approver, turn) = (self.approver.clone(), self.turn.clone());
        Self { approver, turn, is_external: self.is_external, ..Self::default() }
    }

    /// About a call, or about its changes. `None` if an earlier "always" covers it.
    pub(super) async fn decide(&self, question: &Question<'_>) -> Option<Answer> {
        if question.tool.approved_in_advance {
            return Some(Approval::InAdvance.into());
        }
        let always = StandingApproval {
            tool: ToolVersion::of(question.tool),
            chain: question.above().into_iter().map(ToolVersion::of).collect(),
            caller: question.options.caller.clone(),
        };
        let stands = || lock(&self.standing).contains(&always);
        let remember = || _ = lock(&self.standing).insert(always.clone());
        self.ask(question, &[], stands, remember).await
    }

    /// About a leak to the place `to`. `None` if its host has been allowed, so that nobody is asked.
    pub(super) async fn decide_leak(
        &self,
        question: &Question<'_>,
        leak: &Leak,
        to: &Place,
        reads: &Reads,
    ) -> Option<Answer> {
        let host = AllowedHost {
            host: question.action.and_then(|action| action.host.clone()),
            plugin: ToolVersion::of(question.tool).plugin,
            caller: question.options.caller.clone(),
        };
        let stands =
            || lock(&self.hosts).get(&host).is_some_and(|&at| reads.has_none_since(at, to));
        let remember = || {
            if host.host.is_some() {
                lock(&self.hosts).insert(host.clone(), leak.count);
            }
        };
        self.ask(question, &leak.places, stands, remember).await
    }

    /// `None` if an earlier "always" `stands`. A new one is `remember`ed before the next question.
    async fn ask(
        &self,
        question: &Question<'_>,
        reads: &[Place],
        stands: impl Fn() -> bool,
        remember: impl FnOnce(),
    ) -> Option<Answer> {
        let own = question.options.approver.as_ref();
        let Some(approver) = own.or(self.approver.as_ref()) else {
            return Some(Approval::Unavailable.into());
        };
        if stands() {
            return None;
        }
        let _turn = match question.chain {
            _ if own.is_none() && !self.is_external => Some(self.turn.lock().await),
            // Any other approver waits for no other call, but for those of the same chain.
            Some(parent) => Some(parent.turn_to_ask().await),
            None => None,
        };
        // The question before this one may have been answered with "always".
        if stands() {
            return None;
        }
        let request = question.request(reads, self.is_external).await;
        let answer = if request.is_leak() {
            approver.answer_leak(&request).await
        } else {
            approver.answer(&request).await
        };
        if answer.approval == Approval::YesForRun {
            remember();
        }
        Some(answer)
    }
}

impl Question<'_> {
    /// The tools that led to the call.
    fn above(&self) -> Vec<&OfferedTool> {
        self.options.parent.as_ref().map_or_else(Vec::new, |parent| parent.chain())
    }

    async fn request(&self, reads: &[Place], is_external: bool) -> ApprovalRequest {
        let (plugin, options) = (&self.tool.plugin, self.options);
        ApprovalRequest {
            plugin: plugin.name.clone(),
            tool: self.tool.tool.name.clone(),
            arguments: if options.approver_reads_text || is_external {
                Value::Null
            } else {
                self.arguments.to_value_in_turn().await
            },
            exact_arguments: self.arguments.clone(),
            grants: plugin.policy.grants(),
            plugin_sha256: plugin.digest.clone().unwrap_or_default(),
            policy_sha256: plugin.policy.digest.clone(),
            caller: options.caller.clone(),
            user: self.user.map(|user| user.name.clone()),
            chain: self.above().iter().map(|offered| offered.tool.name.clone()).collect(),
            action: self.action.cloned(),
            reads: reads.to_vec(),
        }
    }
}
