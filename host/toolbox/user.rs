//! Someone whom a server has signed in, and the tools that are theirs.

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "only `serve --users` signs anyone in")
)]

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio_util::sync::CancellationToken;

use super::Inner;
use crate::sandbox::queue::Share;
use crate::tool::Tool;
use crate::tool::wildcard::{fits, without_plugin};
use crate::util::lock;

#[derive(Clone)]
pub(crate) struct User {
    /// Their state and their part of the queue go by it.
    pub name: String,
    /// They may use what any of these names.
    pub tools: Vec<Arc<ToolList>>,
    pub sees_all_metrics: bool,
    /// Cancelled once the way that they signed in by is gone.
    pub removed: CancellationToken,
}

/// Names, and patterns for long names. It changes in place, so that calls under way follow it.
#[derive(Default)]
pub(crate) struct ToolList(ArcSwap<Vec<String>>);

impl ToolList {
    pub fn set(&self, patterns: Vec<String>) {
        self.0.store(patterns.into());
    }
}

impl User {
    pub fn may_use(&self, tool: &Tool) -> bool {
        let names = |list: &Arc<ToolList>| list.0.load().iter().any(|it| tool.is_named_by(it));
        !self.removed.is_cancelled() && self.tools.iter().any(names)
    }

    /// Whether a tool of this plugin that is called by this name would be theirs, were it on offer.
    pub(super) fn would_have(&self, plugin: &str, name: &str) -> bool {
        let own_name = without_plugin(name, plugin).unwrap_or(name);
        let long_name = format!("{plugin}__{own_name}");
        self.patterns().iter().any(|pattern| pattern == own_name || fits(&long_name, pattern))
    }

    /// All of their lists, as they are now.
    pub fn patterns(&self) -> Vec<String> {
        if self.removed.is_cancelled() {
            return Vec::new();
        }
        self.tools.iter().flat_map(|list| list.0.load().to_vec()).collect()
    }
}

impl Inner {
    pub(super) fn share_of(&self, user: &User) -> Arc<Share> {
        let mut shares = lock(&self.shares);
        let new = || self.runtime.queue().new_share().into();
        shares.entry(user.name.clone()).or_insert_with(new).clone()
    }
}
