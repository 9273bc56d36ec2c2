//! What a filter has found, a line for each call.

use anyhow::Result;

use super::{timeline, wording};
use crate::cli::terminal::{self, one_line};
use crate::log::Entry;
use crate::log::query::{Found, NO_RESULT, Query};
use crate::tool::text::clip;
use crate::{CallInfo, Held};

const ARGUMENT_BYTES: usize = 120;

/// Returns whether every log could be read.
pub(super) fn as_json(query: &Query) -> Result<bool> {
    Ok(query.for_each(true, |found| match found {
        Found::Record(_, reader) => terminal::out_line(&reader.last_line()),
        // Without a filter on errors, its start has been printed already.
        Found::NoResult(_) if query.filter.errors.is_empty() => {}
        Found::NoResult(lost) => terminal::out_line(&lost.to_json().unwrap_or_default()),
    })?)
}

/// Returns whether every log could be read.
pub(super) fn show(query: &Query, full: bool) -> Result<bool> {
    let mut last_run = String::new();
    Ok(query.for_each(true, |found| {
        let (run, time, line, rest) = match found {
            Found::NoResult(lost) => (&lost.run, lost.time, call(&lost.call, NO_RESULT, &[]), None),
            Found::Record(record, _) => match &record.entry {
                Entry::CallFinished(report) => {
                    let rest = full.then(|| timeline::whole_call(record, report));
                    (
                        &record.run,
                        record.time,
                        call(&report.info, wording::outcome(report), &report.activity.held),
                        rest,
                    )
                }
                Entry::SignInRefused(refused) => {
                    (&record.run, record.time, wording::refused_sign_in(refused), None)
                }
                _ => return,
            },
        };
        if *run != last_run {
            terminal::out(&format!("run {}\n", one_line(run)));
            last_run.clone_from(run);
        }
        let (time, rest) = (wording::date_and_time(time), rest.unwrap_or_default());
        terminal::out(&format!("{time}  {}\n{rest}", one_line(&line)));
    })?)
}

/// What a model has chosen comes last, where it cannot pass for the rest.
fn call(call: &CallInfo, outcome: &str, held: &[Held]) -> String {
    let mut line = format!("{}  {outcome}", call.user.as_deref().unwrap_or("-"));
    if call.approval.is_some() {
        line +=
            &format!(" (approval: {})", wording::answer(call.approval, call.approver.as_deref()));
    }
    let mut leaks = Vec::from_iter(held.iter().filter(|held| held.is_leak));
    leaks.dedup_by_key(|held| (held.approval, &held.approver));
    for leak in leaks {
        line += &format!(" (leak: {})", wording::answer(leak.approval, leak.approver.as_deref()));
    }
    format!("{line}  {} {}", call.tool, clip(&call.arguments_text(), ARGUMENT_BYTES))
}
