//! JSON that is kept as text. A [`Value`] rounds long numbers, and can take 150 times the memory.

mod compact;
pub(crate) mod numbers;
pub(crate) mod tokens;
#[cfg(feature = "agent")]
pub(crate) mod verbatim;

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use self::compact::Style;
pub(crate) use self::compact::close;

/// Valid JSON on one line, with no key twice, and each number as it was written. Clones share it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Json(Arc<str>);

impl Json {
    /// Of a repeated key the last value counts, as it does in most parsers.
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        compact::rewrite(text, Style::AsWritten).map(|text| Self(text.into()))
    }

    /// For text that was made from a `Json` by changing whole tokens, or was taken out of one.
    pub fn from_valid(text: &str) -> Self {
        Self(text.into())
    }

    pub fn string(text: &str) -> Self {
        Self(quoted(text).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The nearest [`Value`].
    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    /// The nearest [`Value`], made off the async threads if it is large.
    pub async fn to_value_in_turn(&self) -> Value {
        let json = self.clone();
        crate::offload::by_size(self.len(), move || json.to_value()).await
    }

    /// A text that is the same for equal values, whatever their keys' order and numbers' spelling.
    #[cfg(any(feature = "agent", feature = "mcp"))]
    pub fn canonical(&self) -> String {
        compact::rewrite(&self.0, Style::Canonical).unwrap_or_else(|_| self.to_string())
    }
}

impl Default for Json {
    fn default() -> Self {
        Self("null".into())
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self(value.to_string().into())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

/// `text` as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any text is a JSON string")
}

/// The text of a JSON string, or `None` for any other JSON.
pub(crate) fn unquoted(json: &str) -> Option<String> {
    json.starts_with('"').then(|| serde_json::from_str(json).ok()).flatten()
}

/// An object's fields, each value still as text, or `None` for any other JSON.
pub(crate) fn fields(json: &str) -> Option<IndexMap<String, &RawValue>> {
    json.starts_with('{').then(|| serde_json::from_str(json).ok()).flatten()
}

/// An array's items, each still as text, or `None` for any other JSON.
pub(crate) fn items(json: &str) -> Option<Vec<&RawValue>> {
    json.starts_with('[').then(|| serde_json::from_str(json).ok()).flatten()
}

/// JSON from one line with an indented line for each member, as `{:#}` writes a [`Value`].
#[cfg(feature = "mcp")]
pub(crate) fn pretty(json: &str) -> String {
    let (mut out, mut depth, mut copied) = (String::new(), 0_usize, 0);
    let strings = tokens::scan(json).filter(|token| token.kind == tokens::Kind::String);
    let end = std::iter::once(json.len()..json.len());
    for string in strings.map(|token| token.start..token.end()).chain(end) {
        let mut syntax = json[copied..string.start].chars().peekable();
        while let Some(c) = syntax.next() {
            match c {
                '[' | '{' if let Some(close) = syntax.next_if(|next| matches!(next, ']' | '}')) => {
                    out.extend([c, close])
                }
                '[' | '{' => {
                    depth += 1;
                    out += &format!("{c}\n{}", "  ".repeat(depth));
                }
                ']' | '}' => {
                    depth = depth.saturating_sub(1);
                    out += &format!("\n{}{c}", "  ".repeat(depth));
                }
                ',' => out += &format!(",\n{}", "  ".repeat(depth)),
                ':' => out += ": ",
                _ => out.push(c),
            }
        }
        copied = string.end;
        out += &json[string];
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_spelling_and_a_repeated_key_its_last_value() {
        let text =
            r#" {"a": 1, "b\u0041": ["1 \" 2", -0, 1.50, 1E400], "a": 89014103211118510720} "#;
        let expected = r#"{"a":89014103211118510720,"bA":["1 \" 2",-0,1.50,1E400]}"#;
        assert_eq!(Json::parse(text).unwrap().as_str(), expected);
        for invalid in ["", "{", "[1,]", "01", "1.", "1e", "-", "1e400e", r#""\ud83d""#, "1 2"] {
            assert!(Json::parse(invalid).is_err(), "{invalid}");
        }
    }

    #[test]
    #[cfg(feature = "mcp")]
    fn pretty_text_is_laid_out_as_a_value_is() {
        let value = serde_json::json!({"a": [1, {"b:,": "[\"{"}, [], {}], "c": {"d": null}});
        assert_eq!(pretty(&value.to_string()), format!("{value:#}"));
    }

    #[test]
    #[cfg(feature = "agent")]
    fn equal_values_have_one_canonical_text() {
        let canonical = |text| Json::parse(text).unwrap().canonical();
        assert_eq!(canonical(r#"{"b":[10,0],"a":0.5}"#), canonical(r#"{"a":5e-1,"b":[10.0,-0]}"#));
        assert_ne!(canonical("89014103211118510720"), canonical("89014103211118510721"));
    }
}
