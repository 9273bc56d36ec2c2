//! Rewrites JSON on one line as it is parsed, without building a tree.

use std::fmt::{self, Write};

use indexmap::IndexMap;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::numbers::{self, Magnitude};
use super::quoted;
use super::tokens::{self, Kind};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    AsWritten,
    /// Keys are sorted, and each number has one spelling.
    #[cfg_attr(not(any(feature = "agent", feature = "mcp")), allow(dead_code))]
    Canonical,
}

pub(super) fn rewrite(json: &str, style: Style) -> serde_json::Result<String> {
    // The parser refuses a number that no float holds. The spaces keep its errors' columns.
    let in_range = tokens::replace(json, |token| {
        numbers::rounded(token).filter(|float| float.is_infinite())?;
        Some("0".to_owned() + &" ".repeat(token.text.len() - 1))
    });
    let literals = tokens::scan(json).filter(|token| token.kind == Kind::Number);
    let mut out = String::with_capacity(json.len());
    let mut parser = serde_json::Deserializer::from_str(&in_range);
    Writer { out: &mut out, literals: &mut literals.map(|token| token.text), style }
        .deserialize(&mut parser)?;
    parser.end()?;
    Ok(out)
}

struct Writer<'a, 'text> {
    out: &'a mut String,
    /// The numbers as they were written, in the order in which the parser meets them.
    literals: &'a mut dyn Iterator<Item = &'text str>,
    style: Style,
}

impl Writer<'_, '_> {
    fn push<E>(self, text: &str) -> Result<(), E> {
        self.out.push_str(text);
        Ok(())
    }

    fn number<E: Error>(self) -> Result<(), E> {
        let literal = self.literals.next().ok_or_else(|| E::custom("invalid number"))?;
        if self.style == Style::AsWritten {
            return self.push(literal);
        }
        let Magnitude { exponent: Some(exponent), digits } = Magnitude::of(literal) else {
            return self.push("0");
        };
        let sign = if literal.starts_with('-') { "-" } else { "" };
        write!(self.out, "{sign}0.{digits}e{}", exponent + 1).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Writer<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Writer<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push("null")
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.push(if value { "true" } else { "false" })
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<(), E> {
        self.number()
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<(), E> {
        self.number()
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        self.number()
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.push(&quoted(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { out, literals, style } = self;
        out.push('[');
        while items.next_element_seed(Writer { out, literals, style })?.is_some() {
            out.push(',');
        }
        close(out, ']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Self { out, literals, style } = self;
        let mut fields = IndexMap::new();
        while let Some(key) = entries.next_key::<String>()? {
            let mut value = String::new();
            entries.next_value_seed(Writer { out: &mut value, literals, style })?;
            fields.insert(key, value);
        }
        if style == Style::Canonical {
            fields.sort_unstable_keys();
        }
        out.push('{');
        for (key, value) in fields {
            out.extend([&*quoted(&key), ":", &value, ","]);
        }
        close(out, '}');
        Ok(())
    }
}

/// Ends an array or object whose members were each written with a comma.
pub(crate) fn close(out: &mut String, bracket: char) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}
