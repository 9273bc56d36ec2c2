//! Deletes old logs.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::Reader;

pub(crate) enum Pruned {
    /// With its size.
    Deleted(u64),
    /// It is old, but its run has not ended.
    InUse,
    /// It is recent, or is not a log.
    Kept,
}

/// Deletes a log that has not been written to since `cutoff`.
pub(crate) fn prune(path: &Path, cutoff: SystemTime, is_dry_run: bool) -> io::Result<Pruned> {
    let is_old = || -> io::Result<bool> {
        let metadata = path.symlink_metadata()?;
        Ok(metadata.is_file() && metadata.modified()? < cutoff)
    };
    if !is_old()? || Reader::open(path).is_err() {
        return Ok(Pruned::Kept);
    }
    // A writer holds a shared lock. Over NFS, only a file that is open for writing can be locked whole.
    let file = File::options().append(true).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(Pruned::InUse),
        Err(TryLockError::Error(error)) => return Err(error),
        // It may have been resumed in between.
        Ok(()) if !is_old()? => return Ok(Pruned::Kept),
        Ok(()) => {}
    }
    if !is_dry_run {
        std::fs::remove_file(path)?;
    }
    Ok(Pruned::Deleted(file.metadata()?.len()))
}
