//! A log as text for a terminal.

use anyhow::Result;

use super::entry::{Entry, Line};
use super::facts::{self, Open};
use super::reader::Reader;
use crate::CallInfo;
use crate::cli::terminal::{self, one_line, printable};
use crate::tool::text::clip;

const SHOWN_BYTES: usize = 2000;
const MARGIN: &str = "              ";

pub(super) fn show(reader: Reader) -> Result<()> {
    let mut open = Open::default();
    let show_lost = |calls: Vec<CallInfo>| {
        calls.iter().for_each(|call| {
            terminal::out(&format!("{MARGIN}! {}\n", one_line(&facts::without_result(call))))
        })
    };
    for line in reader {
        let line = line?;
        show_lost(open.follow(&line));
        terminal::out(&entry(&line));
    }
    show_lost(open.rest());
    Ok(())
}

fn entry(line: &Line<'_>) -> String {
    let heading = |text: String| format!("{}  {}\n", line.time.strftime("%T%.3f"), one_line(&text));
    let detail = |text: &String| format!("{MARGIN}  {}\n", one_line(text));
    let request = |call: &CallInfo| {
        heading(format!("→ {} {}", call.tool, clip(&call.arguments.to_string(), SHOWN_BYTES)))
            + &detail(&facts::provenance(call))
    };
    match &line.entry {
        Entry::CallStarted { call } => request(call),
        Entry::CallFinished(finished) => [
            if finished.started { String::new() } else { request(&finished.call) },
            heading(format!(
                "← {} {} (call {}; {})",
                finished.call.tool,
                finished.outcome(),
                finished.call.id,
                finished.cost()
            )),
            finished.deeds().iter().map(detail).collect(),
            quoted(&finished.result_text()),
        ]
        .concat(),
        _ => facts::message(line)
            .map(|(title, text)| heading(title) + &quoted(text))
            .unwrap_or_default(),
    }
}

/// With a bar before each line, so that it cannot pass for an event.
fn quoted(text: &str) -> String {
    printable(&clip(text.trim_end(), SHOWN_BYTES))
        .lines()
        .map(|line| format!("{MARGIN}│ {line}\n"))
        .collect()
}
