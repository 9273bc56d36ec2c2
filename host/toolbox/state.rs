//! A plugin's `[state]` folder, which one call holds at a time.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::watch;

use super::plugin::Plugin;
use crate::util::{LockableFile, create_private_dir};

const LOCK_RETRY: Duration = Duration::from_millis(5);

pub(super) struct StateLock<'a> {
    pub path: PathBuf,
    _among_processes: LockableFile,
    _in_this_process: tokio::sync::MutexGuard<'a, ()>,
}

impl<'a> StateLock<'a> {
    pub async fn acquire(plugin: &'a Plugin, root: &Path) -> io::Result<Self> {
        let guard = plugin.limiters.state.lock().await;
        let path = root.join(&plugin.name);
        create_private_dir(&path)?;
        // The lock is outside the folder, where the plugin cannot delete it.
        let lock = LockableFile(File::create(root.join(format!(".{}.lock", plugin.name)))?);
        loop {
            match lock.try_lock() {
                Ok(()) => {
                    return Ok(Self { path, _among_processes: lock, _in_this_process: guard });
                }
                // A blocking lock could not be cancelled.
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

/// How many questions keep a plugin's state taken. The clocks of the calls that wait for the state
/// stand still meanwhile.
#[derive(Default)]
pub(super) struct OpenQuestions(watch::Sender<usize>);

/// It is open until this is dropped.
pub(super) struct OpenQuestion<'a>(&'a OpenQuestions);

impl OpenQuestions {
    pub fn begin(&self) -> OpenQuestion<'_> {
        self.0.send_modify(|count| *count += 1);
        OpenQuestion(self)
    }

    pub async fn until_any(&self) {
        let _ = self.0.subscribe().wait_for(|&count| count > 0).await;
    }

    pub async fn until_none(&self) {
        let _ = self.0.subscribe().wait_for(|&count| count == 0).await;
    }
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}
