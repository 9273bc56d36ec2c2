//! What a successful call returns.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One piece of a tool's output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Plain text.
    Text(String),
    /// Valid JSON as the tool wrote it, so that long numbers keep every digit.
    Json(String),
    /// Bytes, such as an image.
    Blob {
        /// Such as `image/png`.
        media_type: String,
        /// The data. It is serialised as base64.
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
    },
}

impl Content {
    pub(crate) const UNKNOWN_TYPE: &str = "application/octet-stream";

    /// Text if the bytes are UTF-8, and else a blob.
    pub(crate) fn of_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map(Self::Text).unwrap_or_else(|error| Self::Blob {
            media_type: Self::UNKNOWN_TYPE.into(),
            bytes: error.into_bytes(),
        })
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Json(text) => text.len(),
            Self::Blob { media_type, bytes } => media_type.len() + bytes.len(),
        }
    }

    fn as_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) | Self::Json(text) => text.into(),
            Self::Blob { media_type, bytes } => {
                format!("[{media_type}, {} bytes]", bytes.len()).into()
            }
        }
    }
}

/// The output of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct Output {
    /// The pieces, in the tool's order.
    pub content: Vec<Content>,
}

impl Output {
    /// All pieces as text, one to a line. A blob becomes a short note.
    pub fn text(&self) -> String {
        let pieces: Vec<_> = self.content.iter().map(Content::as_text).collect();
        pieces.join("\n")
    }

    /// The first JSON piece, parsed. A number that no 64-bit type holds is rounded; [`Self::text`] has
    /// every digit.
    pub fn json(&self) -> Option<Value> {
        self.content.iter().find_map(|piece| match piece {
            Content::Json(text) => serde_json::from_str(text).ok(),
            _ => None,
        })
    }
}

impl From<Vec<Content>> for Output {
    fn from(content: Vec<Content>) -> Self {
        Self { content }
    }
}

pub(crate) mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        // A secret in a log is masked with `*`, in base64 too.
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?.replace('*', "A"))
            .map_err(D::Error::custom)
    }
}
