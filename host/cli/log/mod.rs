//! `toolcell log` and `toolcell replay`.

mod html;
mod replay;
mod runs;
mod timeline;
mod wording;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

pub(super) use self::replay::{ReplayArgs, replay};
use super::status::Status;
use super::terminal;
use crate::log::Reader;
use crate::util::private_file;

#[derive(Args)]
pub(super) struct LogArgs {
    /// A run's id, `last`, or a file; without one, the runs are listed
    run: Option<String>,
    /// Show all of each message, argument and result, and all that each call did
    #[arg(long, requires = "run", conflicts_with_all = ["json", "html"])]
    full: bool,
    /// Print JSON, an event or a run to a line
    #[arg(long)]
    json: bool,
    /// Write the run as one web page
    #[arg(long, value_name = "FILE", requires = "run", conflicts_with = "json")]
    html: Option<PathBuf>,
}

pub(super) fn log(args: LogArgs) -> Result<Status> {
    let Some(run) = &args.run else { return runs::list(args.json) };
    let path = crate::log::find(run)?;
    let mut reader = Reader::open(&path)?;
    if let Some(page) = &args.html {
        ensure!(
            page.canonicalize().ok() != path.canonicalize().ok(),
            "`--html` names the log itself"
        );
        write_page(reader, page).with_context(|| format!("cannot write `{}`", page.display()))?;
        terminal::note(format!("wrote `{}`", page.display()));
    } else if args.json {
        while reader.next().transpose()?.is_some() {
            terminal::out_line(&reader.last_line());
        }
    } else {
        timeline::show(reader, args.full)?;
    }
    Ok(Status::Done)
}

fn write_page(reader: Reader, page: &Path) -> Result<()> {
    let mut file = BufWriter::new(private_file().write(true).truncate(true).open(page)?);
    html::write(reader, &mut file)?;
    Ok(file.flush()?)
}
