//! `toolcell log` and `toolcell replay`.

mod filter;
mod found;
mod html;
mod prune;
mod replay;
mod runs;
mod summary;
mod timeline;
mod wording;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use self::filter::FilterArgs;
pub(super) use self::replay::{ReplayArgs, replay};
use super::error::with_hint;
use super::status::Status;
use super::terminal;
use crate::log::query::{Filter, Query};
use crate::log::{self, Reader};
use crate::util::private_file;

#[derive(Args)]
pub(super) struct LogArgs {
    /// A run's id, `last`, a file, or a folder of logs; without one, the runs are listed
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Show all of each message, argument and result, and all that each call did
    #[arg(long, conflicts_with_all = ["json", "html"])]
    full: bool,
    /// Print JSON, an event or a run to a line
    #[arg(long)]
    json: bool,
    /// Write the run as one web page
    #[arg(long, value_name = "FILE", requires = "runs", conflicts_with = "json")]
    html: Option<PathBuf>,
    /// Show only the summary, with every user, tool and error
    #[arg(long, conflicts_with_all = ["full", "json", "html"])]
    summary: bool,
    /// Delete the runs that have not been written to for this long, such as 90d
    #[arg(long, value_name = "AGE", value_parser = prune::age)]
    #[arg(conflicts_with_all = ["full", "json", "html", "summary"])]
    prune: Option<Duration>,
    /// With --prune, list them and delete nothing
    #[arg(long, requires = "prune")]
    dry_run: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

/// What the command line names.
enum Target {
    Folder(PathBuf),
    Logs(Vec<PathBuf>),
}

impl Target {
    fn of(runs: &[String]) -> Result<Self> {
        let found: Result<Vec<_>, _> = runs.iter().map(|run| log::find_days(run)).collect();
        match (runs, found) {
            ([], _) => Ok(Self::Folder(log::runs_folder()?)),
            ([folder], Err(_)) if Path::new(folder).is_dir() => {
                // Else it would seem to be empty.
                std::fs::read_dir(folder).with_context(|| format!("cannot read `{folder}`"))?;
                Ok(Self::Folder(folder.into()))
            }
            (_, Err(_)) if runs.iter().any(|run| Path::new(run).is_dir()) => {
                bail!("a folder must be named by itself")
            }
            (_, found) => Ok(Self::Logs(found?.concat())),
        }
    }
}

pub(super) fn log(args: LogArgs) -> Result<Status> {
    let (target, filter) = (Target::of(&args.runs)?, Filter::from(args.filter));
    let is_filtered = filter != Filter::default();
    if let Some(age) = args.prune {
        let Target::Folder(folder) = target else {
            bail!(with_hint(
                "`--prune` deletes whole logs from a folder",
                "name a folder, or none"
            ));
        };
        return Ok(prune::run(&folder, age, args.dry_run));
    }
    if let Some(page) = &args.html {
        return to_page(&args.runs, page);
    }
    let query = match target {
        Target::Folder(folder) if !is_filtered && !args.summary => {
            ensure!(!args.full, "`--full` needs a run or a filter");
            return Ok(runs::list(&folder, args.json));
        }
        Target::Folder(folder) => Query { logs: log::logs_in(&folder), is_folder: true, filter },
        Target::Logs(logs) => Query { logs, is_folder: false, filter },
    };
    let is_whole = if args.json {
        found::as_json(&query)?
    } else if args.summary {
        summary::show(&query, true)?
    } else {
        // A pipe can be read only once.
        if query.is_folder || query.logs.iter().all(|path| path.is_file()) {
            summary::show(&query, false)?;
        }
        if !is_filtered {
            return timelines(&query.logs, args.full);
        }
        found::show(&query, args.full)?
    };
    Ok(if is_whole { Status::Done } else { Status::failed("not every log could be read") })
}

fn timelines(logs: &[PathBuf], full: bool) -> Result<Status> {
    for path in logs {
        timeline::show(Reader::open(path)?, full)?;
    }
    if !full {
        terminal::note("this is the short form; `--full` shows everything");
    }
    Ok(Status::Done)
}

fn to_page(runs: &[String], page: &Path) -> Result<Status> {
    let [run] = runs else { bail!("`--html` takes one run") };
    let path = log::find(run)?;
    let reader = Reader::open(&path)?;
    ensure!(page.canonicalize().ok() != path.canonicalize().ok(), "`--html` names the log itself");
    write_page(reader, page).with_context(|| format!("cannot write `{}`", page.display()))?;
    terminal::note(format!("wrote `{}`", page.display()));
    Ok(Status::Done)
}

fn write_page(reader: Reader, page: &Path) -> Result<()> {
    let mut file = BufWriter::new(private_file().write(true).truncate(true).open(page)?);
    html::write(reader, &mut file)?;
    Ok(file.flush()?)
}
