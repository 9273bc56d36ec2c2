//! Counting, which a model that sees tokens cannot do reliably.

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Error, Result, tool};
use unicode_segmentation::UnicodeSegmentation;

#[derive(Serialize, JsonSchema)]
struct Stats {
    /// As a reader counts them: an accented letter or an emoji is one.
    characters: usize,
    words: usize,
    sentences: usize,
    lines: usize,
    bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    occurrences: Option<usize>,
}

/// Counts the characters, words, sentences and lines of a text, and how often a letter or phrase
/// occurs in it.
#[tool(effect = "read-only", example = r#"{"text": "strawberry", "count": "r"}"#)]
fn text_stats(
    /// The text to measure.
    text: String,
    /// A letter or phrase to count, ignoring case.
    count: Option<String>,
) -> Result<Stats> {
    if count.as_deref() == Some("") {
        return Err(Error::new("invalid_arguments", "`count` is empty; leave it out").retryable());
    }
    Ok(Stats {
        characters: text.graphemes(true).count(),
        words: text.unicode_words().count(),
        sentences: text.unicode_sentences().count(),
        lines: text.lines().count(),
        bytes: text.len(),
        occurrences: count
            .map(|phrase| text.to_lowercase().matches(&phrase.to_lowercase()).count()),
    })
}
