//! The tools on offer at one moment, and the names that call them.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Owner;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::plugin::Plugin;
use super::protected::Protected;
use crate::tool::manifest::DeclaredTool;
use crate::tool::text::{clip, suggestion};
use crate::tool::{ErrorCode, Tool, ToolError, is_name_char, is_portable_name};

/// A plugin's name and a tool's own name.
type Identity = (String, String);

pub(crate) struct Entry {
    pub tool: Tool,
    pub plugin: Arc<Plugin>,
    index: usize,
    pub approved_in_advance: bool,
}

impl Entry {
    pub fn declared(&self) -> &DeclaredTool {
        &self.plugin.component.manifest().tools[self.index]
    }

    /// Whether a person has to be asked about its calls.
    pub fn asks(&self) -> bool {
        self.tool.needs_approval && !self.approved_in_advance
    }

    fn identity(&self) -> Identity {
        (self.plugin.name.clone(), self.declared().name.clone())
    }
}

#[derive(Default)]
pub(crate) struct Snapshot {
    pub entries: Vec<Arc<Entry>>,
    by_name: HashMap<String, usize>,
    pub(super) protected: Protected,
    pub(super) warnings: Vec<String>,
}

/// What is remembered about names for as long as the toolbox lives.
pub(super) struct Naming {
    /// `None` marks a name that two tools claimed from the first. Neither ever gets it.
    owners: HashMap<String, Option<Identity>>,
    only: Selection,
    approved: Selection,
    fault: Option<String>,
}

/// Names are resolved at the first load, so that a later plugin cannot step into one.
enum Selection {
    Named(Vec<String>),
    Resolved(Vec<Identity>),
}

impl Selection {
    fn contains(&self, entry: &Entry) -> bool {
        matches!(self, Self::Resolved(tools) if !tools.is_empty() && tools.contains(&entry.identity()))
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Resolved(tools) if tools.is_empty())
    }

    fn resolve(&mut self, all: &Snapshot) -> Result<(), String> {
        if let Self::Named(names) = self {
            let tools = names.iter().map(|name| all.find(name).map(|entry| entry.identity()));
            *self = Self::Resolved(tools.collect::<Result<_, _>>().map_err(|error| error.message)?);
        }
        Ok(())
    }
}

impl Naming {
    pub fn new(only: Vec<String>, approved: Vec<String>) -> Self {
        Self {
            owners: HashMap::new(),
            only: Selection::Named(only),
            approved: Selection::Named(approved),
            fault: None,
        }
    }

    /// Why a name given to `only` or `approve` could not be resolved.
    pub fn take_fault(&mut self) -> Option<String> {
        self.fault.take()
    }
}

impl Snapshot {
    pub(super) fn new(
        plugins: &[Arc<Plugin>],
        naming: &mut Naming,
        protected: Protected,
        mut warnings: Vec<String>,
    ) -> Self {
        let mut named = give_names(plugins, &mut naming.owners, &mut warnings);
        if matches!(naming.only, Selection::Named(_))
            || matches!(naming.approved, Selection::Named(_))
        {
            let all =
                Self::index(named.iter().map(|(entry, names)| (entry.clone(), names.clone())));
            naming.fault =
                naming.only.resolve(&all).and_then(|()| naming.approved.resolve(&all)).err();
        }
        named.retain(|(entry, _)| naming.only.is_empty() || naming.only.contains(entry));
        for (entry, _) in &mut named {
            let approved = naming.approved.contains(entry);
            Arc::get_mut(entry).expect("the entry is not shared yet").approved_in_advance =
                approved;
        }
        Self { protected, warnings, ..Self::index(named) }
    }

    fn index(named: impl IntoIterator<Item = (Arc<Entry>, Vec<String>)>) -> Self {
        let mut snapshot = Self::default();
        for (position, (entry, names)) in named.into_iter().enumerate() {
            snapshot.by_name.extend(names.into_iter().map(|name| (name, position)));
            snapshot.entries.push(entry);
        }
        snapshot
    }

    pub(super) fn offers_the_same(&self, other: &Self) -> bool {
        let identity = |entry: &Arc<Entry>| (Arc::as_ptr(&entry.plugin), entry.tool.name.clone());
        self.entries.iter().map(identity).eq(other.entries.iter().map(identity))
    }

    pub fn find(&self, name: &str) -> Result<&Arc<Entry>, ToolError> {
        if let Some(&position) = self.by_name.get(name) {
            return Ok(&self.entries[position]);
        }
        let sharing = self.entries.iter().filter(|entry| entry.declared().name == name);
        let sharing: Vec<_> = sharing.map(|entry| entry.tool.name.as_str()).collect();
        let advice = match sharing.as_slice() {
            [] => suggestion(name, self.entries.iter().map(|entry| entry.tool.name.as_str())),
            long_names => format!("; use `{}`", long_names.join("` or `")),
        };
        Err(ToolError::retryable(
            ErrorCode::UNKNOWN_TOOL,
            format!("there is no tool `{}`{advice}", clip(name, 100)),
        ))
    }
}

/// Each enabled tool, with every name that calls it.
fn give_names(
    plugins: &[Arc<Plugin>],
    owners: &mut HashMap<String, Option<Identity>>,
    warnings: &mut Vec<String>,
) -> Vec<(Arc<Entry>, Vec<String>)> {
    let mut tools = Vec::new();
    let mut claims: HashMap<String, usize> = HashMap::new();
    for plugin in plugins {
        let declared = plugin.component.manifest().tools.iter().enumerate();
        for (index, tool) in declared.filter(|(_, tool)| plugin.policy.tools.enabled(&tool.name)) {
            let names = candidates(&plugin.name, &tool.name);
            names.iter().for_each(|name| *claims.entry(name.clone()).or_default() += 1);
            tools.push((plugin, index, tool, names));
        }
    }
    let named = tools.into_iter().filter_map(|(plugin, index, tool, mut names)| {
        let identity = Some((plugin.name.clone(), tool.name.clone()));
        let mut owns = |name: &String| {
            let alone = claims[name] == 1;
            match owners.entry(name.clone()) {
                // A long name stays with its owner; a contested short one calls neither tool.
                Owner::Occupied(owner) => *owner.get() == identity && (alone || *name != tool.name),
                Owner::Vacant(owner) => owner.insert(identity.clone().filter(|_| alone)).is_some(),
            }
        };
        names.retain(&mut owns);
        if !names.iter().any(|name| is_portable_name(name)) {
            names.extend(
                Some(hashed(&plugin.name, &tool.name)).filter(|name| !claims.contains_key(name)),
            );
        }
        let Some(advertised) = names.iter().find(|name| is_portable_name(name)) else {
            warnings.push(format!(
                "the tool `{}` of `{}` is left out: its names are taken",
                tool.name, plugin.name
            ));
            return None;
        };
        let tool = plugin.offer(tool, advertised.clone());
        Some((
            Arc::new(Entry { tool, plugin: plugin.clone(), index, approved_in_advance: false }),
            names,
        ))
    });
    named.collect()
}

/// The names that a tool asks for, the most wanted first.
fn candidates(plugin: &str, tool: &str) -> Vec<String> {
    vec![tool.to_owned(), format!("{plugin}__{tool}")]
}

/// A long name for a file that is called something that providers refuse.
fn hashed(plugin: &str, tool: &str) -> String {
    let hash = hex::encode(&Sha256::digest(format!("{plugin}/{tool}"))[..4]);
    let readable: String = plugin.chars().filter(|&c| is_name_char(c)).take(12).collect();
    format!("_{readable}_{hash}__{}", &tool[..tool.len().min(40)])
}
