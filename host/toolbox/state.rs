//! A plugin's `[state]` folder, or one user's, which one call holds at a time.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use super::User;
use crate::sandbox::queue::MAX_CHAIN;
use crate::util::{LockableFile, create_private_dir};

const LOCK_RETRY: Duration = Duration::from_millis(5);

/// Where a `[state]` folder is.
pub(super) struct StateFolder {
    pub parent: PathBuf,
    name: String,
}

impl StateFolder {
    /// `ROOT/PLUGIN`, or for a user `ROOT/.users/PLUGIN/NAME-HASH`.
    pub fn new(root: &Path, plugin: &str, user: Option<&User>) -> Self {
        let Some(User { name, .. }) = user else {
            return Self { parent: root.into(), name: plugin.into() };
        };
        // The hash keeps names apart. The rest is for the operator, and can form no path.
        let subject = name.rsplit('#').next().unwrap_or_default();
        let readable: String =
            subject.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        let hash = hex::encode(&Sha256::digest(name)[..16]);
        Self { parent: of_all_users(root, plugin), name: format!("{readable}-{hash}") }
    }
}

/// The folder that holds each user's state of this plugin. No plugin's name starts with a dot.
pub(crate) fn of_all_users(root: &Path, plugin: &str) -> PathBuf {
    root.join(".users").join(plugin)
}

/// The calls of this process that have or want one `[state]` folder.
#[derive(Default)]
pub(super) struct StateLine {
    /// Held by the one call that has it open.
    turn: Arc<Mutex<()>>,
    /// Those that this call, or one below it, waits to have answered.
    pub questions: OpenQuestions,
    /// For each depth: held by the call that is next to get both the folder and a slot.
    pub next: [Mutex<()>; MAX_CHAIN],
}

pub(super) struct StateLock {
    pub path: PathBuf,
    _among_processes: LockableFile,
    _in_this_process: OwnedMutexGuard<()>,
}

impl StateLock {
    pub async fn acquire(line: &StateLine, folder: &StateFolder) -> io::Result<Self> {
        let guard = line.turn.clone().lock_owned().await;
        let path = folder.parent.join(&folder.name);
        create_private_dir(&path)?;
        // The lock is outside the folder, where the plugin cannot delete it.
        let lock =
            LockableFile(File::create(folder.parent.join(format!(".{}.lock", folder.name)))?);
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
