//! A log as text for a terminal.

use anyhow::Result;

use super::wording;
use crate::CallInfo;
use crate::cli::terminal::{self, one_line, printable};
use crate::log::{Entry, Reader, Record, UnfinishedCalls};
use crate::tool::text::clip;

const SHOWN_BYTES: usize = 2000;
const MARGIN: &str = "              ";

pub(super) fn show(reader: Reader) -> Result<()> {
    let mut unfinished = UnfinishedCalls::default();
    for record in reader {
        let record = record?;
        show_without_result(&unfinished.follow(&record));
        terminal::out(&lines(&record));
    }
    show_without_result(&unfinished.finish());
    Ok(())
}

fn show_without_result(calls: &[CallInfo]) {
    for call in calls {
        terminal::out(&format!("{MARGIN}! {}\n", one_line(&wording::without_result(call))));
    }
}

fn lines(record: &Record) -> String {
    let heading = |text: String| format!("{}  {}\n", wording::time_of_day(record), one_line(&text));
    let detail = |text: &str| format!("{MARGIN}  {}\n", one_line(text));
    let request = |call: &CallInfo| {
        heading(format!("→ {} {}", call.tool, clip(&call.arguments.to_string(), SHOWN_BYTES)))
            + &detail(&wording::provenance(call))
    };
    match &record.entry {
        Entry::CallStarted(call) => request(call),
        Entry::CallFinished(report) => {
            let (call, outcome, cost) =
                (&report.info, wording::outcome(report), wording::cost(report));
            let mut text = if report.started { String::new() } else { request(call) };
            text += &heading(format!("← {} {outcome} (call {}; {cost})", call.tool, call.id));
            for line in wording::activity_lines(&report.activity) {
                text += &detail(&line);
            }
            text + &quoted(&wording::result_text(report))
        }
        _ => match wording::message(record) {
            Some((title, text)) => heading(title) + &quoted(text),
            None => String::new(),
        },
    }
}

/// With a bar before each line, so that it cannot pass for an event.
fn quoted(text: &str) -> String {
    printable(&clip(text.trim_end(), SHOWN_BYTES))
        .lines()
        .map(|line| format!("{MARGIN}│ {line}\n"))
        .collect()
}
