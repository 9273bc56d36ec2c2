//! The folder that one call sees as `/tmp`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::backend::TMP_PREFIX;
use crate::util::paths_in;

/// It is deleted when this is dropped, away from the async threads.
pub(super) struct TmpFolder {
    pub path: PathBuf,
    /// Holds the guest's folder, and is out of its reach.
    outer: Option<TempDir>,
}

impl TmpFolder {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let outer = builder.prefix(TMP_PREFIX).tempdir()?;
        let path = outer.path().join("tmp");
        fs::create_dir(&path)?;
        Ok(Self { path, outer: Some(outer) })
    }

    /// Waits until it is gone, since the process may end next.
    pub async fn delete(mut self) {
        if let Some(deleting) = self.start_deleting() {
            let _ = deleting.await;
        }
    }

    fn start_deleting(&mut self) -> Option<JoinHandle<()>> {
        let (outer, path) = (self.outer.take()?, self.path.clone());
        Some(Handle::try_current().ok()?.spawn_blocking(move || {
            flatten(&path, outer.path());
            drop(outer);
        }))
    }
}

impl Drop for TmpFolder {
    fn drop(&mut self) {
        self.start_deleting();
    }
}

/// Moves every folder below `root` into `outer`. Deleting a tree takes a descriptor for each of its
/// levels, and a guest can nest folders by the thousand.
fn flatten(root: &Path, outer: &Path) {
    let (mut unvisited, mut count) = (vec![root.to_owned()], 0_u64);
    while let Some(folder) = unvisited.pop() {
        for inner in paths_in(&folder).filter(|path| path.is_dir()).collect::<Vec<_>>() {
            count += 1;
            let moved = outer.join(count.to_string());
            if fs::rename(inner, &moved).is_ok() {
                unvisited.push(moved);
            }
        }
    }
}
