//! How a value is spelled in a path, a query, a form or a header.
//!
//! Each text is escaped before the style's own separators are added, so none can end its
//! parameter or its segment.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::json;
use crate::tool::text::clip;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// No server takes a longer one, and the HTTP library sends none.
pub(super) const MAX_URL_BYTES: usize = 65_000;
const MAX_DEEP_NAME_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    DeepObject,
    /// No style of OpenAPI's: the parameter has a `content`, and is sent as JSON.
    #[serde(rename = "content")]
    Json,
}

impl Style {
    /// Whether each field of an object becomes a pair of its own, under the field's bare name.
    pub fn spreads_fields(self, explode: bool) -> bool {
        explode && !matches!(self, Self::DeepObject | Self::Json)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot have the field `{0}`")]
pub(super) struct UndeclaredField(String);

/// Refuses an object with a field that is not declared. Any other value passes.
pub(super) fn check_fields(
    value: &str,
    is_declared: impl Fn(&String) -> bool,
) -> Result<(), UndeclaredField> {
    match json::fields(value).unwrap_or_default().keys().find(|name| !is_declared(name)) {
        Some(name) => Err(UndeclaredField(clip(name, 100).into())),
        None => Ok(()),
    }
}

/// A JSON value, with texts for its parts. A `null` part is left out.
enum Parts {
    One(String),
    List(Vec<String>),
    Fields(Vec<(String, String)>),
}

impl Parts {
    fn of(value: &str, style: Style) -> Self {
        if style == Style::Json {
            return Self::One(value.into());
        }
        if let Some(items) = json::items(value) {
            return Self::List(items.iter().filter_map(|item| text(item.get())).collect());
        }
        let Some(fields) = json::fields(value) else {
            return Self::One(text(value).unwrap_or_default());
        };
        let with_text = |(name, value): (String, &serde_json::value::RawValue)| {
            Some((name, text(value.get())?))
        };
        Self::Fields(fields.into_iter().filter_map(with_text).collect())
    }

    /// Each part as `spell` has it. With `explode` a field is one part, `name=value`, and else two.
    fn spelled(&self, explode: bool, spell: fn(&str) -> String) -> Vec<String> {
        match self {
            Self::One(text) => vec![spell(text)],
            Self::List(items) => items.iter().map(|item| spell(item)).collect(),
            Self::Fields(fields) => {
                let pairs = fields.iter().map(|(name, value)| [spell(name), spell(value)]);
                if explode {
                    pairs.map(|pair| pair.join("=")).collect()
                } else {
                    pairs.flatten().collect()
                }
            }
        }
    }
}

/// A string's own text, and any other value as JSON, with every digit.
pub(super) fn text(value: &str) -> Option<String> {
    (value != "null").then(|| json::unquoted(value).unwrap_or_else(|| value.into()))
}

pub(super) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub(super) fn in_path(name: &str, value: &str, style: Style, explode: bool) -> String {
    let (name, parts) = (escaped(name), Parts::of(value, style));
    let texts = parts.spelled(explode, escaped);
    match (style, &parts) {
        (Style::Label, _) => format!(".{}", texts.join(if explode { "." } else { "," })),
        (Style::Matrix, Parts::Fields(_)) if explode => format!(";{}", texts.join(";")),
        (Style::Matrix, _) if explode => format!(";{name}={}", texts.join(&format!(";{name}="))),
        (Style::Matrix, _) => format!(";{name}={}", texts.join(",")),
        _ => texts.join(","),
    }
}

pub(super) fn in_header(value: &str, style: Style, explode: bool) -> String {
    Parts::of(value, style).spelled(explode, str::to_owned).join(",")
}

/// A query or a form, as it is written.
pub(super) struct Pairs {
    pub text: String,
    /// A name is repeated for each item, so a small value can make a very large text.
    max_bytes: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("is too long to send")]
pub(super) struct TooLong;

impl Pairs {
    pub fn new(max_bytes: usize) -> Self {
        Self { text: String::new(), max_bytes }
    }

    pub fn add(
        &mut self,
        name: &str,
        value: &str,
        style: Style,
        explode: bool,
    ) -> Result<(), TooLong> {
        let name = escaped(name);
        if style == Style::DeepObject {
            return self.add_deep(&name, value);
        }
        let parts = Parts::of(value, style);
        let texts = parts.spelled(explode, escaped);
        let separator = match style {
            Style::SpaceDelimited => "%20",
            Style::PipeDelimited => "%7C",
            _ => ",",
        };
        match parts {
            _ if texts.is_empty() => Ok(()),
            Parts::Fields(_) if explode => self.push(&texts.join("&")),
            _ if explode => texts.iter().try_for_each(|text| self.push(&format!("{name}={text}"))),
            _ => self.push(&format!("{name}={}", texts.join(separator))),
        }
    }

    /// `name[key][0]=value`. OpenAPI defines one level, and the services with this style take more.
    fn add_deep(&mut self, name: &str, value: &str) -> Result<(), TooLong> {
        if name.len() > MAX_DEEP_NAME_BYTES {
            return Err(TooLong);
        }
        let mut inner =
            |key: &str, value: &str| self.add_deep(&format!("{name}%5B{}%5D", escaped(key)), value);
        if let Some(fields) = json::fields(value) {
            return fields.iter().try_for_each(|(key, value)| inner(key, value.get()));
        }
        if let Some(items) = json::items(value) {
            let mut numbered = items.iter().enumerate();
            return numbered.try_for_each(|(index, item)| inner(&index.to_string(), item.get()));
        }
        text(value).map_or(Ok(()), |text| self.push(&format!("{name}={}", escaped(&text))))
    }

    fn push(&mut self, pairs: &str) -> Result<(), TooLong> {
        if !self.text.is_empty() {
            self.text.push('&');
        }
        self.text += pairs;
        if self.text.len() > self.max_bytes { Err(TooLong) } else { Ok(()) }
    }
}
