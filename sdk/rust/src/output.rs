//! From a function's return value to a tool's output.

use std::marker::PhantomData;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;

use crate::Result;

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

/// Names the `T` of a `Result<T, E>`, whatever alias it is written with.
pub trait Fallible {
    /// The type of a success.
    type Value;
}

impl<T, E> Fallible for Result<T, E> {
    type Value = T;
}

/// Chooses how a return type is sent. A method call on `&Returns<T>` finds [`AsContent`] before
/// [`AsJson`], which needs one more reference, so a `String` is text though it can be serialised.
pub struct Returns<T>(PhantomData<T>);

impl<T> Returns<T> {
    /// The only value.
    pub const TYPE: Self = Self(PhantomData);
}

/// For types that are output as they are.
pub trait AsContent<T: Into<Output>> {
    /// They have no schema.
    fn schema(&self) -> Option<String> {
        None
    }

    /// The output.
    fn content(&self, value: T) -> Result<Output> {
        Ok(value.into())
    }
}

impl<T: Into<Output>> AsContent<T> for Returns<T> {}

/// For types that are output as JSON.
pub trait AsJson<T: Serialize + JsonSchema> {
    /// The schema of what is serialised.
    fn schema(&self) -> Option<String> {
        Some(
            crate::registry::schema::<T>(SchemaSettings::default().for_serialize())
                .to_value()
                .to_string(),
        )
    }

    /// The output.
    fn content(&self, value: T) -> Result<Output> {
        Ok(Output(vec![Content::Json(serde_json::to_string(&value)?)]))
    }
}

impl<T: Serialize + JsonSchema> AsJson<T> for &Returns<T> {}
