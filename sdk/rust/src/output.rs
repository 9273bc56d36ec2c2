//! From a function's return value to a tool's output.

use std::marker::PhantomData;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;

use crate::{Error, Result};

/// Bytes with a media type, such as an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    /// Such as `image/png`.
    pub media_type: String,
    /// The data.
    pub bytes: Vec<u8>,
}

/// One piece of an [`Output`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Plain text.
    Text(String),
    /// The text of a JSON value.
    Json(String),
    /// Bytes.
    Blob(Blob),
}

/// Several pieces of output, such as a chart and its caption.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output(pub Vec<Content>);

impl Output {
    /// The text and JSON pieces, one to a line.
    pub fn text(&self) -> String {
        let texts = self.0.iter().filter_map(|piece| match piece {
            Content::Text(text) | Content::Json(text) => Some(text.as_str()),
            Content::Blob(_) => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self(vec![Content::Text(text)])
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Blob> for Output {
    fn from(blob: Blob) -> Self {
        Self(vec![Content::Blob(blob)])
    }
}

/// Some providers refuse an empty result.
impl From<()> for Output {
    fn from((): ()) -> Self {
        "done".into()
    }
}

/// Chooses by type how a return value is sent, since a macro sees only how the type is spelled.
///
/// A method call on `&Returns<T>` finds [`AsResult`] before [`AsPlain`], and [`AsContent`] before
/// [`AsJson`], as the latter need one more reference. So a `String` is text though it can be
/// serialised. The methods have a prefix because the author's traits are in scope too.
pub struct Returns<T>(PhantomData<T>);

impl<T> Returns<T> {
    /// The only value.
    pub const TYPE: Self = Self(PhantomData);
}

/// For a `Result`, under any alias.
pub trait AsResult<T, E> {
    /// The type of a success.
    fn toolcell_success(&self) -> Returns<T> {
        Returns::TYPE
    }

    /// The success, or the tool's failure.
    fn toolcell_result(&self, returned: Result<T, E>) -> Result<T>
    where
        Error: From<E>,
    {
        Ok(returned?)
    }
}

impl<T, E> AsResult<T, E> for Returns<Result<T, E>> {}

/// For any type that is not a `Result`.
pub trait AsPlain<T> {
    /// The type itself.
    fn toolcell_success(&self) -> Returns<T> {
        Returns::TYPE
    }

    /// Always a success.
    fn toolcell_result(&self, returned: T) -> Result<T> {
        Ok(returned)
    }
}

impl<T> AsPlain<T> for &Returns<T> {}

/// For types that are output as they are.
pub trait AsContent<T: Into<Output>> {
    /// They have no schema.
    fn toolcell_schema(&self) -> Option<String> {
        None
    }

    /// The output.
    fn toolcell_content(&self, value: T) -> Result<Output> {
        Ok(value.into())
    }
}

impl<T: Into<Output>> AsContent<T> for Returns<T> {}

/// For types that are output as JSON.
pub trait AsJson<T: Serialize + JsonSchema> {
    /// The schema of what is serialised.
    fn toolcell_schema(&self) -> Option<String> {
        let settings = SchemaSettings::default()
            .for_serialize()
            .with_transform(RecursiveTransform(remove_unmet_format));
        Some(crate::registry::schema::<T>(settings).to_value().to_string())
    }

    /// The output.
    fn toolcell_content(&self, value: T) -> Result<Output> {
        let text = to_json(&value).map_err(|error| {
            Error::new("invalid_output", format!("the result cannot be sent: {error}"))
        })?;
        Ok(Output(vec![Content::Json(text)]))
    }
}

impl<T: Serialize + JsonSchema> AsJson<T> for &Returns<T> {}

/// Clients check formats, and these are stricter than the types that claim them: a `duration` has
/// no sign or fraction, and a `uri` has no `|` or `{`, which a `Url` may hold.
fn remove_unmet_format(schema: &mut Schema) {
    if schema.get("format").is_some_and(|format| format == "duration" || format == "uri") {
        schema.remove("format");
    }
}

/// As `serde_json::to_string`, but NaN and infinity are errors, where that writes `null`.
pub(crate) fn to_json(value: &impl Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string(value)?;
    if text.contains("null") {
        value.serialize(finite::Check)?;
    }
    Ok(text)
}

mod finite {
    use serde::ser::{self, Error as _, Serialize};
    use serde_json::{Error, Result};

    /// A serialiser that writes nothing, and fails on a float that is not finite.
    pub struct Check;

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
}
