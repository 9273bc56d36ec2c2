//! Deletes a plugin and its policy.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::{InstallError, PluginFolder};
use crate::toolbox::file_type::plugin_files;
use crate::toolbox::folder::check_name;
use crate::toolbox::state::of_all_users;

/// What the operator may want back.
pub(crate) struct Removed {
    /// The policy's text, if it held more than a pin and its source.
    pub policy: Option<String>,
    /// Those of its own state and of its users' that exist.
    pub state: Vec<PathBuf>,
}

impl PluginFolder {
    /// It also clears up after a plugin whose file is gone already. The state stays.
    pub fn remove(&self, given: &str) -> Result<Removed, InstallError> {
        let state_of = |name: &str| -> Vec<_> {
            let folders = [self.state.join(name), of_all_users(&self.state, name)];
            folders.into_iter().filter(|folder| folder.exists()).collect()
        };
        let has_leftovers = check_name(given).is_ok()
            && (self.policy_file(given).exists() || !state_of(given).is_empty());
        let name = if has_leftovers { given.into() } else { self.installed(given)? };
        let lock = self.lock(&name)?;
        let policy = self.policy_text(&name).unwrap_or_default();
        self.delete_bundled(&lock, &name, None);
        // The plugin goes before its policy, or a kill would leave it to run without its rules.
        for path in plugin_files(&self.plugins, &name).chain([self.policy_file(&name)]) {
            if !path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                lock.delete(&path)?;
                tracing::info!("deleted `{}`", path.display());
            }
        }
        let is_pin = |line: &str| line.starts_with("sha256") || line.starts_with("source");
        let is_rule = |line: &str| !line.trim().is_empty() && !is_pin(line);
        let has_rules = policy.lines().any(is_rule);
        Ok(Removed { policy: has_rules.then_some(policy), state: state_of(&name) })
    }
}

impl Removed {
    /// Deletes the plugin's state too.
    pub fn purge(&self) -> Result<(), InstallError> {
        for folder in &self.state {
            std::fs::remove_dir_all(folder).map_err(InstallError::file("delete", folder))?;
        }
        Ok(())
    }
}
