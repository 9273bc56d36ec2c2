//! The folder that one call sees as `/tmp`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::backend::TMP_PREFIX;
use crate::util::{create_private_dir, paths_in};

/// It is deleted when this is dropped.
pub(super) struct TmpFolder {
    /// Holds the guest's folder, and is out of its reach.
    outer: TempDir,
}

impl TmpFolder {
    pub fn new() -> io::Result<Self> {
        let folder = Self { outer: TempDir::with_prefix(TMP_PREFIX)? };
        create_private_dir(&folder.path())?;
        Ok(folder)
    }

    pub fn path(&self) -> PathBuf {
        self.outer.path().join("tmp")
    }

    /// Deletes it away from the async threads.
    pub async fn delete(self) {
        let _ = tokio::task::spawn_blocking(move || drop(self)).await;
    }
}

impl Drop for TmpFolder {
    fn drop(&mut self) {
        flatten(&self.path(), self.outer.path());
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
