//! A log as one web page, with no script and nothing to fetch.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::wording;
use crate::cli::terminal::{one_line, printable};
use crate::log::{Entry, Reader, Record, Started, UnfinishedCalls};
use crate::tool::text::clip;
use crate::{CallReport, Place};

const SHOWN_BYTES: usize = 20_000;
/// Calls share a time scale up to this many, which also bounds the memory in use.
const MAX_ROWS: usize = 64;
/// Nested calls wait in memory for their parent. Past this, they are shown as any others are.
const MAX_WAITING_BYTES: usize = 64 << 20;

/// A call in a waterfall. Times are in microseconds.
struct Row {
    start: i64,
    end: i64,
    failed: bool,
    label: Markup,
    figures: Markup,
    details: Markup,
    /// The calls that it made, as a waterfall of their own.
    nested: Markup,
}

/// The rows of nested calls whose parents have not ended, by run and parent.
#[derive(Default)]
struct Waiting {
    rows: BTreeMap<(String, String), Vec<Row>>,
    bytes: usize,
    /// What calls that have not ended have read, by their ids. A result tells of its own reads.
    reads: BTreeMap<String, Vec<String>>,
}

impl Row {
    fn bytes(&self) -> usize {
        self.details.0.len() + self.nested.0.len()
    }
}

impl Waiting {
    /// Returns the row, unless it must wait.
    fn add(&mut self, record: &Record, report: &CallReport) -> Option<Row> {
        self.reads.remove(&report.info.id);
        let key = |id: &String| (record.run.clone(), id.clone());
        let nested = self.rows.remove(&key(&report.info.id)).unwrap_or_default();
        self.bytes -= nested.iter().map(Row::bytes).sum::<usize>();
        let row = row(report, wording::timestamp(record.time).as_microsecond(), waterfall(nested));
        let Some(parent) = report.info.parent.as_ref().filter(|_| self.bytes < MAX_WAITING_BYTES)
        else {
            return Some(row);
        };
        self.bytes += row.bytes();
        self.rows.entry(key(parent)).or_default().push(row);
        None
    }

    fn add_read(&mut self, call_id: &str, place: &Place) {
        self.reads.entry(call_id.into()).or_default().push(wording::read(place));
    }

    /// Calls that have no result, each above the calls that it had made.
    fn without_results(&mut self, calls: &[Started]) -> Markup {
        html! { @for call in calls.iter().map(|started| &started.call) {
            section.lost {
                p { (one_line(&wording::without_result(call, SHOWN_BYTES))) }
                @for read in self.reads.remove(&call.id).unwrap_or_default() { p { (one_line(&read)) } }
            }
            (self.take(|parent| parent == call.id))
        } }
    }

    fn take(&mut self, is_wanted: impl Fn(&str) -> bool) -> Markup {
        let taken = self.rows.extract_if(.., |(_, parent), _| is_wanted(parent));
        let rows: Vec<_> = taken.flat_map(|(_, rows)| rows).collect();
        self.bytes -= rows.iter().map(Row::bytes).sum::<usize>();
        html! { @if !rows.is_empty() { div.nested { (waterfall(rows)) } } }
    }
}

pub(super) fn write(reader: Reader, page: &mut impl Write) -> Result<()> {
    let mut put = |markup: Markup| page.write_all(markup.0.as_bytes());
    put(html! {
        (DOCTYPE)
        meta charset="utf-8";
        meta name="viewport" content="width=device-width, initial-scale=1";
        meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
        title { "toolcell log" }
        style { (PreEscaped(include_str!("page.css"))) }
    })?;
    let (mut rows, mut unfinished) = (Vec::new(), UnfinishedCalls::default());
    let mut waiting = Waiting::default();
    for record in reader {
        let record = record?;
        let (lost, message) = (unfinished.follow(&record), wording::message(&record));
        if let Entry::CallFinished(report) = &record.entry {
            rows.extend(waiting.add(&record, report));
        }
        if let Entry::Read { call_id, place } = &record.entry {
            waiting.add_read(call_id, place);
        }
        if message.is_some() || rows.len() == MAX_ROWS {
            put(waterfall(std::mem::take(&mut rows)))?;
        }
        put(waiting.without_results(&lost))?;
        if let Some((title, text)) = message {
            let kind = match record.entry {
                Entry::User(_) => "user",
                Entry::Turn(_) => "model",
                _ => "note",
            };
            put(html! { section class=(kind) {
                h2 { time { (wording::time_of_day(&record)) } (one_line(&title)) }
                @if !text.trim().is_empty() { p { (shown(text)) } }
            } })?;
        }
    }
    put(waterfall(rows))?;
    put(waiting.without_results(&unfinished.finish()))?;
    // Rotation may have left their parents in another file.
    Ok(put(waiting.take(|_| true))?)
}

fn shown(text: &str) -> String {
    printable(&clip(text, SHOWN_BYTES))
}

fn row(report: &CallReport, end: i64, nested: Markup) -> Row {
    let (call, activity) = (&report.info, &report.activity);
    let fuel = 100.0 * activity.fuel as f64 / activity.fuel_limit.max(1) as f64;
    let fuel_text = if fuel < 0.1 { "<0.1".into() } else { format!("{fuel:.1}") };
    let mut facts = vec![wording::provenance(call), wording::cost(report)];
    facts.extend(activity.reads.iter().map(wording::read));
    facts.extend(wording::held_lines(activity));
    facts.extend(wording::activity_lines(activity).into_iter().take(200));
    Row {
        start: end.saturating_sub_unsigned(report.elapsed.as_micros() as u64),
        end,
        failed: report.result.is_err(),
        nested,
        label: html! {
            span.name { b { (one_line(&call.tool)) } " " i { (one_line(wording::outcome(report))) }
                @if !activity.reads.is_empty() { " " mark { "read" } }
                @if !activity.held.is_empty() { " " mark { "held" } }
            }
        },
        figures: html! {
            span.figure { (wording::milliseconds(report)) }
            span.figure { @if wording::guest_ran(report) {
                meter max="100" high="80" value=(fuel) {} " " (fuel_text) "% fuel"
            } }
        },
        details: html! {
            ul { @for fact in &facts { li { (one_line(fact)) } } }
            h3 { "Arguments" } pre { (shown(&crate::json::pretty(&call.arguments_text()))) }
            h3 { "Result" } pre { (shown(&wording::result_text(report))) }
        },
    }
}

fn waterfall(mut rows: Vec<Row>) -> Markup {
    rows.sort_by_key(|row| row.start);
    let Some((first, last)) =
        rows.first().map(|row| row.start).zip(rows.iter().map(|row| row.end).max())
    else {
        return html! {};
    };
    let percent = |from: i64, to: i64| {
        100.0 * to.saturating_sub(from) as f64 / last.saturating_sub(first).max(1) as f64
    };
    html! { section.calls { @for row in rows {
        details.failed[row.failed] {
            summary {
                (row.label)
                span.track { span style=(format!("left:{:.2}%;width:{:.2}%", percent(first, row.start), percent(row.start, row.end))) {} }
                (row.figures)
            }
            (row.details)
        }
        @if !row.nested.0.is_empty() { div.nested { (row.nested) } }
    } } }
}
