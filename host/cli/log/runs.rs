//! Lists the runs in a folder.

use std::path::Path;

use serde_json::{Value, json};

use super::wording::date_and_time;
use crate::cli::status::Status;
use crate::cli::table::table;
use crate::cli::terminal;
use crate::log::{self, Run};
use crate::tool::text::{clip, size};

pub(super) fn list(folder: &Path, as_json: bool) -> Status {
    let runs = log::runs_in(folder);
    if as_json {
        for run in &runs {
            terminal::out_line(&to_json(run).to_string());
        }
    } else if runs.is_empty() {
        terminal::note(format!("there are no runs in `{}`", folder.display()));
    } else {
        let bytes = size(runs.iter().map(|run| run.bytes).sum());
        let count = terminal::counted(runs.len() as u64, "log");
        terminal::note(format!("{count}, with {bytes}; `--summary` counts their calls"));
        let header = ["RUN", "STARTED", "COMMAND", "SIZE", "PROMPT"];
        terminal::out(&table::<4, _>(header, runs.iter().map(row).collect()));
    }
    Status::Done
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
    run.started.map(date_and_time).unwrap_or_default()
}
