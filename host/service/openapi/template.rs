//! Paths with `{name}` in them.

use percent_encoding::percent_decode_str;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Piece<'a> {
    Literal(&'a str),
    Parameter(&'a str),
}

pub(super) fn pieces(mut template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((literal, rest)) = template.split_once('{')
        && let Some((name, rest)) = rest.split_once('}')
    {
        pieces.extend([Piece::Literal(literal), Piece::Parameter(name)]);
        template = rest;
    }
    pieces.push(Piece::Literal(template));
    pieces.retain(|piece| *piece != Piece::Literal(""));
    pieces
}

pub(super) fn parameters(template: &str) -> impl Iterator<Item = &str> {
    pieces(template).into_iter().filter_map(|piece| match piece {
        Piece::Parameter(name) => Some(name),
        Piece::Literal(_) => None,
    })
}

/// The part that is sent. Descriptions add a fragment to tell two operations at one path apart.
pub(super) fn without_fragment(path: &str) -> &str {
    path.split('#').next().unwrap_or_default()
}

/// A service's URL with a path after it, which starts with a slash.
pub(super) fn joined(base: &url::Url, path: &str) -> String {
    format!("{}{path}", base.as_str().trim_end_matches('/'))
}

/// Whether a segment of a template can stand for this decoded one.
pub(super) fn can_be(segment: &str, value: &[u8]) -> bool {
    if !segment.contains('{') {
        return percent_decode_str(segment).eq(value.iter().copied());
    }
    let (pieces, mut rest) = (pieces(segment), value);
    for (index, piece) in pieces.iter().enumerate() {
        let Piece::Literal(text) = piece else { continue };
        let text = Vec::from_iter(percent_decode_str(text));
        let found = match (index == 0, index + 1 == pieces.len()) {
            (true, _) => rest.starts_with(&text).then_some(0),
            (_, true) => rest.ends_with(&text).then_some(0),
            _ => memchr::memmem::find(rest, &text),
        };
        let Some(start) = found else { return false };
        rest = &rest[start + text.len()..];
    }
    true
}
