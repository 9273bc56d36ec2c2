//! Files that appear whole or not at all.

use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::InstallError;

/// A hidden file beside its destination. It is deleted if it is dropped.
pub(super) struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Staged {
    pub fn write(bytes: &[u8], destination: &Path) -> Result<Self, InstallError> {
        let stage = || {
            // A policy that is a link stays one. A plugin's target may be another plugin too.
            let is_policy = destination.extension().is_some_and(|extension| extension == "toml");
            let destination = destination
                .canonicalize()
                .ok()
                .filter(|_| is_policy)
                .unwrap_or_else(|| destination.into());
            let folder = destination.parent().unwrap_or(Path::new("."));
            std::fs::create_dir_all(folder)?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
            let mut file = builder.tempfile_in(folder)?;
            if let Ok(old) = destination.metadata() {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.as_file_mut().write_all(bytes)?;
            file.as_file().sync_all()?;
            Ok::<_, std::io::Error>(Self { file, destination })
        };
        stage().map_err(InstallError::file("write", destination))
    }

    pub fn commit(self) -> Result<(), InstallError> {
        let moved = self.file.persist(&self.destination).map_err(|error| error.error);
        moved.map(drop).map_err(InstallError::file("write", self.destination))
    }
}
