//! The event log: writing it, `toolcell log`, `toolcell replay`, and going on from it.

mod entry;
mod facts;
mod html;
mod reader;
mod replay;
mod resume;
mod runs;
mod secrets;
mod timeline;
mod writer;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

pub(super) use self::entry::Entry;
use self::reader::Reader;
pub(super) use self::replay::{ReplayArgs, replay};
pub(super) use self::resume::Resumed;
pub(super) use self::runs::default_path;
pub(super) use self::writer::{Log, new_run_id};
use super::{Status, terminal};

#[derive(Args)]
pub(super) struct LogArgs {
    /// A run's id, `last`, or a file; without one, the runs are listed
    run: Option<String>,
    /// Print JSON, an event or a run to a line
    #[arg(long)]
    json: bool,
    /// Write the run as one web page
    #[arg(long, value_name = "FILE", requires = "run", conflicts_with = "json")]
    html: Option<PathBuf>,
}

pub(super) fn log(args: LogArgs) -> Result<Status> {
    let Some(run) = &args.run else { return runs::list(args.json) };
    let path = runs::find(run)?;
    let mut reader = Reader::open(&path)?;
    if let Some(page) = &args.html {
        ensure!(
            page.canonicalize().ok() != path.canonicalize().ok(),
            "`--html` names the log itself"
        );
        let cannot = || format!("cannot write `{}`", page.display());
        let mut file = BufWriter::new(
            writer::private().write(true).truncate(true).open(page).with_context(cannot)?,
        );
        html::write(reader, &mut file).and_then(|()| Ok(file.flush()?)).with_context(cannot)?;
        terminal::note(&format!("wrote `{}`", page.display()));
    } else if args.json {
        while reader.next().transpose()?.is_some() {
            terminal::out_line(&reader.last_text());
        }
    } else {
        timeline::show(reader)?;
    }
    Ok(Status::Done)
}
