//! Which name calls which tool, and which tools `only` and `approve` have chosen.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::plugin::{OfferedTool, Plugin};
use crate::diagnostic::Diagnostic;
use crate::tool::{Tool, ToolError, is_name_char, is_portable_name};

/// A tool, whatever it is advertised as.
#[derive(Clone, PartialEq)]
struct ToolId {
    plugin: String,
    own_name: String,
}

impl ToolId {
    fn of(tool: &Tool) -> Self {
        Self { plugin: tool.plugin.clone(), own_name: tool.own_name.clone() }
    }
}

enum Owner {
    Tool(ToolId),
    /// Two tools claimed the name from the first, so neither ever gets it.
    Contested,
}

/// What is remembered about names for as long as the toolbox lives.
pub(super) struct Names {
    owners: HashMap<String, Owner>,
    /// Among plugins that were made for other hosts. A name in `owners` is never theirs.
    foreign_owners: HashMap<String, Owner>,
    only: Selection,
    approved: Selection,
    unresolved: Option<ToolError>,
}

/// Names are resolved at the first load, so that a later plugin cannot step into one.
enum Selection {
    Named(Vec<String>),
    Resolved(Vec<ToolId>),
}

impl Selection {
    fn contains(&self, tool: &Tool) -> bool {
        matches!(self, Self::Resolved(ids) if !ids.is_empty() && ids.contains(&ToolId::of(tool)))
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Resolved(ids) if ids.is_empty())
    }

    fn resolve(&mut self, tools: &[OfferedTool]) -> Result<(), ToolError> {
        let Self::Named(names) = self else { return Ok(()) };
        let mut ids = Vec::new();
        for name in names.iter() {
            let is_meant = |it: &&OfferedTool| it.names.contains(name) || it.tool.is_named_by(name);
            let found: Vec<_> = tools.iter().filter(is_meant).collect();
            if found.is_empty() {
                return Err(no_such_tool(name, tools));
            }
            ids.extend(found.iter().map(|found| ToolId::of(&found.tool)));
        }
        *self = Self::Resolved(ids);
        Ok(())
    }
}

impl Names {
    pub fn new(only: Vec<String>, approved: Vec<String>) -> Self {
        Self {
            owners: HashMap::new(),
            foreign_owners: HashMap::new(),
            only: Selection::Named(only),
            approved: Selection::Named(approved),
            unresolved: None,
        }
    }

    /// Why a name given to `only` or `approve` could not be resolved.
    pub fn take_unresolved(&mut self) -> Option<ToolError> {
        self.unresolved.take()
    }

    /// The tools to offer of these plugins, each under its names. `is_loading` says that more
    /// plugins are on their way.
    pub fn offer(
        &mut self,
        plugins: &[Arc<Plugin>],
        is_loading: bool,
        warnings: &mut Vec<Diagnostic>,
    ) -> Vec<OfferedTool> {
        let mut tools = self.name_tools(plugins, is_loading, warnings);
        self.unresolved =
            self.only.resolve(&tools).and_then(|()| self.approved.resolve(&tools)).err();
        tools.retain(|tool| self.only.is_empty() || self.only.contains(&tool.tool));
        for tool in &mut tools {
            tool.approved_in_advance = self.approved.contains(&tool.tool);
        }
        tools
    }

    fn name_tools(
        &mut self,
        plugins: &[Arc<Plugin>],
        is_loading: bool,
        warnings: &mut Vec<Diagnostic>,
    ) -> Vec<OfferedTool> {
        let mut enabled = Vec::new();
        for plugin in plugins {
            for (index, tool) in plugin.backend.manifest().tools.iter().enumerate() {
                if plugin.policy.tools.enabled(&tool.name) {
                    let id = ToolId { plugin: plugin.name.clone(), own_name: tool.name.clone() };
                    enabled.push((plugin, index, Vec::from(candidates(&id)), id));
                }
            }
        }

        // A foreign file was once left out, so it must not change what another plugin's tools are
        // called, though that plugin comes later.
        let native = enabled.iter().filter(|(plugin, ..)| !is_foreign(plugin));
        let reserved: HashSet<_> = native.flat_map(|(_, _, names, _)| names.clone()).collect();
        let mut claims: HashMap<String, usize> = HashMap::new();
        for (plugin, _, names, id) in &mut enabled {
            if is_foreign(plugin) {
                names.retain(|name| !reserved.contains(name) && !self.owners.contains_key(name));
                // Meanwhile it could get calls that are meant for a plugin that is loading.
                if is_loading && !self.foreign_owners.contains_key(&id.own_name) {
                    names.retain(|name| *name != id.own_name);
                }
            }
            for name in names {
                *claims.entry(name.clone()).or_default() += 1;
            }
        }

        let mut tools = Vec::new();
        for (plugin, index, mut names, id) in enabled {
            let owners =
                if is_foreign(plugin) { &mut self.foreign_owners } else { &mut self.owners };
            names.retain(|name| claim(owners, name, &id, claims[name] == 1));
            if !names.iter().any(|name| is_portable_name(name)) {
                names.extend(Some(hashed(&id)).filter(|name| !claims.contains_key(name)));
            }
            match names.iter().find(|name| is_portable_name(name)).cloned() {
                Some(advertised) => {
                    tools
                        .push(OfferedTool { names, ..OfferedTool::new(plugin, index, advertised) });
                }
                None => warnings.push(Diagnostic::new(format!(
                    "the tool `{}` of `{}` is left out: its names are taken",
                    id.own_name, id.plugin
                ))),
            }
        }
        tools
    }
}

fn no_such_tool(name: &str, tools: &[OfferedTool]) -> ToolError {
    let mut error = ToolError::unknown_tool(name, tools.iter().map(|tool| &tool.tool));
    if name.contains('*') {
        error.message += "; a pattern must fit a long name, which is PLUGIN__TOOL";
    }
    error
}

fn is_foreign(plugin: &Plugin) -> bool {
    plugin.backend.manifest().kind.is_foreign()
}

/// Whether `name` calls this tool. `is_alone` says that no other tool asks for it now.
fn claim(owners: &mut HashMap<String, Owner>, name: &str, id: &ToolId, is_alone: bool) -> bool {
    let first_owner = || if is_alone { Owner::Tool(id.clone()) } else { Owner::Contested };
    match owners.entry(name.into()).or_insert_with(first_owner) {
        // A long name stays with its owner; a contested short one calls neither tool.
        Owner::Tool(owner) => owner == id && (is_alone || name != id.own_name),
        Owner::Contested => false,
    }
}

/// The names that a tool asks for, the most wanted first.
fn candidates(ToolId { plugin, own_name }: &ToolId) -> [String; 2] {
    [own_name.clone(), format!("{plugin}__{own_name}")]
}

/// A long name for a file that is called something that providers refuse.
fn hashed(ToolId { plugin, own_name }: &ToolId) -> String {
    let hash = hex::encode(&Sha256::digest(format!("{plugin}/{own_name}"))[..4]);
    let readable: String = plugin.chars().filter(|&c| is_name_char(c)).take(12).collect();
    format!("_{readable}_{hash}__{}", &own_name[..own_name.len().min(40)])
}
