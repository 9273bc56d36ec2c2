//! Finds the strings, numbers and brackets in JSON text, without parsing it.

use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A key too. The token has its quotes.
    String,
    Number,
    Open,
    Close,
}

#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it stands before a colon in `json`, the text that it is from.
    pub fn is_key(&self, json: &str) -> bool {
        json[self.end()..].trim_start().starts_with(':')
    }
}

/// The tokens in order. Of text that is not JSON they mean nothing, but there is no panic.
pub(crate) fn scan(json: &str) -> impl Iterator<Item = Token<'_>> {
    let (bytes, mut next) = (json.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = next;
            next += 1;
            let kind = match bytes.get(start)? {
                b'[' | b'{' => Kind::Open,
                b']' | b'}' => Kind::Close,
                b'"' => {
                    next = end_of_string(bytes, next);
                    Kind::String
                }
                b'-' | b'0'..=b'9' => {
                    while let Some(b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-') = bytes.get(next)
                    {
                        next += 1;
                    }
                    Kind::Number
                }
                _ => continue,
            };
            return Some(Token { kind, text: &json[start..next], start });
        }
    })
}

fn end_of_string(bytes: &[u8], mut position: usize) -> usize {
    while let Some(found) =
        bytes.get(position..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        position += found + 1;
        if bytes[position - 1] == b'"' {
            return position;
        }
        position += 1;
    }
    bytes.len()
}

/// The text with some of its tokens replaced.
pub(crate) fn replace<'a>(
    json: &'a str,
    mut replacement: impl FnMut(Token<'a>) -> Option<String>,
) -> Cow<'a, str> {
    let (mut replaced, mut copied) = (String::new(), 0);
    for token in scan(json) {
        if let Some(text) = replacement(token) {
            replaced += &json[copied..token.start];
            replaced += &text;
            copied = token.end();
        }
    }
    if copied == 0 { json.into() } else { (replaced + &json[copied..]).into() }
}

/// How many arrays and objects are open at the deepest point.
pub(crate) fn depth(json: &str) -> usize {
    let (mut open, mut deepest) = (0_usize, 0);
    for token in scan(json) {
        match token.kind {
            Kind::Open => open += 1,
            Kind::Close => open = open.saturating_sub(1),
            Kind::String | Kind::Number => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}
