//! The lines that sum up what a query finds.

use anyhow::Result;

use super::wording::date_and_time;
use crate::cli::terminal::{self, counted, one_line};
use crate::cli::usage;
use crate::log::query::Query;
use crate::log::summary::{Count, Summary};
use crate::tool::text::clip;

const NAMES_IN_BRIEF: usize = 5;
const NAME_BYTES: usize = 400;

/// By itself it names every user, tool and error. Before more output, only the most frequent.
/// Returns whether every log could be read.
pub(super) fn show(query: &Query, is_alone: bool) -> Result<bool> {
    let mut summary = Summary::default();
    let is_whole = query.for_each(is_alone, |found| summary.add(&found))?;
    let Summary { calls, span, rounds, .. } = summary;
    let mut text = format!("{}, {} failed", counted(calls.all, "call"), calls.failed);
    if let Some((first, last)) = span {
        text += &format!(", from {} to {}", date_and_time(first), date_and_time(last));
    }
    text += "\n";
    if rounds > 0 {
        text +=
            &format!("model    {}, {}\n", counted(rounds, "round"), usage::total(summary.usage));
    }
    for (title, counts) in [
        ("users", &summary.users),
        ("tools", &summary.tools),
        ("errors", &summary.errors),
        ("refused", &summary.refused_sign_ins),
    ] {
        let mut items = Vec::from_iter(counts.largest_first().into_iter().map(item));
        if !is_alone && items.len() > NAMES_IN_BRIEF {
            let rest = items.split_off(NAMES_IN_BRIEF);
            items.push(format!("and {} more", rest.len()));
        }
        if !items.is_empty() {
            text +=
                &format!("{title:9}{}\n", items.join(if is_alone { "\n         " } else { ", " }));
        }
    }
    terminal::out(&if is_alone { text } else { text + "\n" });
    Ok(is_whole)
}

fn item((name, count): (&str, Count)) -> String {
    let failed = if count.failed > 0 { format!(" ({} failed)", count.failed) } else { "".into() };
    format!("{} {}{failed}", one_line(&clip(name, NAME_BYTES)), count.all)
}
