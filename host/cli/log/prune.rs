//! `toolcell log --prune`.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};

use crate::cli::status::Status;
use crate::cli::terminal::{self, counted, one_line};
use crate::log::logs_in;
use crate::log::prune::{Pruned, prune};
use crate::tool::text::size;

pub(super) fn age(text: &str) -> Result<Duration> {
    // Whoever meant months would lose every log.
    let is_bare_m =
        text.trim().strip_suffix('m').is_some_and(|rest| rest.trim().parse::<f64>().is_ok());
    ensure!(!is_bare_m, "write `min` for minutes, or `months`");
    Ok(humantime::parse_duration(text)?)
}

pub(super) fn run(folder: &Path, age: Duration, is_dry_run: bool) -> Status {
    let cutoff = SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH);
    let (mut count, mut bytes, mut status) = (0, 0, Status::Done);
    for path in logs_in(folder) {
        let name = path.display().to_string();
        match prune(&path, cutoff, is_dry_run) {
            Ok(Pruned::Deleted(size)) => {
                terminal::out_line(&one_line(&name));
                (count, bytes) = (count + 1, bytes + size);
            }
            Ok(Pruned::InUse) => terminal::note(format!("`{name}` is kept, since its run goes on")),
            Ok(Pruned::Kept) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => status = Status::failed(format!("cannot delete `{name}`: {error}")),
        }
    }
    let verb = if is_dry_run { "would delete" } else { "deleted" };
    terminal::note(format!("{verb} {}, with {}", counted(count, "log"), size(bytes)));
    status
}
