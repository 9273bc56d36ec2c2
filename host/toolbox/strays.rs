//! Policies that govern no plugin. One that was evidently meant for a plugin stops that plugin, which
//! would otherwise run without its rules.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::file_type::plugin_name;
use super::folder::Folders;
use crate::diagnostic::Diagnostic;
use crate::policy::Policy;
use crate::tool::text::suggestion;

/// What editors and habit add to a policy's name. A backup's ending is not here: it is put on to turn
/// a policy off.
const ENDINGS: [&str; 10] =
    [".txt", ".toml", ".tml", ".yaml", ".yml", ".wasm", ".policy", ".json", ".openapi", ".mcp"];
/// Shorter names are often a letter apart by chance.
const MIN_LETTERS_FOR_A_SLIP: usize = 4;

/// A file that looks like a policy, and is not read as one.
pub(super) struct Stray {
    pub path: PathBuf,
    /// Its name, less the endings and all but letters and digits, in lower case.
    key: String,
    is_among_plugins: bool,
    pub warning: Option<Diagnostic>,
}

pub(super) fn may_be_a_policy(file_name: &str) -> bool {
    let name = file_name.to_lowercase();
    !name.starts_with('.')
        && [".toml", ".toml.txt", ".tml", ".yaml", ".yml"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

/// The strays in the policies folder and in the plugins folder.
pub(super) fn find(folders: &Folders, plugins: &BTreeSet<String>) -> io::Result<Vec<Stray>> {
    let among_plugins =
        folders.plugins.as_ref().filter(|&folder| Some(folder) != folders.policies.as_ref());
    let mut strays = Vec::new();
    for folder in folders.policies.iter().chain(among_plugins) {
        let is_among_plugins = Some(folder) == among_plugins;
        let entries = match folder.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries?,
        };
        for entry in entries {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let is_a_policy = !is_among_plugins
                && name.strip_suffix(".toml").is_some_and(|name| plugins.contains(name));
            let is_a_plugin =
                Some(folder) == folders.plugins.as_ref() && plugin_name(name.as_ref()).is_some();
            let is_read = is_a_policy || is_a_plugin;
            // Other hosts keep their own YAML beside a plugin.
            let is_another_hosts = is_among_plugins && !name.to_lowercase().contains(".toml");
            if may_be_a_policy(&name) && !is_read && !is_another_hosts {
                let stray = Stray {
                    key: key(&name),
                    path: folder.join(name),
                    is_among_plugins,
                    warning: None,
                };
                strays.push(Stray { warning: stray.describe(plugins), ..stray });
            }
        }
    }
    strays.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(strays)
}

impl Stray {
    pub fn is_meant_for(&self, plugin: &str) -> bool {
        let (ours, theirs) = (&self.key, key(plugin));
        let digits = |key: &str| key.replace(|c: char| !c.is_numeric(), "");
        let is_a_slip = || {
            ours.len().min(theirs.len()) >= MIN_LETTERS_FOR_A_SLIP
                && ours.len().abs_diff(theirs.len()) <= 1
                && digits(ours) == digits(&theirs)
                && strsim::osa_distance(ours, &theirs) == 1
        };
        *ours == theirs || is_a_slip()
    }

    /// `None` for a file such as `Cargo.toml`, which has every right to be among plugins.
    fn describe(&self, plugins: &BTreeSet<String>) -> Option<Diagnostic> {
        let message = format!("`{}` governs no plugin", self.path.display());
        if !self.is_among_plugins {
            if self.policy().is_some_and(|policy| policy.source.is_some()) {
                return Some(Diagnostic::new(message).with_hint("`toolcell sync` fetches it"));
            }
            let name = self.path.file_stem()?.to_string_lossy();
            return Some(Diagnostic::new(
                message + &suggestion(&name, plugins.iter().map(String::as_str)),
            ));
        }
        self.policy()?;
        Some(Diagnostic::new(message).with_hint("policies are read only from the policies folder"))
    }

    fn policy(&self) -> Option<Policy> {
        Policy::parse(&Policy::read(&self.path).ok()??, Path::new("")).ok()
    }
}

fn key(name: &str) -> String {
    let mut name = name.to_lowercase();
    while let Some(stem) = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)) {
        name.truncate(stem.len());
    }
    name.replace(|c: char| !c.is_alphanumeric(), "")
}
