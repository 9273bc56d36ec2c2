//! Where a toolbox's plugins, policies and state are.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use super::LoadError;
use crate::policy::{Policy, PolicyError};
use crate::sandbox::{Source, Stamp};
use crate::tool::BUILT_IN;

pub(super) struct InMemory {
    pub wasm: Bytes,
    pub policy: String,
}

/// Its paths are absolute, so that a change of working folder moves nothing.
pub(super) struct Folders {
    pub plugins: Option<PathBuf>,
    pub policies: Option<PathBuf>,
    pub state: Option<PathBuf>,
    pub private: Vec<PathBuf>,
    in_memory: BTreeMap<String, InMemory>,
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
        // A mistyped policies folder would otherwise drop every rule without a word.
        for path in plugins.iter().chain(&policies) {
            path.read_dir().map_err(|cause| LoadError::Folder { path: path.clone(), cause })?;
        }
        let plugins = plugins.map(absolute).transpose()?;
        let default = |name| plugins.as_deref().map(|plugins| beside(plugins, name));
        Ok(Self {
            policies: policies.map(absolute).transpose()?.or_else(|| default("policies")),
            state: state.map(absolute).transpose()?.or_else(|| default("state")),
            private: private.into_iter().map(absolute).collect::<Result<_, _>>()?,
            plugins,
            in_memory,
        })
    }

    /// Each plugin by name, or why its file cannot be used.
    pub fn scan(&self) -> std::io::Result<BTreeMap<String, Result<Source, String>>> {
        let mut found = BTreeMap::new();
        for entry in self.plugins.as_ref().map(std::fs::read_dir).transpose()?.into_iter().flatten()
        {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            // Hidden files are editors' and other systems' by-products, or installs under way.
            if path.extension().is_some_and(|extension| extension == "wasm")
                && !name.starts_with('.')
            {
                found.insert(name, Stamp::of(&path).map(|stamp| Source::File(path, stamp)));
            }
        }
        for (name, plugin) in &self.in_memory {
            found.insert(name.clone(), Ok(Source::Bytes(plugin.wasm.clone())));
        }
        for (name, source) in &mut found {
            if let Err(fault) = check_name(name) {
                *source = Err(fault);
            }
        }
        Ok(found)
    }

    pub fn plugin_file(&self, name: &str) -> Option<PathBuf> {
        Some(
            self.plugins
                .as_ref()
                .filter(|_| !self.in_memory.contains_key(name))?
                .join(format!("{name}.wasm")),
        )
    }

    pub fn policy_file(&self, name: &str) -> Option<PathBuf> {
        Some(
            self.policies
                .as_ref()
                .filter(|_| !self.in_memory.contains_key(name))?
                .join(format!("{name}.toml")),
        )
    }

    /// What messages call the plugin.
    pub fn plugin_label(&self, name: &str) -> String {
        self.plugin_file(name).map_or_else(|| name.into(), |path| path.display().to_string())
    }

    /// What messages call the plugin's policy.
    pub fn policy_label(&self, name: &str) -> String {
        self.policy_file(name)
            .map_or_else(|| format!("{name}.toml"), |path| path.display().to_string())
    }

    pub fn policy(&self, name: &str) -> Result<Policy, PolicyError> {
        let text = match (self.in_memory.get(name), self.policy_file(name)) {
            (Some(plugin), _) => Some(plugin.policy.clone()),
            (None, Some(path)) => Policy::read(&path)?,
            (None, None) => None,
        };
        let base = self.policies.as_deref().unwrap_or(Path::new(""));
        text.map_or_else(|| Ok(Policy::default()), |text| Policy::parse(&text, base))
    }
}

/// A plugin's name is also the name of its state folder.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    if name == BUILT_IN {
        return Err(format!("the name `{BUILT_IN}` is kept for built-in tools; rename it"));
    }
    if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', '\u{fffd}']) {
        return Err("its name must be valid text, with no slash and no leading dot".into());
    }
    Ok(())
}
