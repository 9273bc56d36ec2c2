//! Files that appear whole or not at all, and the lock under which they are written.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{InstallError, PluginFolder};
use crate::util::{LockableFile, paths_in};

const STAGED_PREFIX: &str = ".toolcell-staged-";

/// The sole right to change a plugins folder and its policies. The system takes it back from a
/// process that is killed.
pub(super) struct FolderLock {
    _plugins: Option<LockableFile>,
}

impl PluginFolder {
    /// Waits for any other change to end, and deletes the files that a killed one had staged.
    pub(super) fn lock(&self, name: &str) -> Result<FolderLock, InstallError> {
        let lock = lock_folder(&self.plugins).map_err(InstallError::file("lock", &self.plugins))?;
        let policy = link_target(&self.policy_file(name));
        for folder in [&self.plugins, &self.policies, folder_of(&policy)] {
            for path in paths_in(folder) {
                if path.file_name().unwrap_or_default().to_string_lossy().starts_with(STAGED_PREFIX)
                {
                    // One that stays does no harm.
                    let _ = std::fs::remove_file(path);
                }
            }
        }
        Ok(FolderLock { _plugins: lock })
    }
}

/// Locks the folder itself, which leaves no file behind. Only Unix can.
fn lock_folder(path: &Path) -> io::Result<Option<LockableFile>> {
    std::fs::create_dir_all(path)?;
    if !cfg!(unix) {
        return Ok(None);
    }
    let folder = LockableFile(File::open(path)?);
    match folder.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            tracing::info!("waiting for another change to `{}`", path.display());
            folder.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error),
    }
    Ok(Some(folder))
}

impl FolderLock {
    pub fn stage(&self, bytes: &[u8], destination: &Path) -> Result<Staged, InstallError> {
        let stage = || {
            // A policy that is a link stays one. A plugin's target may be another plugin too.
            let is_policy = destination.extension().is_some_and(|extension| extension == "toml");
            let destination = if is_policy { link_target(destination) } else { destination.into() };
            let folder = folder_of(&destination);
            std::fs::create_dir_all(folder)?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
            let mut file = builder.prefix(STAGED_PREFIX).tempfile_in(folder)?;
            if let Ok(old) = destination.metadata() {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.as_file_mut().write_all(bytes)?;
            file.as_file().sync_all()?;
            Ok::<_, io::Error>(Staged { file, destination })
        };
        stage().map_err(InstallError::file("write", destination))
    }

    pub fn delete(&self, path: &Path) -> Result<(), InstallError> {
        std::fs::remove_file(path).map_err(InstallError::file("delete", path))?;
        sync_folder_of(path);
        Ok(())
    }
}

/// A hidden file beside its destination. It is deleted if it is dropped.
pub(super) struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Staged {
    pub fn commit(self) -> Result<(), InstallError> {
        let moved = self.file.persist(&self.destination).map_err(|error| error.error);
        moved.map_err(InstallError::file("write", &self.destination))?;
        sync_folder_of(&self.destination);
        Ok(())
    }
}

/// Keeps the steps of a change in order through a power cut, on systems that can sync a folder.
fn sync_folder_of(path: &Path) {
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}

fn link_target(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}
