//! Overwrites known secrets, in the encodings that servers commonly echo, keeping the length.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::path_secrets::ESCAPED_IN_SEGMENT;
use crate::json::tokens::{self, Kind, Token};
use crate::json::{self, Json};

const MASK: u8 = b'*';
/// A shorter run of base64 turns up by chance in honest data.
const MIN_BASE64_CHARS: usize = 6;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const RESERVED_IN_PATHS: &AsciiSet = &RESERVED.remove(b'/');
const RESERVED_IN_JAVASCRIPT: &AsciiSet =
    &RESERVED.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');

#[derive(Debug, thiserror::Error)]
#[error("a secret is too long to redact")]
pub(crate) struct SecretTooLong;

/// JSON with its secrets masked.
pub(crate) enum Masked<'a> {
    /// It is borrowed if it held none.
    Json(Cow<'a, str>),
    /// A secret ran across the JSON's syntax, so it is JSON no longer.
    Text(String),
}

/// Masks a set of secrets wherever they occur.
#[derive(Default)]
pub(crate) struct Redactor {
    spans_lines: bool,
    finder: Option<AhoCorasick>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Result<Self, SecretTooLong> {
        // Servers trim a header's value before they echo it.
        let secrets = secrets.into_iter().flat_map(|secret| [secret, secret.trim()]);
        let patterns: BTreeSet<_> = secrets.flat_map(spellings).collect();
        let patterns: Vec<_> = patterns.into_iter().filter(|pattern| !pattern.is_empty()).collect();
        let finder = (!patterns.is_empty()).then(|| AhoCorasick::new(&patterns)).transpose();
        let spans_lines = patterns.iter().any(|pattern| pattern.contains('\n'));
        Ok(Self { spans_lines, finder: finder.map_err(|_| SecretTooLong)? })
    }

    fn matches<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = std::ops::Range<usize>> + 'a {
        self.finder
            .iter()
            .flat_map(move |finder| finder.find_overlapping_iter(bytes))
            .map(|m| m.range())
    }

    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut masked = Cow::Borrowed(bytes);
        for range in self.matches(bytes) {
            masked.to_mut()[range].fill(MASK);
        }
        masked
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(masked) => String::from_utf8_lossy(&masked).into_owned().into(),
        }
    }

    /// Masks inside each string, key and number of valid JSON. A masked number becomes a string.
    pub fn json<'a>(&self, json: &'a str) -> Masked<'a> {
        // An escape can hide a secret from a search of the text.
        if self.finder.is_none()
            || (self.matches(json.as_bytes()).next().is_none() && !json.contains('\\'))
        {
            return Masked::Json(json.into());
        }
        let masked = tokens::replace(json, |token| self.token(token));
        let outside_tokens =
            self.matches(masked.as_bytes()).any(|found| spans_tokens(&masked[found]));
        if outside_tokens {
            Masked::Text(self.text(json).into_owned())
        } else {
            Masked::Json(masked)
        }
    }

    /// What replaces a string or a number that holds a secret.
    pub fn token(&self, token: Token<'_>) -> Option<String> {
        let text = match token.kind {
            Kind::String if token.text.contains('\\') => json::unquoted(token.text)?.into(),
            Kind::String => Cow::Borrowed(token.text.trim_matches('"')),
            Kind::Number => Cow::Borrowed(token.text),
            Kind::Open | Kind::Close => return None,
        };
        match self.text(&text) {
            Cow::Borrowed(_) => None,
            Cow::Owned(masked) => Some(json::quoted(&masked)),
        }
    }

    pub fn mask_arguments(&self, arguments: &mut Json) {
        *arguments = match self.json(arguments.as_str()) {
            Masked::Json(Cow::Borrowed(_)) => return,
            Masked::Json(masked) => Json::from_valid(&masked),
            Masked::Text(masked) => Json::string(&masked),
        };
    }

    /// `bytes` as masked text. If they were cut, that may have been inside a secret, so what could
    /// start one is dropped.
    pub fn start_of(self: &Arc<Self>, bytes: &[u8], is_cut: bool) -> String {
        let mut stream = self.stream();
        let mut masked = stream.push(bytes);
        if !is_cut {
            masked.extend(stream.finish());
        }
        String::from_utf8_lossy(&masked).into_owned()
    }

    pub fn stream(self: &Arc<Self>) -> RedactingStream {
        RedactingStream { redactor: self.clone(), held: Vec::new(), held_masked: 0 }
    }

    /// How much of the end of `bytes` to hold back, since more bytes could make it a secret.
    ///
    /// This must not depend on how like a secret that end is. A guest that controls a server would
    /// send guesses, see which are delayed, and so read the secret a byte at a time.
    fn unfinished(&self, bytes: &[u8]) -> usize {
        let longest = self.finder.as_ref().map_or(0, |finder| finder.max_pattern_len() - 1);
        // Whole lines pass at once, so that a stream of events is not held up.
        let could_be_inside = |byte: &&u8| self.spans_lines || **byte != b'\n';
        bytes.iter().rev().take(longest).take_while(could_be_inside).count()
    }
}

/// Redacts data that arrives in pieces.
pub(crate) struct RedactingStream {
    redactor: Arc<Redactor>,
    held: Vec<u8>,
    /// How much of `held` ends a secret whose start has been passed on.
    held_masked: usize,
}

impl RedactingStream {
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        self.release(self.held.len() - self.redactor.unfinished(&self.held))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, count: usize) -> Vec<u8> {
        let mut released = self.held[..count].to_vec();
        let mut masked_to = 0;
        let secrets = std::iter::once(0..self.held_masked).chain(self.redactor.matches(&self.held));
        for range in secrets.filter(|range| range.start <= count) {
            released[range.start..range.end.min(count)].fill(MASK);
            masked_to = masked_to.max(range.end);
        }
        self.held.drain(..count);
        self.held_masked = masked_to.saturating_sub(count);
        released
    }
}

/// Whether a secret that is left in masked JSON has some of its syntax, as one that is JSON itself does.
/// Any other is an accident of spelling, such as a line end's `n`, or is made of masks.
fn spans_tokens(found: &str) -> bool {
    found.contains(['"', ',', ':', '[', ']', '{', '}'])
}

fn spellings(secret: &str) -> Vec<String> {
    let mut percent: Vec<String> =
        [NON_ALPHANUMERIC, RESERVED, RESERVED_IN_PATHS, RESERVED_IN_JAVASCRIPT, ESCAPED_IN_SEGMENT]
            .map(|set| utf8_percent_encode(secret, set).to_string())
            .into();
    percent.push(url::form_urlencoded::byte_serialize(secret.as_bytes()).collect());
    let lower_case: Vec<_> = percent.iter().map(|text| with_lower_case_escapes(text)).collect();

    let quoted = json::quoted(secret);
    let json = &quoted[1..quoted.len() - 1];
    let ascii = with_unicode_escapes(json, |c| !c.is_ascii());
    let html_safe = with_unicode_escapes(json, |c| matches!(c, '<' | '>' | '&'));
    let plain = [
        secret.into(),
        json.into(),
        json.replace('/', "\\/"),
        ascii.replace('/', "\\/"),
        ascii,
        html_safe,
    ];
    // A key with `\n` in it, as env files hold them, reads as a line end once it is pasted into JSON.
    let unescaped = json::unquoted(&format!("\"{secret}\""));
    plain
        .into_iter()
        .chain(unescaped)
        .chain(percent)
        .chain(lower_case)
        .chain(base64_runs(secret))
        .collect()
}

fn with_lower_case_escapes(encoded: &str) -> String {
    let mut lowered = encoded.to_owned();
    for (at, _) in encoded.match_indices('%') {
        lowered[at..at + 3].make_ascii_lowercase();
    }
    lowered
}

fn with_unicode_escapes(text: &str, escaped: impl Fn(char) -> bool) -> String {
    let spell = |c: char| {
        if !escaped(c) {
            return c.to_string();
        }
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    };
    text.chars().map(spell).collect()
}

/// The base64 characters that depend on the secret alone, at each of its three alignments.
fn base64_runs(secret: &str) -> Vec<String> {
    let mut runs = Vec::new();
    for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
        runs.push(engine.encode(secret));
        for offset in 0..3 {
            let encoded = engine.encode([&[0; 2][..offset], secret.as_bytes()].concat());
            let (start, end) = ((offset * 8).div_ceil(6), (offset + secret.len()) * 8 / 6);
            runs.extend(encoded.get(start..end).map(str::to_owned));
        }
    }
    let escaped: Vec<_> = runs.iter().map(|run| run.replace('/', "\\/")).collect();
    runs.into_iter().chain(escaped).filter(|run| run.len() >= MIN_BASE64_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use proptest::prelude::*;

    use super::*;

    fn redactor(secrets: &[String]) -> Arc<Redactor> {
        Arc::new(Redactor::new(secrets).unwrap())
    }

    #[test]
    fn common_encodings_are_overwritten_at_their_length() {
        let redactor = redactor(&["k/y \"é\"+42".into()]);
        let echoes = [
            "k/y \"é\"+42",
            "k%2Fy%20%22%C3%A9%22%2B42",
            "k%2fy+%22%c3%a9%22%2b42",
            r#"k/y \"é\"+42"#,
            r#"k\/y \"\u00e9\"+42"#,
        ];
        for echo in echoes {
            assert_eq!(
                redactor.text(&format!("<{echo}>")),
                format!("<{}>", "*".repeat(echo.len()))
            );
        }
        assert_eq!(redactor.text("k/y and other honest text"), "k/y and other honest text");
    }

    #[test]
    fn a_secret_that_is_pasted_into_json_is_masked_whatever_it_reads_as() {
        for secret in [r"BEGIN\nabc123\nEND", r"abc\u0041def", r#"{"key":"abc123"}"#] {
            let json = if secret.starts_with('{') {
                format!("[{secret}]")
            } else {
                format!(r#"["{secret}"]"#)
            };
            let masked = match redactor(&[secret.into()]).json(&json) {
                Masked::Json(json) => json.into_owned(),
                Masked::Text(text) => text,
            };
            assert!(!masked.contains("abc"), "{masked}");
        }
    }

    #[test]
    fn a_right_guess_is_held_back_no_longer_than_a_wrong_one() {
        let redactor = redactor(&["secret-key ".into()]);
        let released = |text: &str| redactor.stream().push(text.as_bytes());
        let padding = "-".repeat(100);
        assert_eq!(released(&format!("{padding}sec")), released(&format!("{padding}sez")));
        assert_eq!(released("data: secret-key\n\n"), b"data: **********\n\n");
    }

    proptest! {
        #![proptest_config(crate::util::seeded(512))]

        #[test]
        fn any_split_gives_what_the_whole_gives(
            secrets in prop::collection::vec("[ab]{1,3}\n?[ab]{0,3}", 1..4),
            chunks in prop::collection::vec("[ab]{0,7}[c\n]?", 0..24),
        ) {
            let redactor = redactor(&secrets);
            let mut stream = redactor.stream();
            let mut streamed: Vec<u8> = chunks.iter().flat_map(|chunk| stream.push(chunk.as_bytes())).collect();
            streamed.extend(stream.finish());
            let streamed = String::from_utf8(streamed).unwrap();
            let whole = chunks.concat();
            prop_assert_eq!(&streamed, &redactor.text(&whole));
            prop_assert_eq!(streamed.len(), whole.len());
            prop_assert!(secrets.iter().all(|secret| !streamed.contains(secret)));
        }

        #[test]
        fn base64_is_found_at_any_alignment(secret in "[ -~]{8,40}", before in ".{0,5}", after in ".{0,5}") {
            let encoded = BASE64_STANDARD.encode(format!("{before}{secret}{after}"));
            let masked = redactor(std::slice::from_ref(&secret)).text(&encoded).matches('*').count();
            prop_assert!(masked + 2 >= secret.len() * 8 / 6);
        }
    }
}
