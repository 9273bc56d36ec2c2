//! A log as text for a terminal.

use anyhow::Result;

use super::wording;
use crate::cli::nesting::{Nesting, Position};
use crate::cli::terminal::{self, counted, one_line, printable};
use crate::log::{Entry, Reader, Record, Started, UnfinishedCalls};
use crate::tool::text::clip;
use crate::{CallInfo, CallReport};

const MARGIN: &str = "              ";

/// What the short form shows of each thing.
const LINE_BYTES: usize = 160;
const MESSAGE: Room = Room { lines: 5, line_bytes: 600 };
const RESULT: Room = Room { lines: 1, line_bytes: LINE_BYTES };
const FAILED_ACTIVITY_LINES: usize = 4;

struct Room {
    lines: usize,
    line_bytes: usize,
}

/// Unless it is `full`, a call takes about three lines.
pub(super) fn show(reader: Reader, full: bool) -> Result<()> {
    let mut timeline = Timeline { full, nesting: Nesting::default(), indent: String::new() };
    let mut unfinished = UnfinishedCalls::default();
    for record in reader {
        let record = record?;
        timeline.show_without_result(&unfinished.follow(&record));
        terminal::out(&timeline.lines(&record));
    }
    timeline.show_without_result(&unfinished.finish());
    Ok(())
}

/// One call by itself, with nothing left out.
pub(super) fn whole_call(record: &Record, report: &CallReport) -> String {
    let timeline = Timeline { full: true, nesting: Nesting::default(), indent: String::new() };
    timeline.request(record, &report.info) + &timeline.result(record, report)
}

struct Timeline {
    full: bool,
    nesting: Nesting,
    /// For the record being shown. It is empty but for a nested call.
    indent: String,
}

impl Timeline {
    fn show_without_result(&self, calls: &[Started]) {
        for Started { call, .. } in calls {
            let line = one_line(&wording::without_result(call, self.limit(LINE_BYTES)));
            terminal::out(&format!("{MARGIN}! {line}\n"));
        }
    }

    fn lines(&mut self, record: &Record) -> String {
        let Position { indent, reminder } = match &record.entry {
            Entry::CallStarted(call) => self.nesting.place(call, false),
            Entry::CallFinished(report) => self.nesting.place(&report.info, true),
            _ => Position::default(),
        };
        self.indent = indent;
        let reminder = reminder.map(|line| format!("{MARGIN}{}\n", one_line(&line)));
        reminder.unwrap_or_default() + &self.event(record)
    }

    fn event(&self, record: &Record) -> String {
        match &record.entry {
            Entry::CallStarted(call) => self.request(record, call),
            Entry::CallFinished(report) if report.started => self.result(record, report),
            Entry::CallFinished(report) => {
                self.request(record, &report.info) + &self.result(record, report)
            }
            Entry::Read { call_id, place } => {
                self.heading(record, &format!("  {} (call {call_id})", wording::read(place)))
            }
            _ => match wording::message(record) {
                Some((title, text)) => self.heading(record, &title) + &self.quoted(text, MESSAGE),
                None => String::new(),
            },
        }
    }

    fn request(&self, record: &Record, call: &CallInfo) -> String {
        let request = format!("→ {}", wording::request(call, self.limit(LINE_BYTES)));
        if self.full {
            return self.heading(record, &request) + &self.detail(&wording::provenance(call));
        }
        self.heading(record, &format!("{request} ({})", wording::caller(call)))
    }

    fn result(&self, record: &Record, report: &CallReport) -> String {
        let (call, outcome) = (&report.info, wording::outcome(report));
        let cost = if self.full { wording::cost(report) } else { wording::tally(report) };
        let mut text =
            self.heading(record, &format!("← {} {outcome} (call {}; {cost})", call.tool, call.id));
        let mut activity = wording::activity_lines(&report.activity);
        if !self.full {
            // What a call did last is what most often explains its failure.
            let shown = if report.result.is_ok() { 0 } else { FAILED_ACTIVITY_LINES };
            activity.drain(..activity.len().saturating_sub(shown));
        }
        for line in wording::held_lines(&report.activity).into_iter().chain(activity) {
            text += &self.detail(&clip(&line, self.limit(LINE_BYTES)));
        }
        text + &self.quoted(&wording::result_text(report), RESULT)
    }

    /// With a bar before each line, so that it cannot pass for an event.
    fn quoted(&self, text: &str, room: Room) -> String {
        let (mut lines, mut shown) = (text.trim_end().lines(), Vec::new());
        for line in lines.by_ref().take(self.limit(room.lines)) {
            shown.push(printable(&clip(line, self.limit(room.line_bytes))));
        }
        let left_out = lines.count() as u64;
        if let Some(last) = shown.last_mut().filter(|_| left_out > 0) {
            *last += &format!(" … ({})", counted(left_out, "more line"));
        }
        shown.iter().map(|line| format!("{MARGIN}{}│ {line}\n", self.indent)).collect()
    }

    fn limit(&self, in_short_form: usize) -> usize {
        if self.full { usize::MAX } else { in_short_form }
    }

    fn heading(&self, record: &Record, text: &str) -> String {
        format!("{}  {}{}\n", wording::time_of_day(record), self.indent, one_line(text))
    }

    fn detail(&self, text: &str) -> String {
        format!("{MARGIN}{}  {}\n", self.indent, one_line(text))
    }
}
