//! Compiled code and manifests on disk. Code is run as it is read, so an entry counts only if it
//! is ours, whole, and stored under the key that is asked for.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use sha2::{Digest, Sha256};

use crate::diagnostic::Diagnostic;
use crate::util::create_private_dir;

const CHECKSUM_BYTES: usize = 32;

pub(super) struct Cache {
    dir: Option<PathBuf>,
    warned: Once,
}

impl Cache {
    pub fn new(dir: Option<PathBuf>) -> Self {
        Self { dir, warned: Once::new() }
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
