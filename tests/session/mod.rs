//! Sessions: what every front shares, and what no two conversations do.

mod cases;
pub mod fronts;
mod library;
mod numbers;
mod ownership;

/// The arguments that a cut result says to read on with, and the text before that note.
pub fn split_page(page: &str) -> Option<(&str, &str)> {
    let (text, note) = page.split_once("\n[Cut at")?;
    Some((text, note.split_once(" with ")?.1.trim_end_matches(']')))
}
