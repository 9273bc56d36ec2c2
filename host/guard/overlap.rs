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

    /// `path` has no links.
    pub(super) fn overlap(&self, path: &Path) -> Overlap {
        let mut overlap = Overlap::None;
        for folder in self.0.values().flatten().filter_map(|folder| folder.canonicalize().ok()) {
            if path.starts_with(&folder) {
                return Overlap::Inside;
            }
            if folder.starts_with(path) {
                overlap = Overlap::Around;
            }
        }
        overlap
    }
}

/// Where a folder is, to the sensitive ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overlap {
    /// It is one of them, or in one.
    Inside,
    /// Only that one of them is in it.
    Around,
    None,
}
