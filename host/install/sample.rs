//! The sample plugins that a package has beside its binary, with their policies and data.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::InstallError;
use crate::policy::Policy;
use crate::toolbox::file_type::plugin_name;
use crate::util::paths_in;

#[derive(Clone, PartialEq)]
pub(crate) struct Sample {
    pub name: String,
    /// It holds `plugins`, `policies` and `data`.
    folder: PathBuf,
}

impl Sample {
    /// All that came with this program, by name. A package has `bin/toolcell` and `samples`.
    pub fn all() -> Vec<Self> {
        let program = std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or_default();
        let Some(package) = program.parent().and_then(Path::parent) else { return Vec::new() };
        let folder = package.join("samples");
        let mut names: Vec<_> =
            paths_in(&folder.join("plugins")).filter_map(|path| plugin_name(&path)).collect();
        names.sort();
        names.into_iter().map(|name| Self { name, folder: folder.clone() }).collect()
    }

    pub(super) fn find(name: &str) -> Result<Self, InstallError> {
        let all = Self::all();
        match all.iter().find(|sample| sample.name == name) {
            Some(sample) => Ok(sample.clone()),
            None if all.is_empty() => Err(InstallError::NoSamples),
            None => Err(InstallError::NoSuchSample {
                name: name.into(),
                known: all.into_iter().map(|sample| sample.name).collect(),
            }),
        }
    }

    pub(super) fn plugin_file(&self) -> PathBuf {
        self.folder.join(format!("plugins/{}.wasm", self.name))
    }

    /// Empty for one that needs no grant.
    pub(super) fn policy_text(&self) -> Result<String, InstallError> {
        let path = self.folder.join(format!("policies/{}.toml", self.name));
        let unreadable = |fault| InstallError::Policy { file: path.display().to_string(), fault };
        Ok(Policy::read(&path).map_err(unreadable)?.unwrap_or_default())
    }

    /// Fills each folder of the sample's that `policy`, in `policies`, grants and that is not there.
    pub(super) fn copy_data(&self, policy: &Policy, policies: &Path) -> Result<(), InstallError> {
        let own = Policy::parse(&self.policy_text()?, "".as_ref());
        for relative in own.map_err(InstallError::InvalidDraft)?.dirs.iter().map(|dir| &dir.path) {
            let to = std::path::absolute(policies.join(relative)).unwrap_or_default();
            if !policy.dirs.iter().any(|dir| dir.path == to) {
                continue;
            }
            // The path leads through it.
            std::fs::create_dir_all(policies).map_err(InstallError::file("create", policies))?;
            if !to.exists() {
                let from = self.folder.join("policies").join(relative);
                copy_folder(&from, &to).map_err(InstallError::file("create", &to))?;
            }
        }
        Ok(())
    }
}

/// Only the bytes are copied, since a package's own files may be read-only.
fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(copy)?;
        } else {
            std::fs::write(copy, std::fs::read(entry.path())?)?;
        }
    }
    Ok(())
}
