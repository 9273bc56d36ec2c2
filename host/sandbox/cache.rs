//! Compiled code and manifests on disk. Code is run as it is read, so an entry counts only if it
//! is ours, whole, and stored under the key that is asked for.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::diagnostic::Diagnostic;
use crate::util::{create_private_dir, paths_in};

const CHECKSUM_BYTES: usize = 32;
const KINDS: [&str; 5] = ["code", "functions", "manifests", "digests", "locks"];
const BLOCK_BYTES: u64 = 4096;

pub(super) struct Cache {
    dir: Option<PathBuf>,
    pub max_bytes: u64,
    warned: Once,
}

impl Cache {
    pub fn new(dir: Option<PathBuf>, max_bytes: u64) -> Self {
        Self { dir, max_bytes, warned: Once::new() }
    }

    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// `key` is `KIND/NAME`.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut file = File::open(self.dir.as_ref()?.join(key)).ok()?;
        if !is_ours(&file.metadata().ok()?) {
            return None;
        }
        // Pruning goes by this time. A cache that is read-only is never pruned.
        let _ = file.set_modified(SystemTime::now());
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let stored = bytes.split_off(bytes.len().checked_sub(CHECKSUM_BYTES)?);
        (stored == checksum(key, &bytes)).then_some(bytes)
    }

    /// Whether the entry was stored. Without a cache everything still works, more slowly.
    pub fn put(&self, key: &str, bytes: &[u8]) -> bool {
        let Some(dir) = &self.dir else { return false };
        let stored = write(&dir.join(key), bytes, &checksum(key, bytes));
        if let Err(error) = &stored {
            self.warned.call_once(|| {
                let message = format!(
                    "cannot write to the cache `{}`, so plugins compile at every start: {error}",
                    dir.display()
                );
                let hint = "set TOOLCELL_CACHE to a folder that you can write to";
                Diagnostic::new(message).with_hint(hint).warn();
            });
        }
        stored.is_ok()
    }

    /// Whether any entry could not be stored.
    #[cfg(feature = "cli")]
    pub fn has_failed(&self) -> bool {
        self.warned.is_completed()
    }

    /// Moves an entry to another key, if there is one.
    #[cfg(feature = "cli")]
    pub fn rename(&self, from: &str, to: &str) {
        if let (Some(dir), Some(bytes)) = (&self.dir, self.get(from))
            && from != to
            && self.put(to, &bytes)
        {
            let _ = std::fs::remove_file(dir.join(from));
        }
    }

    /// Waits until no other process is making this entry. `None` if the cache cannot be written.
    #[cfg(feature = "cli")]
    pub fn take_turn(&self, key: &str, before_waiting: impl FnOnce()) -> Option<Turn> {
        let folder = self.dir.as_ref()?.join("locks");
        create_private_dir(&folder).ok()?;
        let path = folder.join(Path::new(key).file_name()?);
        let file = crate::util::LockableFile(File::create(&path).ok()?);
        let waited = file.try_lock().is_err();
        if waited {
            before_waiting();
            file.lock().ok()?;
        }
        Some(Turn { waited, path, _lock: file })
    }

    /// Deletes what was used least lately until the rest fits, but never the entry `keep`.
    pub fn prune(&self, keep: &str) {
        let Some(dir) = &self.dir else { return };
        let mut entries = Vec::new();
        for path in KINDS
            .iter()
            .flat_map(|kind| paths_in(&dir.join(kind)))
            .filter(|path| is_named_by_us(path))
        {
            if let Ok(metadata) = path.symlink_metadata() {
                entries.push((
                    metadata.modified().ok(),
                    metadata.len().next_multiple_of(BLOCK_BYTES),
                    path,
                ));
            }
        }
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in entries {
            if total > self.max_bytes && !path.ends_with(keep) && std::fs::remove_file(path).is_ok()
            {
                total -= bytes;
            }
        }
    }
}

/// The right to make one entry. It only saves work: two processes that both have it do no harm.
#[cfg(feature = "cli")]
pub(super) struct Turn {
    /// Another process had it, and may have made the entry.
    pub waited: bool,
    path: PathBuf,
    _lock: crate::util::LockableFile,
}

#[cfg(feature = "cli")]
impl Drop for Turn {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// An entry's name starts with a digest, and that of one which was never finished with `.tmp`. The
/// cache may have been put in a folder that holds other files.
fn is_named_by_us(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b".tmp")
        || name.get(..64).is_some_and(|start| start.iter().all(u8::is_ascii_hexdigit))
}

fn checksum(key: &str, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Sha256::new().chain_update(key).chain_update([0]).chain_update(bytes).finalize().into()
}

fn write(path: &Path, bytes: &[u8], checksum: &[u8]) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    create_private_dir(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    file.write_all(checksum)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(unix)]
fn is_ours(metadata: &std::fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_ours(_: &std::fs::Metadata) -> bool {
    true
}
