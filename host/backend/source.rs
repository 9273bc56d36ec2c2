//! Where a plugin's bytes come from, and how a change to them is noticed.

use std::fs::Metadata;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::PluginError;

pub(crate) const MAX_PLUGIN_BYTES: u64 = 256 << 20;

/// A file can change again within its timestamp's resolution, which is coarse on some file systems.
const SETTLE_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) enum Source {
    File(PathBuf, Stamp),
    Bytes(Bytes),
}

/// A file's metadata. It differs whenever the file's bytes may.
#[derive(Clone, Debug, Hash, PartialEq)]
pub(crate) struct Stamp {
    size: u64,
    changed: SystemTime,
    identity: (u64, u64),
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self, PluginError> {
        let metadata = path.metadata().map_err(PluginError::Unreadable)?;
        if !metadata.is_file() {
            return Err(PluginError::NotAFile);
        }
        Ok(Self::from_metadata(&metadata))
    }

    /// The status-change time, unlike the modification time, cannot be set back.
    #[cfg(unix)]
    fn from_metadata(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let since_epoch =
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        let identity = (metadata.dev(), metadata.ino());
        Self { size: metadata.len(), changed: SystemTime::UNIX_EPOCH + since_epoch, identity }
    }

    #[cfg(not(unix))]
    fn from_metadata(metadata: &Metadata) -> Self {
        let changed = metadata.modified().unwrap_or_else(|_| SystemTime::now());
        Self { size: metadata.len(), changed, identity: (0, 0) }
    }
}

impl Source {
    pub fn file(path: &Path) -> Result<Self, PluginError> {
        Ok(Self::File(path.into(), Stamp::of(path)?))
    }

    pub fn stamp(&self) -> Option<&Stamp> {
        match self {
            Self::File(_, stamp) => Some(stamp),
            Self::Bytes(_) => None,
        }
    }

    /// The bytes and their SHA-256.
    pub async fn read(&self) -> Result<(Bytes, String), PluginError> {
        let source = self.clone();
        let read = move || {
            let bytes = source.read_bounded()?;
            let digest = hex::encode(Sha256::digest(&bytes));
            Ok((bytes, digest))
        };
        tokio::task::spawn_blocking(read).await?
    }

    /// The bytes, unless they are no longer those whose SHA-256 was checked against the policy.
    pub async fn read_expecting(&self, digest: &str) -> Result<Bytes, PluginError> {
        let (bytes, found) = self.read().await?;
        if found != digest {
            return Err(PluginError::Changed);
        }
        Ok(bytes)
    }

    fn read_bounded(&self) -> Result<Bytes, PluginError> {
        let bytes = match self {
            Self::Bytes(bytes) => bytes.clone(),
            Self::File(_, stamp) if stamp.size > MAX_PLUGIN_BYTES => {
                return Err(PluginError::TooLarge);
            }
            Self::File(path, _) => {
                let mut bytes = Vec::new();
                std::fs::File::open(path)
                    .and_then(|file| file.take(MAX_PLUGIN_BYTES + 1).read_to_end(&mut bytes))
                    .map_err(PluginError::Unreadable)?;
                bytes.into()
            }
        };
        if bytes.len() as u64 > MAX_PLUGIN_BYTES {
            return Err(PluginError::TooLarge);
        }
        Ok(bytes)
    }

    /// Where the cache keeps this file's digest, if its stamp can be relied on.
    pub fn digest_key(&self) -> Option<String> {
        let Self::File(path, stamp) = self else { return None };
        let settled = stamp.changed.elapsed().is_ok_and(|age| age > SETTLE_TIME);
        let name = Sha256::digest(format!("{:?} {stamp:?}", std::path::absolute(path).ok()?));
        settled.then(|| format!("digests/{}", hex::encode(name)))
    }
}
