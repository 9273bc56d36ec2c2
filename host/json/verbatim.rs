//! Carries long numbers through code that works on a [`Value`], such as a provider's format. Each is
//! a string on the way, marked with a prefix that no other process knows.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde_json::Value;

use super::{numbers, tokens};

static MARK: LazyLock<String> = LazyLock::new(|| format!("{:032x}", rand::random::<u128>()));

/// Like `serde_json::from_str`, but what would be rounded is marked.
pub(crate) fn parse(json: &str) -> serde_json::Result<Value> {
    let marked = tokens::replace(json, |token| {
        // A number is no key, and must not become one.
        numbers::rounded(token).filter(|_| !token.is_key(json))?;
        Some(format!("\"{}{}\"", *MARK, token.text))
    });
    serde_json::from_str(&marked)
}

/// The value's text, with marked numbers as they were written.
pub(crate) fn to_string(value: &Value) -> String {
    let json = value.to_string();
    let unmarked =
        tokens::replace(&json, |token| Some(literal(token.text.trim_matches('"'))?.to_owned()));
    match unmarked {
        Cow::Borrowed(_) => json,
        Cow::Owned(unmarked) => unmarked,
    }
}

/// Turns marked numbers into the nearest floats, for a value that others will see.
pub(crate) fn round(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some(literal) = literal(text) {
                *value = literal.parse().unwrap_or_default();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(round),
        Value::Object(fields) => fields.values_mut().for_each(round),
        _ => {}
    }
}

fn literal(text: &str) -> Option<&str> {
    text.strip_prefix(&*MARK).filter(|rest| rest.parse::<f64>().is_ok())
}
