//! Notices changes to the folders, and tells who is interested in changes to the tools.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use super::folder::Folders;
use super::{Inner, file_type, load, project, strays};
use crate::backend::Stamp;
use crate::util::{lock, paths_in};

const INTERVAL: Duration = Duration::from_millis(200);
/// Looking at a file takes about a hundredth of this, which bounds what an idle server costs.
const WAIT_PER_FILE: Duration = Duration::from_micros(400);
/// An editor may empty a policy, or move it away, before it writes the new one.
const SETTLE_TIME: Duration = Duration::from_millis(50);
const MAX_SETTLE_ROUNDS: usize = 8;

/// Each plugin and policy with its stamp, at one time.
pub(super) struct FolderStamps {
    files: Vec<(PathBuf, Option<Stamp>)>,
    folders: Vec<Option<SystemTime>>,
    taken: Instant,
}

impl FolderStamps {
    pub fn of(folders: &Folders) -> Self {
        let modified = times_modified(folders);
        let paths = folders.plugins.iter().chain(&folders.policies).flat_map(|dir| paths_in(dir));
        let is_ours = |path: &PathBuf| {
            file_type::plugin_name(path).is_some()
                || path
                    .file_name()
                    .is_some_and(|name| strays::may_be_a_policy(&name.to_string_lossy()))
        };
        let stamped = |path: PathBuf| {
            let stamp = Stamp::of(&path).ok();
            (path, stamp)
        };
        let files = paths.filter(is_ours).map(stamped).collect();
        Self { files, folders: modified, taken: Instant::now() }
    }

    /// `None` once the toolbox is gone.
    async fn now(toolbox: &Weak<Inner>) -> Option<Self> {
        let toolbox = toolbox.upgrade()?;
        tokio::task::spawn_blocking(move || Self::of(&toolbox.folders)).await.ok()
    }

    /// Whether it is time to look at every file again. In large folders that is done less often,
    /// unless a file has come, gone or been renamed.
    async fn are_due(&self, toolbox: &Weak<Inner>) -> Option<bool> {
        if self.taken.elapsed() >= WAIT_PER_FILE * self.files.len() as u32 {
            return Some(true);
        }
        let toolbox = toolbox.upgrade()?;
        let now =
            tokio::task::spawn_blocking(move || times_modified(&toolbox.folders)).await.ok()?;
        Some(now != self.folders)
    }
}

fn times_modified(folders: &Folders) -> Vec<Option<SystemTime>> {
    let both = folders.plugins.iter().chain(&folders.policies);
    both.map(|folder| folder.metadata().ok()?.modified().ok()).collect()
}

/// Polls, since the system's notifications miss a link's target, a folder that is swapped or made
/// later, and network and container mounts.
pub(super) async fn watch(toolbox: Weak<Inner>, mut known: FolderStamps) -> Option<()> {
    loop {
        tokio::time::sleep(INTERVAL).await;
        project::catch_up(&toolbox.upgrade()?).await;
        let is_reload_due = toolbox.upgrade()?.is_reload_due();
        if !is_reload_due && !known.are_due(&toolbox).await? {
            continue;
        }
        let before = std::mem::replace(&mut known, FolderStamps::now(&toolbox).await?);
        if !is_reload_due && before.files == known.files {
            continue;
        }
        for _ in 0..MAX_SETTLE_ROUNDS {
            tokio::time::sleep(SETTLE_TIME).await;
            let before = std::mem::replace(&mut known, FolderStamps::now(&toolbox).await?);
            if before.files == known.files {
                break;
            }
        }
        let toolbox: Arc<Inner> = toolbox.upgrade()?;
        // Compilation goes on by itself, so that it holds up no later change.
        drop(tokio::task::spawn_blocking(move || drop(load::reload(&toolbox))).await);
    }
}

impl Inner {
    /// Whether this tool's policy has been read as it now is, and has since been left alone.
    pub(super) fn policy_is_settled(&self, tool: &str) -> bool {
        let snapshot = self.snapshot.load();
        let Some((plugin, policy)) = snapshot.policy_of(tool) else { return true };
        if self.folders.policy_stamp(plugin) != policy.stamp {
            self.wants_reload.store(true, Relaxed);
            return false;
        }
        !snapshot.is_settling(tool)
    }

    pub(super) async fn policy_settled(&self, tool: &str) {
        while !self.policy_is_settled(tool) {
            tokio::time::sleep(SETTLE_TIME).await;
        }
    }

    fn is_reload_due(&self) -> bool {
        self.wants_reload.swap(false, Relaxed) || lock(&self.loader).is_retry_due()
    }
}

/// Tells when a toolbox's tools have changed.
pub struct Changes(pub(super) watch::Receiver<u64>);

impl Changes {
    /// Waits for the next change; several may count as one. It is false once the toolbox is gone.
    pub async fn next(&mut self) -> bool {
        while self.0.changed().await.is_ok() {
            if *self.0.borrow_and_update() > load::FIRST_VERSION {
                return true;
            }
        }
        false
    }
}
