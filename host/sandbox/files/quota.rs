//! `limits.disk`, and the size of `[state]`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::activity::Ledger;
use crate::tool::text::size;
use crate::util::lock;

/// What a new file or folder is charged, since even an empty one takes a block and an inode.
pub(super) const ENTRY_BYTES: u64 = 4096;

pub(super) struct Full;

pub(super) struct StateQuota {
    root: PathBuf,
    size: u64,
    /// Never below the true use. Deletions are noticed by measuring again when it gets too high.
    estimate: Mutex<Option<u64>>,
}

impl StateQuota {
    pub fn new(root: PathBuf, size: u64) -> Arc<Self> {
        Arc::new(Self { root, size, estimate: Mutex::new(None) })
    }

    /// Whether `growth` fits, and is now counted.
    fn grow(&self, growth: u64) -> walkdir::Result<bool> {
        let mut estimate = lock(&self.estimate);
        let fits = |used: &u64| used.saturating_add(growth) <= self.size;
        let used = match estimate.take().filter(fits) {
            Some(used) => used,
            None => measure(&self.root)?,
        };
        *estimate = Some(used).filter(fits).map(|used| used + growth);
        Ok(estimate.is_some())
    }

    /// Why the folder cannot grow by this much, in words for the model.
    fn refusal(&self, growth: u64) -> Option<String> {
        match self.grow(growth) {
            Ok(true) => None,
            Ok(false) => Some(format!(
                "the tool's `state` folder is full at its `size` of {}, in `[state]`",
                size(self.size)
            )),
            // The error's own text has the host's path.
            Err(error) => {
                let cause = match error.io_error().map_or(io::ErrorKind::Other, io::Error::kind) {
                    io::ErrorKind::InvalidFilename => {
                        "a path in it is over the system's limit on length".into()
                    }
                    kind => kind.to_string(),
                };
                Some(format!(
                    "the tool's `state` folder cannot be measured, so it cannot grow: {cause}"
                ))
            }
        }
    }
}

fn measure(root: &Path) -> walkdir::Result<u64> {
    walkdir::WalkDir::new(root).min_depth(1).into_iter().try_fold(0u64, |total, entry| {
        let metadata = entry?.metadata()?;
        let content = if metadata.is_file() { metadata.len() } else { 0 };
        Ok(total.saturating_add(ENTRY_BYTES).saturating_add(content))
    })
}

/// Charges the changes made in one mount.
#[derive(Clone)]
pub(super) struct Meter {
    ledger: Arc<Ledger>,
    disk: u64,
    disk_left: Arc<AtomicU64>,
    state: Option<Arc<StateQuota>>,
    is_lasting: bool,
}

impl Meter {
    pub fn new(ledger: Arc<Ledger>, disk: u64) -> Self {
        Self { ledger, disk, disk_left: Arc::new(disk.into()), state: None, is_lasting: true }
    }

    /// All of a call's mounts share `limits.disk`.
    pub fn for_mount(&self, state: Option<Arc<StateQuota>>, is_lasting: bool) -> Self {
        Self { state, is_lasting, ..self.clone() }
    }

    /// Charges a change that writes `written` bytes and makes the folder `growth` bytes larger.
    pub fn charge(&self, written: u64, growth: u64) -> Result<(), Full> {
        let Some(left) = self.disk_left.load(Relaxed).checked_sub(written.max(growth)) else {
            self.ledger.note_over_quota(format!(
                "the tool tried to write more than its `disk` limit of {}, in `[limits]`",
                size(self.disk)
            ));
            return Err(Full);
        };
        if growth > 0
            && let Some(refusal) = self.state.as_ref().and_then(|state| state.refusal(growth))
        {
            self.ledger.note_over_quota(refusal);
            return Err(Full);
        }
        self.disk_left.store(left, Relaxed);
        if self.is_lasting {
            self.ledger.note_change();
        }
        Ok(())
    }

    /// A write past the end is charged for the hole too. `offset` is `None` to append.
    pub fn charge_write(&self, file: &File, offset: Option<u64>, length: u64) -> Result<(), Full> {
        let current = file.metadata().map_or(0, |metadata| metadata.len());
        let end = offset.unwrap_or(current).saturating_add(length);
        self.charge(length, end.saturating_sub(current))
    }
}

pub(super) struct MeteredStream {
    pub inner: DynOutputStream,
    pub meter: Meter,
    pub file: Arc<File>,
    pub offset: Option<u64>,
}

impl MeteredStream {
    fn charge(&mut self, bytes: &Bytes) -> StreamResult<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let length = bytes.len() as u64;
        self.meter.charge_write(&self.file, self.offset, length).map_err(|Full| {
            StreamError::LastOperationFailed(io::Error::from(io::ErrorKind::StorageFull).into())
        })?;
        self.offset = self.offset.map(|offset| offset.saturating_add(length));
        Ok(())
    }
}

#[async_trait::async_trait]
impl Pollable for MeteredStream {
    async fn ready(&mut self) {
        self.inner.ready().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for MeteredStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.charge(&bytes)?;
        self.inner.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.inner.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.inner.check_write()
    }

    async fn cancel(&mut self) {
        self.inner.cancel().await;
    }
}
