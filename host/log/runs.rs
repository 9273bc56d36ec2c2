//! The runs in the user's state folder.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Entry, LogError, Reader};
use crate::toolbox::default_log_dir;

/// A run in [`runs_folder`], as its first lines describe it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Its id.
    pub id: String,
    /// Its log.
    pub path: PathBuf,
    /// The log's size.
    pub bytes: u64,
    /// When it began, unless the log is damaged.
    pub started: Option<SystemTime>,
    /// Such as `run` or `chat`.
    pub command: String,
    /// The user's first question.
    pub prompt: String,
}

/// Where `toolcell run`, `chat` and `serve --keep-log` keep their logs.
pub fn runs_folder() -> Result<PathBuf, LogError> {
    Ok(default_log_dir().ok_or(LogError::NoFolder)?.join("runs"))
}

/// The runs in [`runs_folder`]. The one that was written to last comes last.
pub fn runs() -> Result<Vec<Run>, LogError> {
    Ok(runs_in(&runs_folder()?))
}

pub(crate) fn runs_in(folder: &Path) -> Vec<Run> {
    files(folder).into_iter().map(|(id, path)| describe(id, path)).collect()
}

/// The logs in a folder, in the same order.
#[cfg(feature = "cli")]
pub(crate) fn logs_in(folder: &Path) -> Vec<PathBuf> {
    files(folder).into_iter().map(|(_, path)| path).collect()
}

/// Like [`find`], but `last` passes over the runs that have only calls.
#[cfg(feature = "cli")]
pub(crate) fn find_conversation(run: &str) -> Result<PathBuf, LogError> {
    if run != "last" || Path::new(run).is_file() {
        return find(run);
    }
    let mut latest_first =
        files(&runs_folder()?).into_iter().rev().map(|(id, path)| describe(id, path));
    let found = latest_first.find(|run| !["serve", "call", "client"].contains(&&*run.command));
    found.map(|run| run.path).ok_or_else(|| LogError::NoSuchRun(run.into()))
}

/// The log that `run` names: a file, `last`, or a part of exactly one run's id.
pub fn find(run: &str) -> Result<PathBuf, LogError> {
    if Path::new(run).exists() && !Path::new(run).is_dir() {
        return Ok(run.into());
    }
    let mut found = files(&runs_folder()?);
    // A server's later days have its id in theirs.
    if let Some((_, path)) = found.iter().find(|(id, _)| id == run) {
        return Ok(path.clone());
    }
    found.retain(|(id, _)| run == "last" || id.contains(run));
    match found.pop() {
        Some((_, path)) if found.is_empty() || run == "last" => Ok(path),
        Some(_) => Err(LogError::AmbiguousRun(run.into())),
        None => Err(LogError::NoSuchRun(run.into())),
    }
}

/// Like [`find`], but a server's id names the files of all its days, which have that id in theirs.
#[cfg(feature = "cli")]
pub(crate) fn find_days(run: &str) -> Result<Vec<PathBuf>, LogError> {
    if run != "last" && !Path::new(run).exists() {
        let mut found = files(&runs_folder()?);
        found.retain(|(id, _)| id.contains(run));
        found.sort();
        let runs =
            std::collections::BTreeSet::from_iter(found.iter().map(|(id, _)| id.split('_').next()));
        if runs.len() == 1 {
            return Ok(found.into_iter().map(|(_, path)| path).collect());
        }
    }
    Ok(vec![find(run)?])
}

/// Each run's id and log, by the time of the last write.
fn files(folder: &Path) -> Vec<(String, PathBuf)> {
    let mut files = Vec::new();
    for path in crate::util::paths_in(folder) {
        let id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl"));
        if let Some(id) = id {
            files.push((id.to_owned(), path));
        }
    }
    files.sort_by_cached_key(|(id, path)| {
        (path.metadata().and_then(|metadata| metadata.modified()).ok(), id.clone())
    });
    files
}

fn describe(id: String, path: PathBuf) -> Run {
    let bytes = path.metadata().map_or(0, |metadata| metadata.len());
    let mut run =
        Run { id, path, bytes, started: None, command: String::new(), prompt: String::new() };
    let Ok(reader) = Reader::open(&run.path) else { return run };
    for record in reader.without_warnings().map_while(Result::ok).take(3) {
        match record.entry {
            Entry::Start { command, .. } => {
                run.started = Some(record.time);
                run.command = command;
            }
            Entry::User(text) => run.prompt = text,
            _ => {}
        }
    }
    run
}
