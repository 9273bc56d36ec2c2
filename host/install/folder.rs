//! The files of a plugins folder and its policies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::InstallError;
use super::staged::FolderLock;
use crate::backend::{Source, Stamp};
use crate::policy::{Pin, Policy, PolicyError, Variables};
use crate::sandbox::Runtime;
use crate::toolbox::kinds::PluginFile;
use crate::toolbox::{Toolbox, file_type};

/// A plugins folder that is to be changed. It need not exist yet.
pub(crate) struct PluginFolder {
    /// Set up as it would be to run these plugins, but never loaded.
    pub toolbox: Toolbox,
    /// The one that the toolbox has.
    pub runtime: Runtime,
    pub plugins: PathBuf,
    pub policies: PathBuf,
    pub state: PathBuf,
    pub variables: Arc<Variables>,
}

/// A plugin's files as they were when a change to them was planned.
pub(super) struct Reviewed {
    /// Empty if there is no policy.
    pub policy_text: String,
    plugin: Option<Stamp>,
}

impl Reviewed {
    pub fn has_plugin(&self) -> bool {
        self.plugin.is_some()
    }
}

impl PluginFolder {
    pub fn plugin_file(&self, name: &str) -> PathBuf {
        file_type::plugin_path(&self.plugins, name)
    }

    pub fn policy_file(&self, name: &str) -> PathBuf {
        self.policies.join(format!("{name}.toml"))
    }

    /// The name of the installed plugin that `given` stands for, which may be its file's name.
    pub fn installed(&self, given: &str) -> Result<String, InstallError> {
        let is_bare = Path::new(given).components().count() == 1;
        let name =
            file_type::plugin_name(given.as_ref()).filter(|_| is_bare).unwrap_or(given.into());
        self.toolbox.check_has_plugin(&name)?;
        Ok(name)
    }

    /// The plugin's policy, which is the default one if it has no file.
    pub fn policy(&self, name: &str) -> Result<Policy, InstallError> {
        self.toolbox.policy(name).map_err(|fault| self.policy_error(name, fault))
    }

    /// Reads a policy's text as if it were in the policies folder.
    pub fn parse_policy(&self, text: &str) -> Result<Policy, PolicyError> {
        Policy::parse_with(
            text,
            &std::path::absolute(&self.policies).unwrap_or_default(),
            &*self.variables,
        )
    }

    /// Opens an installed plugin's file, if it matches `pin`.
    pub async fn open(&self, name: &str, pin: &Pin) -> Result<PluginFile, InstallError> {
        let path = self.plugin_file(name);
        Ok(self
            .toolbox
            .open_plugin(name, &path.to_string_lossy(), Source::file(&path), pin)
            .await?)
    }

    /// The policy's text, which is empty if it has no file.
    pub(super) fn policy_text(&self, name: &str) -> Result<String, InstallError> {
        let text = Policy::read(&self.policy_file(name));
        text.map(Option::unwrap_or_default).map_err(|fault| self.policy_error(name, fault))
    }

    /// The digest of the installed file, if `pin` allows it.
    pub(super) async fn allowed_digest(&self, name: &str, pin: &Pin) -> Option<String> {
        let source = Source::file(&self.plugin_file(name)).ok()?;
        self.runtime.digest(&source).await.ok().filter(|digest| pin.allows(digest))
    }

    /// The plugin's files as they are now.
    pub(super) fn as_it_is(&self, name: &str) -> Result<Reviewed, InstallError> {
        let plugin = Stamp::of(&self.plugin_file(name)).ok();
        Ok(Reviewed { policy_text: self.policy_text(name)?, plugin })
    }

    /// The same, and the policy in them.
    pub(super) fn review(&self, name: &str) -> Result<(Reviewed, Policy), InstallError> {
        let reviewed = self.as_it_is(name)?;
        let policy = self.parse_policy(&reviewed.policy_text);
        Ok((reviewed, policy.map_err(|fault| self.policy_error(name, fault))?))
    }

    /// After `new` has replaced `old`, whose ending may differ. No other file may load in its place.
    pub(super) fn delete_other_versions(
        &self,
        lock: &FolderLock,
        name: &str,
        old: &Path,
        new: &Path,
    ) -> Result<(), InstallError> {
        let files = Vec::from_iter(file_type::plugin_files(&self.plugins, name));
        let before_it = files.iter().take_while(|path| *path != new).count();
        for (position, path) in files.iter().enumerate() {
            if position < before_it || (path == old && path != new) {
                lock.delete(path)?;
            }
        }
        Ok(())
    }

    /// Locks the folder, unless the plugin's files are no longer those that the operator reviewed.
    pub(super) fn lock_unchanged(
        &self,
        name: &str,
        reviewed: &Reviewed,
    ) -> Result<FolderLock, InstallError> {
        let lock = self.lock(name)?;
        if self.policy_text(name)? != reviewed.policy_text {
            return Err(InstallError::ChangedMeanwhile(self.policy_file(name)));
        }
        if Stamp::of(&self.plugin_file(name)).ok() != reviewed.plugin {
            return Err(InstallError::ChangedMeanwhile(self.plugin_file(name)));
        }
        Ok(lock)
    }

    pub(super) fn policy_error(&self, name: &str, fault: PolicyError) -> InstallError {
        InstallError::Policy { file: self.policy_file(name).display().to_string(), fault }
    }
}
