//! From a function's return value to a tool's output.

use std::marker::PhantomData;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::finite::to_json;
use crate::{Error, Result, exact};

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

    /// The first JSON piece, or else the text, read as JSON. The error is `bad_response`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let json = self.0.iter().find_map(|piece| match piece {
            Content::Json(json) => Some(json.clone()),
            _ => None,
        });
        exact::from_str(&json.unwrap_or_else(|| self.text()), exact::Source::Reply).map_err(
            |error| {
                Error::new("bad_response", format!("the tool's result is not as expected: {error}"))
            },
        )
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
