//! Reads JSON as `serde_json` does, but gives each type its number from the digits as written.
//! `serde_json` rounds an integer past 64 bits, makes `1e39` an infinite `f32`, and refuses `5.0`
//! for an integer.

use std::fmt::{self, LowerExp};
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::value::RawValue;
use serde_json::{Error, Result};

/// As in `serde_json`.
const MAX_DEPTH: u8 = 128;
/// Of a `u128`.
const MAX_INTEGER_DIGITS: usize = 39;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Arguments,
    /// A service cannot be asked to correct a number, so a float takes the nearest value.
    Reply,
}

pub fn from_str<T: DeserializeOwned>(text: &str, source: Source) -> Result<T> {
    let root = Node { raw: serde_json::from_str(text)?, source, depth: 0, is_key: false };
    serde_path_to_error::deserialize(root).map_err(Error::custom)
}

/// A number's size, as significant digits times a power of ten. Zero has no digits.
#[derive(PartialEq)]
struct Decimal {
    digits: String,
    exponent: i64,
}

impl Decimal {
    fn new(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let padded = [whole, fraction].concat();
        let trimmed = padded.trim_end_matches('0');
        let digits = trimmed.trim_start_matches(['-', '0']).to_owned();
        if digits.is_empty() {
            return Self { digits, exponent: 0 };
        }
        let shift = (padded.len() - trimmed.len()) as i64 - fraction.len() as i64;
        Self { digits, exponent: i64::from(exponent.parse().unwrap_or(i32::MAX)) + shift }
    }
}

/// The integer that the text stands for, however it is written, if the type can hold it.
fn integer<T: FromStr>(text: &str) -> Option<T> {
    if let Ok(integer) = text.parse() {
        return Some(integer);
    }
    let Decimal { digits, exponent } = Decimal::new(text);
    let zeros = usize::try_from(exponent).ok().filter(|&zeros| zeros < MAX_INTEGER_DIGITS)?;
    let sign = if text.starts_with('-') && !digits.is_empty() { "-" } else { "" };
    format!("{sign}0{digits}{}", "0".repeat(zeros)).parse().ok()
}

/// The nearest float, unless that is infinity or has lost every digit.
fn nearest<T: FromStr + Into<f64> + Copy>(text: &str) -> Result<T> {
    let nearest: T = text.parse().map_err(|_| Error::custom("expected a number"))?;
    let wide: f64 = nearest.into();
    if wide.is_infinite() || (wide == 0.0 && !Decimal::new(text).digits.is_empty()) {
        return Err(Error::custom(format!("{text} is out of a float's range")));
    }
    Ok(nearest)
}

/// Fails if the number is written out, and the float changes a digit before its point.
fn check_digits<T: Into<f64> + LowerExp + Copy>(
    text: &str,
    float: T,
    mantissa_bits: u32,
) -> Result<T> {
    if float.into().abs() < (1_u64 << mantissa_bits) as f64 || text.contains(['e', 'E']) {
        return Ok(float);
    }
    if Decimal::new(text) == Decimal::new(&format!("{float:e}")) {
        return Ok(float);
    }
    Err(Error::custom(format!(
        "{text} would be rounded to {float:e}; write that if it is near enough, \
         or pass it as a string if one is allowed"
    )))
}

fn is_kept_by_serde_json(text: &str) -> bool {
    text.parse::<serde_json::Number>().is_ok_and(|number| number.to_string() == text)
}

/// One JSON value, still as text.
#[derive(Clone, Copy)]
struct Node<'de> {
    raw: &'de RawValue,
    source: Source,
    depth: u8,
    is_key: bool,
}

impl<'de> Node<'de> {
    fn child(self, raw: &'de RawValue) -> Self {
        Self { raw, depth: self.depth + 1, ..self }
    }

    /// A map's key may hold a number or a boolean, in quotes.
    fn unquoted(self) -> &'de RawValue {
        match self.is_key {
            true => serde_json::from_str(self.raw.get().trim_matches('"')).unwrap_or(self.raw),
            false => self.raw,
        }
    }

    fn number(self) -> Option<&'de str> {
        let text = self.unquoted().get();
        text.starts_with(|first: char| first == '-' || first.is_ascii_digit()).then_some(text)
    }

    fn members(self) -> Result<MapDeserializer<'de, impl Iterator<Item = (Self, Self)>, Error>> {
        let members = self.raw.deserialize_map(Members)?.into_iter();
        Ok(MapDeserializer::new(members.map(move |(key, value)| {
            (Self { is_key: true, ..self.child(key) }, self.child(value))
        })))
    }
}

/// Collects an object's keys and values, in order.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = map.next_entry()? {
            members.push(member);
        }
        Ok(members)
    }
}

impl<'de> IntoDeserializer<'de, Error> for Node<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $kind:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let Some(text) = self.number() else { return self.deserialize_any(visitor) };
            let Some(integer) = integer::<$kind>(text) else {
                let (least, most) = (<$kind>::MIN, <$kind>::MAX);
                return Err(Error::custom(format!(
                    "{text} does not fit; give a whole number from {least} to {most}"
                )));
            };
            visitor.$visit(integer.into())
        }
    )*};
}

macro_rules! floats {
    ($($method:ident $visit:ident $kind:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let Some(text) = self.number() else { return self.deserialize_any(visitor) };
            let float: $kind = nearest(text)?;
            // Such as 2^64, which a float holds though it prints fewer digits.
            let is_exact = || text == format!("{float:.0}");
            match check_digits(text, float, <$kind>::MANTISSA_DIGITS) {
                Err(error) if self.source == Source::Arguments && !is_exact() => Err(error),
                _ => visitor.$visit(float),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Node<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.depth > MAX_DEPTH {
            return Err(Error::custom(format!("it nests more than {MAX_DEPTH} levels")));
        }
        let text = self.raw.get();
        match text.as_bytes()[0] {
            b'{' => self.members()?.deserialize_any(visitor),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                let items = items.into_iter().map(|item| self.child(item));
                SeqDeserializer::new(items).deserialize_any(visitor)
            }
            b'-' | b'0'..=b'9' => match (text.parse(), text.parse()) {
                (Ok(unsigned), _) => visitor.visit_u64(unsigned),
                (_, Ok(signed)) => visitor.visit_i64(signed),
                // With `arbitrary_precision`, an author has it keep any number.
                _ if is_kept_by_serde_json(text) => self.raw.deserialize_any(visitor),
                _ if self.source == Source::Reply && text.contains('.') => {
                    visitor.visit_f64(nearest(text)?)
                }
                _ => visitor.visit_f64(check_digits(text, nearest(text)?, f64::MANTISSA_DIGITS)?),
            },
            _ => self.raw.deserialize_any(visitor),
        }
    }

    integers! {
        deserialize_i8 visit_i64 i8, deserialize_u8 visit_u64 u8,
        deserialize_i16 visit_i64 i16, deserialize_u16 visit_u64 u16,
        deserialize_i32 visit_i64 i32, deserialize_u32 visit_u64 u32,
        deserialize_i64 visit_i64 i64, deserialize_u64 visit_u64 u64,
        deserialize_i128 visit_i128 i128, deserialize_u128 visit_u128 u128,
    }

    floats! { deserialize_f32 visit_f32 f32, deserialize_f64 visit_f64 f64, }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.unquoted().deserialize_bool(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.raw.get() == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        // This is how a `RawValue` asks for its text.
        if name.starts_with("$serde_json::") {
            return self.raw.deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.raw.get().starts_with('{') && self.depth <= MAX_DEPTH {
            return visitor.visit_enum(MapAccessDeserializer::new(self.members()?));
        }
        self.raw.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier
    }
}
