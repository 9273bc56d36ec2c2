//! Where a toolbox's plugins, policies and state are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use super::project::Developed;
use super::{LoadError, file_type};
use crate::backend::{NameError, PluginError, Source, Stamp};
use crate::diagnostic::Diagnostic;
use crate::policy::{Policy, PolicyError, Variables};
use crate::tool::BUILT_IN;
use crate::util::paths_in;

pub(super) struct InMemory {
    pub wasm: Bytes,
    pub policy: String,
}

/// Its paths are absolute, so that a change of working folder moves nothing.
pub(super) struct Folders {
    pub plugins: Option<PathBuf>,
    pub policies: Option<PathBuf>,
    /// The policies folder was named, and so must exist.
    needs_policies: bool,
    pub state: Option<PathBuf>,
    pub private: Vec<PathBuf>,
    pub approver_files: Vec<PathBuf>,
    in_memory: BTreeMap<String, InMemory>,
    /// Under `dev` this is the only plugin.
    pub project: Option<Developed>,
}

/// The folder called `name` beside the plugins folder.
pub(crate) fn beside(plugins: &Path, name: &str) -> PathBuf {
    match plugins.components().next_back() {
        Some(Component::Normal(_)) => plugins.with_file_name(name),
        _ => plugins.join("..").join(name),
    }
}

impl Folders {
    pub fn new(
        plugins: Option<PathBuf>,
        policies: Option<PathBuf>,
        state: Option<PathBuf>,
        in_memory: BTreeMap<String, InMemory>,
        private: Vec<PathBuf>,
    ) -> Result<Self, LoadError> {
        let absolute = |path: PathBuf| {
            std::path::absolute(&path).map_err(|cause| LoadError::Folder { path, cause })
        };
        let plugins = plugins.map(absolute).transpose()?;
        let default = |name| plugins.as_deref().map(|plugins| beside(plugins, name));
        Ok(Self {
            needs_policies: policies.is_some(),
            policies: policies.map(absolute).transpose()?.or_else(|| default("policies")),
            state: state.map(absolute).transpose()?.or_else(|| default("state")),
            private: private.into_iter().map(absolute).collect::<Result<_, _>>()?,
            approver_files: Vec::new(),
            plugins,
            in_memory,
            project: None,
        })
    }

    /// Why a policies folder that was named cannot be read.
    pub fn policies_fault(&self) -> Option<std::io::Error> {
        self.policies.as_ref().filter(|_| self.needs_policies)?.read_dir().err()
    }

    /// The names of the plugins.
    pub fn scan(&self) -> std::io::Result<BTreeSet<String>> {
        let Some(project) = &self.project else { return self.scan_folder() };
        let (name, mut names) = (project.source.name(), BTreeSet::new());
        // A project that calls other tools cannot be tried without them.
        if self.grants_calls(name) {
            names = self.scan_folder().unwrap_or_default();
        }
        names.insert(name.into());
        Ok(names)
    }

    fn grants_calls(&self, name: &str) -> bool {
        let text = self.policy_text(name).ok().flatten().unwrap_or_default();
        Policy::parse(&text, "".as_ref()).is_ok_and(|policy| policy.calls.is_some())
    }

    pub fn is_project(&self, name: &str) -> bool {
        self.project.as_ref().is_some_and(|project| project.source.name() == name)
    }

    fn scan_folder(&self) -> std::io::Result<BTreeSet<String>> {
        let mut names: BTreeSet<_> = self.in_memory.keys().cloned().collect();
        let Some(folder) = &self.plugins else { return Ok(names) };
        for entry in folder.read_dir()? {
            let name = file_type::plugin_name(&entry?.path());
            // Hidden files are editors' and other systems' by-products, or installs under way.
            names.extend(name.filter(|name| !name.starts_with('.')));
        }
        Ok(names)
    }

    /// A warning for each file that is not loaded, since another has its plugin's name.
    pub fn shadowed(&self) -> Vec<Diagnostic> {
        let Some(folder) = self.plugins.as_ref().filter(|_| self.project.is_none()) else {
            return Vec::new();
        };
        let others = paths_in(folder).filter(|path| path.extension() != Some("wasm".as_ref()));
        let warning = |path: PathBuf| {
            let name = file_type::plugin_name(&path).filter(|name| !name.starts_with('.'))?;
            let loaded = self.plugin_file(&name).filter(|loaded| *loaded != path)?;
            let (path, loaded) = (path.display(), loaded.display());
            let message = format!("`{path}` is not loaded, since `{loaded}` has the same name");
            Some(Diagnostic::new(message).with_hint("rename one of them"))
        };
        others.filter_map(warning).collect()
    }

    /// Where the bytes of a plugin that [`Self::scan`] has found are.
    pub fn source(&self, name: &str) -> Result<Source, PluginError> {
        check_name(name)?;
        match self.in_memory.get(name) {
            Some(plugin) => Ok(Source::Bytes(plugin.wasm.clone())),
            None => Source::file(&self.plugin_file(name).unwrap_or_default()),
        }
    }

    /// `None` for a plugin in memory.
    pub fn plugin_file(&self, name: &str) -> Option<PathBuf> {
        if self.in_memory.contains_key(name) {
            return None;
        }
        Some(file_type::plugin_path(self.plugins.as_ref()?, name))
    }

    /// `None` for a plugin in memory.
    pub fn policy_file(&self, name: &str) -> Option<PathBuf> {
        if self.in_memory.contains_key(name) {
            return None;
        }
        Some(self.policies.as_ref()?.join(format!("{name}.toml")))
    }

    /// What messages call the plugin.
    pub fn plugin_label(&self, name: &str) -> String {
        let file = self.plugin_file(name).filter(|_| !self.is_project(name));
        file.map_or_else(|| name.into(), |path| path.display().to_string())
    }

    /// What messages call the plugin's policy.
    pub fn policy_label(&self, name: &str) -> String {
        self.policy_file(name)
            .map_or_else(|| format!("{name}.toml"), |path| path.display().to_string())
    }

    pub fn policy(&self, name: &str, variables: &Variables) -> Result<Policy, PolicyError> {
        self.parse_policy(self.policy_text(name)?.as_deref(), variables)
    }

    /// `None` if the plugin has no policy.
    pub fn policy_text(&self, name: &str) -> Result<Option<String>, PolicyError> {
        match (self.in_memory.get(name), self.policy_file(name)) {
            (Some(plugin), _) => Ok(Some(plugin.policy.clone())),
            (None, Some(path)) => Policy::read(&path),
            (None, None) => Ok(None),
        }
    }

    pub fn parse_policy(
        &self,
        text: Option<&str>,
        variables: &Variables,
    ) -> Result<Policy, PolicyError> {
        let base = self.policies.as_deref().unwrap_or(Path::new(""));
        text.map_or_else(|| Ok(Policy::default()), |text| Policy::parse_with(text, base, variables))
    }

    pub fn policy_stamp(&self, name: &str) -> Option<Stamp> {
        Stamp::of(&self.policy_file(name)?).ok()
    }
}

/// Refuses a name that could not safely be that of the plugin's state folder too.
pub(crate) fn check_name(name: &str) -> Result<(), NameError> {
    if name == BUILT_IN {
        return Err(NameError::Reserved);
    }
    if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', '\u{fffd}']) {
        return Err(NameError::Invalid);
    }
    Ok(())
}
