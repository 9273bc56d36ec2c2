//! The sensitive folders of all plugins together. Where another grant overlaps one, sensitive wins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::policy::Policy;

/// By plugin, and with their links not yet resolved.
#[derive(Default)]
pub(crate) struct SensitiveFolders(BTreeMap<String, Vec<PathBuf>>);

impl SensitiveFolders {
    pub fn add(&mut self, plugin: &str, policy: &Policy) {
        let sensitive = policy.dirs.iter().filter(|dir| dir.labels.sensitive != Some(false));
        let paths: Vec<_> = sensitive.map(|dir| dir.path.clone()).collect();
        if !paths.is_empty() {
            self.0.insert(plugin.into(), paths);
        }
    }

    /// For a plugin whose policy cannot be used just now. Its folders hold what they held.
    pub fn keep(&mut self, plugin: &str, earlier: &Self) {
        if let Some(paths) = earlier.0.get(plugin) {
            self.0.insert(plugin.into(), paths.clone());
        }
    }

    /// Whether `path`, which has no links, is in one of them.
    pub(super) fn contain(&self, path: &Path) -> bool {
        self.resolved().any(|folder| path.starts_with(folder))
    }

    /// Whether one of them is in `path`, which has no links.
    pub(super) fn are_inside(&self, path: &Path) -> bool {
        self.resolved().any(|folder| folder.starts_with(path))
    }

    fn resolved(&self) -> impl Iterator<Item = PathBuf> {
        self.0.values().flatten().filter_map(|path| path.canonicalize().ok())
    }
}
