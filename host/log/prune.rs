//! Deletes old logs.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::{Entry, Reader, Record};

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
    if !is_old()? || !starts_as_a_log(path) {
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

/// A [`Reader`] takes much that is torn or only looks like a log, which is no ground for deleting it.
fn starts_as_a_log(path: &Path) -> bool {
    let Ok(reader) = Reader::open(path) else { return false };
    let mut reader = reader.without_warnings();
    matches!(reader.next(), Some(Ok(Record { entry: Entry::Start { .. }, .. })))
        && !reader.is_damaged
}
