//! Decodes a page, in the charset that a browser would choose.

use std::cell::Cell;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, StartTag, Tag, Token, TokenSink, TokenSinkResult, Tokenizer,
};

/// How much is searched for a declaration, or guessed from. The standard puts `<meta>` in the
/// first 1,024 bytes, but real pages have it later.
const SEARCHED_BYTES: usize = 64 << 10;

/// Whether `<meta>` is a declaration, or only text.
#[derive(PartialEq)]
pub enum Markup {
    Html,
    Other,
}

/// A byte order mark wins, then the header, then the page's own declaration, and then a guess.
pub fn decode(body: &[u8], content_type: &str, markup: Markup) -> String {
    let encoding = named_in(content_type, "charset")
        .or_else(|| declared(body, markup))
        .unwrap_or_else(|| guess(body));
    encoding.decode(body).0.into_owned()
}

/// The encoding after `key=`, with or without quotes.
fn named_in(text: &str, key: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?;
    let label = value.split(['"', '\'', ';', ',', ' ']).find(|part| !part.is_empty())?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

fn declared(body: &[u8], markup: Markup) -> Option<&'static Encoding> {
    // A declaration is ASCII, so any decoding that keeps ASCII finds it.
    let (start, _) = WINDOWS_1252.decode_without_bom_handling(first_part(body));
    let in_meta = if markup == Markup::Html { in_meta(&start) } else { None };
    // One that could be read as ASCII is wrong to say UTF-16.
    Some(in_meta.or_else(|| in_xml_declaration(&start))?.output_encoding())
}

fn in_xml_declaration(text: &str) -> Option<&'static Encoding> {
    named_in(text.trim_start().strip_prefix("<?xml")?.split_once('>')?.0, "encoding")
}

fn in_meta(html: &str) -> Option<&'static Encoding> {
    let input = BufferQueue::default();
    input.push_back(html.into());
    let tokenizer = Tokenizer::new(FirstCharset::default(), Default::default());
    let _ = tokenizer.feed(&input);
    tokenizer.sink.0.get()
}

/// Keeps the first encoding that a `<meta>` names.
#[derive(Default)]
struct FirstCharset(Cell<Option<&'static Encoding>>);

impl TokenSink for FirstCharset {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        if let Token::TagToken(tag @ Tag { kind: StartTag, .. }) = token {
            match &*tag.name {
                "script" => return TokenSinkResult::RawData(RawKind::ScriptData),
                "meta" if self.0.get().is_none() => self.0.set(of_meta(&tag)),
                _ => {}
            }
        }
        TokenSinkResult::Continue
    }
}

fn of_meta(tag: &Tag) -> Option<&'static Encoding> {
    let attribute = |name: &str| {
        tag.attrs.iter().find(|found| &*found.name.local == name).map(|found| &*found.value)
    };
    if let Some(label) = attribute("charset") {
        return Encoding::for_label_no_replacement(label.as_bytes());
    }
    if attribute("http-equiv")?.eq_ignore_ascii_case("content-type") {
        return named_in(attribute("content")?, "charset");
    }
    None
}

fn guess(body: &[u8]) -> &'static Encoding {
    // A few stray bytes, as where a server cut a character, do not make UTF-8 something else.
    let (mut multibyte, mut stray) = (0, 0);
    for chunk in body.utf8_chunks() {
        multibyte += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
        stray += chunk.invalid().len();
    }
    if stray * 4 <= multibyte {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let ascii = Encoding::ascii_valid_up_to(body);
    // The letters before the first other byte tell of the language too.
    detector.feed(first_part(&body[ascii.saturating_sub(16)..]), false);
    detector.guess(None, Utf8Detection::Deny)
}

fn first_part(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(SEARCHED_BYTES)]
}
