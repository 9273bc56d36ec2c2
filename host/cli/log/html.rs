//! A log as one web page, with no script and nothing to fetch.

use std::io::Write;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::entry::{Entry, Finished};
use super::facts::{self, Open};
use super::reader::Reader;
use crate::CallInfo;
use crate::cli::terminal::{one_line, printable};
use crate::tool::text::clip;

const SHOWN_BYTES: usize = 20_000;
/// Calls share a time scale up to this many, which also bounds the memory in use.
const MAX_ROWS: usize = 64;

/// A call in a waterfall. Times are in microseconds.
struct Row {
    start: i64,
    end: i64,
    failed: bool,
    label: Markup,
    figures: Markup,
    details: Markup,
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
    let (mut rows, mut open) = (Vec::new(), Open::default());
    for line in reader {
        let line = line?;
        let (lost, message) = (open.follow(&line), facts::message(&line));
        if let Entry::CallFinished(finished) = &line.entry {
            rows.push(row(finished, line.time.as_microsecond()));
        }
        if message.is_some() || rows.len() == MAX_ROWS {
            put(waterfall(std::mem::take(&mut rows)))?;
        }
        put(without_results(&lost))?;
        if let Some((title, text)) = message {
            let kind = match line.entry {
                Entry::User { .. } => "user",
                Entry::Turn { .. } => "model",
                _ => "note",
            };
            put(html! { section class=(kind) {
                h2 { time { (line.time.strftime("%T%.3f")) } (one_line(&title)) }
                @if !text.trim().is_empty() { p { (shown(text)) } }
            } })?;
        }
    }
    put(waterfall(rows))?;
    Ok(put(without_results(&open.rest()))?)
}

fn shown(text: &str) -> String {
    printable(&clip(text, SHOWN_BYTES))
}

fn without_results(calls: &[CallInfo]) -> Markup {
    html! { @for call in calls { section.lost { p { (one_line(&facts::without_result(call))) } } } }
}

fn row(finished: &Finished<'_>, end: i64) -> Row {
    let (call, activity) = (&finished.call, &finished.activity);
    let fuel = 100.0 * activity.fuel as f64 / activity.fuel_limit.max(1) as f64;
    Row {
        start: end.saturating_sub_unsigned(finished.elapsed_us),
        end,
        failed: finished.error.is_some(),
        label: html! { span.name { b { (one_line(&call.tool)) } " " i { (one_line(finished.outcome())) } } },
        figures: html! {
            span.figure { (format!("{:.1} ms", finished.elapsed_us as f64 / 1e3)) }
            span.figure { @if finished.started {
                meter max="100" high="80" value=(fuel) {} " " (if fuel < 0.1 { "<0.1".into() } else { format!("{fuel:.1}") }) "% fuel"
            } }
        },
        details: html! {
            ul { @for fact in [facts::provenance(call), finished.cost()].into_iter().chain(finished.deeds().into_iter().take(200)) { li { (one_line(&fact)) } } }
            h3 { "Arguments" } pre { (shown(&format!("{:#}", call.arguments))) }
            h3 { "Result" } pre { (shown(&finished.result_text())) }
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
    } } }
}
