//! The runs in the user's state folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::entry::Entry;
use super::reader::Reader;
use crate::cli::{Status, terminal};
use crate::tool::text::{clip, size};
use crate::toolbox::default_log_dir;

fn folder() -> Result<PathBuf> {
    Ok(default_log_dir()
        .context("there is no state folder for logs\nhint: pass `--log FILE` or `--no-log`")?
        .join("runs"))
}

pub(in crate::cli) fn default_path(run: &str) -> Result<PathBuf> {
    Ok(folder()?.join(format!("{run}.jsonl")))
}

/// Ids and files; the one that was written to last comes last.
fn all() -> Result<Vec<(String, PathBuf)>> {
    let entries = folder()?.read_dir().into_iter().flatten().flatten();
    let mut runs: Vec<_> = entries
        .filter_map(|entry| {
            Some((entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned(), entry.path()))
        })
        .collect();
    runs.sort_by_cached_key(|(id, path)| {
        (path.metadata().and_then(|metadata| metadata.modified()).ok(), id.clone())
    });
    Ok(runs)
}

/// `run` is a file, `last`, or a part of exactly one id.
pub(super) fn find(run: &str) -> Result<PathBuf> {
    if Path::new(run).exists() && !Path::new(run).is_dir() {
        return Ok(run.into());
    }
    let mut found = all()?;
    found.retain(|(id, _)| run == "last" || id.contains(run));
    match found.pop() {
        Some((_, path)) if found.is_empty() || run == "last" => Ok(path),
        Some(_) => bail!("`{run}` is part of several ids\nhint: `toolcell log` lists the runs"),
        None => bail!("there is no run or file `{run}`\nhint: `toolcell log` lists the runs"),
    }
}

pub(super) fn list(as_json: bool) -> Result<Status> {
    let mut rows = Vec::new();
    for (id, path) in all()? {
        let (mut started, mut command, mut prompt) = Default::default();
        for line in
            Reader::open(&path).into_iter().flat_map(Reader::quiet).map_while(Result::ok).take(3)
        {
            match line.entry {
                Entry::Start { command: name, .. } => {
                    (started, command) =
                        (line.time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(), name)
                }
                Entry::User { text } => prompt = text.into_owned(),
                _ => {}
            }
        }
        let bytes = path.metadata().map_or(0, |metadata| metadata.len());
        match as_json {
            true => terminal::out_line(&json!({"run": id, "started": started, "command": command, "prompt": prompt, "file": path.to_string_lossy(), "bytes": bytes}).to_string()),
            false => rows.push([id, started, command, size(bytes), clip(&prompt, 60).into()].map(|cell| terminal::one_line(&cell))),
        }
    }
    if rows.is_empty() && !as_json {
        terminal::note(&format!("there are no runs in `{}`", folder()?.display()));
    }
    terminal::out(&terminal::columns(
        ["RUN", "STARTED", "COMMAND", "SIZE", "PROMPT"].map(String::from),
        rows,
    ));
    Ok(Status::Done)
}
