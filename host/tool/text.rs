//! Handling of text that a plugin or a model wrote.

use std::borrow::Cow;
use std::error::Error;

/// At most `limit` bytes, cut at a character boundary, and `…` if any were cut.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)]).into()
}

/// The same for the end of a text.
pub(crate) fn clip_start(text: &str, limit: usize) -> Cow<'_, str> {
    match text.ceil_char_boundary(text.len().saturating_sub(limit)) {
        0 => text.into(),
        start => format!("…{}", &text[start..]).into(),
    }
}

/// How alike two names must be for one to be suggested: at most two letters in five may differ.
const MIN_LIKENESS: f64 = 0.6;

/// The candidate that `name` is most like, if it could be a slip for any.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // The comparison is quadratic, and the name may come from a model.
    let name = clip(name, 128).to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|candidate| (likeness(&name, &candidate.to_lowercase()), candidate));
    let alike = scored.filter(|&(score, _)| score >= MIN_LIKENESS);
    alike.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

fn likeness(a: &str, b: &str) -> f64 {
    let by_letters = strsim::normalized_damerau_levenshtein(a, b);
    if is_short_for(a, b) || is_short_for(b, a) {
        return by_letters.max(MIN_LIKENESS + by_letters / 10.0);
    }
    by_letters
}

/// Whether each word of `short` starts a word of `long`, as with `get_time` and `get_current_time`.
fn is_short_for(short: &str, long: &str) -> bool {
    let words = |name| str::split(name, |c: char| !c.is_alphanumeric());
    words(short).any(|word| word.len() >= 3)
        && words(short).all(|word| words(long).any(|other| other.starts_with(word)))
}

/// A clause that names the nearest candidate, or nothing if there is none.
pub(crate) fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map_or_else(String::new, |near| format!("; the nearest is `{near}`"))
}

/// An error and its causes on one line.
pub(crate) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

pub(crate) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string().replace(".0 ", " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_likely_slip_gets_a_suggestion() {
        let known = ["write", "memory", "PURGE", "GET", "get_current_time", "echo"];
        let slips = [
            ("memroy", "memory"),
            ("mem", "memory"),
            ("gte", "GET"),
            ("current-time", "get_current_time"),
            ("writable", "write"),
        ];
        for (name, meant) in slips {
            assert_eq!(nearest(name, known), Some(meant), "{name}");
        }
        for name in ["readonly", "*", "", "weather", "x"] {
            assert_eq!(nearest(name, known), None, "{name}");
        }
    }
}
