//! Writes JSON, and refuses a float that it cannot hold.

use serde::ser::{self, Error as _, Serialize};
use serde_json::{Error, Result};

/// As `serde_json::to_string`, but NaN and infinity are errors, where that writes `null`.
pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string(value)?;
    if text.contains("null") {
        value.serialize(Check)?;
    }
    Ok(text)
}

/// A serialiser that writes nothing, and fails on a float that is not finite.
struct Check;

macro_rules! accept {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<()> {
            Ok(())
        }
    )*};
}

macro_rules! enter {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Self> {
            Ok(self)
        }
    )*};
}

macro_rules! check_inner {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Result<()> {
            value.serialize(Check)
        }
    )*};
}

impl ser::Serializer for Check {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Result<()> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<()> {
        if number.is_finite() {
            return Ok(());
        }
        Err(Error::custom(format!("JSON has no form for {number}")))
    }

    accept! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_bool(bool) serialize_char(char)
        serialize_str(&str) serialize_bytes(&[u8]) serialize_none() serialize_unit()
        serialize_unit_struct(&str) serialize_unit_variant(&str, u32, &str)
    }

    enter! {
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(&str, usize) serialize_tuple_variant(&str, u32, &str, usize)
        serialize_struct(&str, usize) serialize_struct_variant(&str, u32, &str, usize)
    }

    check_inner! {
        serialize_some() serialize_newtype_struct(&str) serialize_newtype_variant(&str, u32, &str)
    }
}

macro_rules! check_members {
    ($($kind:ident: $($method:ident($($key:ty)?))+;)*) => {$(
        impl ser::$kind for Check {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Result<()> {
                value.serialize(Check)
            })+

            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

check_members! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(&str);
    SerializeStructVariant: serialize_field(&str);
}
