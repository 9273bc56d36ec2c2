//! Lists the runs in the user's state folder.

use anyhow::Result;
use serde_json::{Value, json};

use super::wording::timestamp;
use crate::cli::status::Status;
use crate::cli::table::table;
use crate::cli::terminal;
use crate::log::{self, Run};
use crate::tool::text::{clip, size};

pub(super) fn list(as_json: bool) -> Result<Status> {
    let runs = log::runs()?;
    if as_json {
        for run in &runs {
            terminal::out_line(&to_json(run).to_string());
        }
    } else if runs.is_empty() {
        terminal::note(format!("there are no runs in `{}`", log::runs_folder()?.display()));
    } else {
        let header = ["RUN", "STARTED", "COMMAND", "SIZE", "PROMPT"];
        terminal::out(&table::<4, _>(header, runs.iter().map(row).collect()));
    }
    Ok(Status::Done)
}

fn to_json(run: &Run) -> Value {
    json!({
        "run": run.id,
        "started": started(run),
        "command": run.command,
        "prompt": run.prompt,
        "file": run.path.to_string_lossy(),
        "bytes": run.bytes,
    })
}

fn row(run: &Run) -> [String; 5] {
    [&*run.id, &started(run), &run.command, &size(run.bytes), &clip(&run.prompt, 60)]
        .map(terminal::one_line)
}

fn started(run: &Run) -> String {
    let time = run.started.map(|time| timestamp(time).strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    time.unwrap_or_default()
}
