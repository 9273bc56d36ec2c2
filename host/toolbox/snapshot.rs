//! The tools on offer at one moment.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::User;
use super::kinds::PluginFile;
use super::plugin::OfferedTool;
use super::protected::Protected;
use crate::backend::Stamp;
use crate::diagnostic::Diagnostic;
use crate::guard::SensitiveFolders;
use crate::tool::text::clip;
use crate::tool::wildcard::without_plugin;
use crate::tool::{Catalog, ErrorCode, Tool, ToolError, names_meant};
use crate::util::lock;

const MAX_PLUGINS_NAMED: usize = 5;
/// Each may hold an index for searching.
const MAX_USERS_CATALOGS: usize = 64;

/// It never changes. A reload puts a new one in its place, so calls take no lock.
#[derive(Default)]
pub(super) struct Snapshot {
    pub tools: Vec<Arc<OfferedTool>>,
    /// Every name that calls a tool, with the tool's position.
    by_name: HashMap<String, usize>,
    /// The same tools for listing and searching, made when first asked for.
    catalog: OnceLock<Arc<Catalog>>,
    /// The same for users, by their patterns.
    users_catalogs: Mutex<HashMap<Vec<String>, Arc<Catalog>>>,
    pub protected: Protected,
    pub sensitive_folders: SensitiveFolders,
    pub left_out: Vec<LeftOut>,
    /// By plugin, if the folders are watched.
    pub policies: HashMap<String, PolicyState>,
    /// Why plugins and tools are left out, or are out of date.
    pub faults: Vec<Diagnostic>,
    /// What in the policies has no effect.
    pub notices: Vec<Diagnostic>,
}

/// A policy's file as it was when it was read.
#[derive(Clone, Default)]
pub(super) struct PolicyState {
    pub stamp: Option<Stamp>,
    /// Until then, its writer may not have finished.
    pub settles_at: Option<Instant>,
}

/// A plugin that is not on offer.
pub(super) struct LeftOut {
    pub plugin: String,
    /// The last version that loaded, which tells its tools.
    pub file: Option<PluginFile>,
    pub why: String,
    /// It needs nothing from the operator.
    pub may_return: bool,
}

impl Snapshot {
    pub fn offering(mut self, tools: Vec<OfferedTool>) -> Self {
        for (position, tool) in tools.iter().enumerate() {
            self.by_name.extend(tool.names.iter().map(|name| (name.clone(), position)));
        }
        Self { tools: tools.into_iter().map(Arc::new).collect(), ..self }
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.faults.iter().chain(&self.notices)
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        let tools = || self.tools.iter().map(|offered| offered.tool.clone()).collect();
        self.catalog.get_or_init(|| Arc::new(Catalog::new(tools())))
    }

    pub fn catalog_for(&self, user: Option<&User>) -> Arc<Catalog> {
        let Some(patterns) = user.map(User::patterns) else { return self.catalog().clone() };
        if let Some(catalog) = lock(&self.users_catalogs).get(&patterns) {
            return catalog.clone();
        }
        let is_theirs = |tool: &&Tool| patterns.iter().any(|pattern| tool.is_named_by(pattern));
        let tools = self.tools.iter().map(|offered| &offered.tool).filter(is_theirs);
        let catalog = Arc::new(Catalog::new(tools.cloned().collect()));
        let mut catalogs = lock(&self.users_catalogs);
        if catalogs.len() >= MAX_USERS_CATALOGS {
            catalogs.clear();
        }
        catalogs.insert(patterns, catalog.clone());
        catalog
    }

    pub fn offers_the_same(&self, other: &Self) -> bool {
        let identity =
            |tool: &Arc<OfferedTool>| (Arc::as_ptr(&tool.plugin), tool.tool.name.clone());
        self.tools.iter().map(identity).eq(other.tools.iter().map(identity))
    }

    pub fn find(&self, name: &str) -> Result<&Arc<OfferedTool>, ToolError> {
        match self.by_name.get(name) {
            Some(&position) => Ok(&self.tools[position]),
            None => Err(self.why_unknown(name)),
        }
    }

    /// A user's error tells of no tool but their own, and of no plugin that is left out.
    pub fn find_for(
        &self,
        user: Option<&User>,
        name: &str,
    ) -> Result<&Arc<OfferedTool>, ToolError> {
        let Some(user) = user else { return self.find(name) };
        let found = self.by_name.get(name).map(|&position| &self.tools[position]);
        found.filter(|offered| user.may_use(&offered.tool)).ok_or_else(|| {
            ToolError::unknown_tool(name, self.catalog_for(Some(user)).tools().iter())
        })
    }

    /// The name and the policy of the plugin whose tool this is, or was until it was left out.
    pub fn policy_of(&self, tool: &str) -> Option<(&String, &PolicyState)> {
        let plugin = match self.by_name.get(tool) {
            _ if self.policies.is_empty() => return None,
            Some(&position) => &self.tools[position].plugin.name,
            None => &self.left_out.iter().find(|out| out.has(tool))?.plugin,
        };
        self.policies.get_key_value(plugin)
    }

    pub fn is_settling(&self, tool: &str) -> bool {
        self.policy_of(tool)
            .and_then(|(_, policy)| policy.settles_at)
            .is_some_and(|at| Instant::now() < at)
    }

    /// A wait for another user's tool would show that it exists.
    pub fn is_settling_for(&self, user: Option<&User>, tool: &str) -> bool {
        let is_theirs = |user: &User| {
            self.policy_of(tool).is_some_and(|(plugin, _)| user.would_have(plugin, tool))
        };
        self.is_settling(tool) && user.is_none_or(is_theirs)
    }

    fn why_unknown(&self, name: &str) -> ToolError {
        let (name, tools) = (clip(name, 100), self.tools.iter().map(|tool| &tool.tool));
        let meant = names_meant(&name, tools.clone());
        if let Some(LeftOut { plugin, why, may_return, .. }) =
            self.left_out.iter().find(|out| out.has(&name))
        {
            let message =
                format!("`{name}` is not on offer: the plugin `{plugin}` is left out, since {why}");
            return ToolError::new(ErrorCode::UNKNOWN_TOOL, message, *may_return);
        }
        // A plugin that has never loaded has not told its tools.
        let unread: Vec<_> =
            self.left_out.iter().filter(|out| out.file.is_none()).take(MAX_PLUGINS_NAMED).collect();
        if unread.is_empty() {
            return ToolError::unknown_tool(&name, tools);
        }
        let reasons: Vec<_> =
            unread.iter().map(|out| format!("`{}`, since {}", out.plugin, out.why)).collect();
        let message = format!(
            "there is no tool `{name}`{meant}; it may be in a plugin that is left out: {}",
            reasons.join("; ")
        );
        let may_succeed = !meant.is_empty() || unread.iter().any(|out| out.may_return);
        ToolError::new(ErrorCode::UNKNOWN_TOOL, message, may_succeed)
    }
}

impl LeftOut {
    fn has(&self, tool: &str) -> bool {
        let own_name = without_plugin(tool, &self.plugin);
        match &self.file {
            Some(file) => file.backend.manifest().tool_names().contains(&own_name.unwrap_or(tool)),
            None => own_name.is_some() || tool == self.plugin,
        }
    }
}
