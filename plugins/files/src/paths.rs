//! The granted folders, and paths within them. The host, not this code, keeps the plugin inside.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toolcell_sdk::{Error, Result};
use walkdir::{DirEntry, WalkDir};

fn granted() -> Result<Vec<PathBuf>> {
    let folders: Vec<_> = wasip2::filesystem::preopens::get_directories()
        .into_iter()
        .map(|(_, path)| path.into())
        .collect();
    if folders.is_empty() {
        return Err(Error::new("not_configured", "the policy grants no folder"));
    }
    Ok(folders)
}

pub fn resolve(path: &str) -> Result<PathBuf> {
    let folders = granted()?;
    let path: PathBuf = folders[0].join(path).components().collect();
    if !folders.iter().any(|folder| path.starts_with(folder)) {
        return Err(
            Error::new("outside_folders", format!("use a path in one of {folders:?}")).retryable()
        );
    }
    Ok(path)
}

/// All that is under `path`, or under every granted folder, by name.
pub fn walk(path: Option<&str>, depth: usize) -> Result<impl Iterator<Item = DirEntry> + use<>> {
    let roots = match path {
        None | Some("/") => granted()?,
        Some(path) => vec![resolve(path)?],
    };
    roots.iter().try_for_each(|root| root.metadata().map(drop).map_err(explain(root)))?;
    Ok(roots
        .into_iter()
        .flat_map(move |root| WalkDir::new(root).max_depth(depth).sort_by_file_name())
        .flatten())
}

pub fn explain(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let about = |code, fault: &str| Error::new(code, format!("`{}` {fault}", path.display()));
        match error.kind() {
            _ if path.is_dir() => about("not_a_file", "is a folder").retryable(),
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                about("not_found", "does not exist").retryable()
            }
            ErrorKind::AlreadyExists => {
                about("already_exists", "exists; set `overwrite` to replace it").retryable()
            }
            ErrorKind::InvalidData => about("not_text", "is not UTF-8 text"),
            _ => about("io_error", &format!("cannot be used: {error}")),
        }
    }
}
