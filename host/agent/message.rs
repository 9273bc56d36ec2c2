//! A conversation's history, in a form that belongs to no provider.

use std::borrow::Cow;
use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tool::{Content, ErrorCode, Output, ToolError};

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// Anthropic's limit, the lowest, is 5 MB of base64.
const MAX_IMAGE_BYTES: usize = 3_750_000;
const MAX_IMAGES_PER_RESULT: usize = 8;

/// One step of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// What the user said.
    User(String),
    /// What the model replied.
    Assistant(Turn),
    /// One result for each call of the turn before, in the same order.
    Results(Vec<CallResult>),
}

/// One reply of a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Turn {
    /// The text for the user.
    pub text: String,
    /// The calls that it asks for.
    pub calls: Vec<Call>,
    /// Why it stopped.
    pub ending: Ending,
    /// What it cost.
    pub usage: Usage,
    /// Who can read `raw`, such as `anthropic`.
    pub origin: String,
    /// The reply as it was sent, with the reasoning and signatures that must go back.
    pub raw: Value,
}

impl Turn {
    /// A complete turn.
    pub fn new(text: impl Into<String>, calls: Vec<Call>) -> Self {
        Self { text: text.into(), calls, ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.calls.is_empty()
    }

    /// Results go by id, so each call needs its own. Mistral takes only nine letters and digits.
    pub(super) fn give_ids(&mut self) {
        let mut seen = HashSet::new();
        for call in &mut self.calls {
            if call.id.trim().is_empty()
                || call.id.len() > crate::toolbox::request::MAX_ID_BYTES
                || !seen.insert(call.id.clone())
            {
                call.id = Alphanumeric.sample_string(&mut rand::rng(), 9);
            }
        }
    }
}

/// A call that a model asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The loop replaces an id that is empty or repeated.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// JSON text as the model wrote it, valid or not.
    pub arguments: String,
}

impl Call {
    /// A call with these parts.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

/// Why a model stopped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// It was done.
    #[default]
    Complete,
    /// It reached its limit on tokens, so its text or its last call is cut off.
    TokenLimit,
    /// It, or the provider's filter, refused.
    Refused(String),
    /// Any other reason. Its text does not count as a finished answer.
    Other(String),
}

impl Ending {
    /// The reply was seen to its end, but the server did not say why it ended.
    pub(super) fn without_reason() -> Self {
        Self::Other("none was given".into())
    }
}

/// Tokens that a model took in and put out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    /// The part of the input that was read from the provider's prompt cache.
    pub cached_tokens: u64,
    /// The part of the input that was written to that cache, where the provider bills for it.
    pub cache_write_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
    /// The server reported none, so they were reckoned at four bytes to a token.
    pub estimated: bool,
}

impl Usage {
    /// As a server reported it.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// The part of the input that was not read from the cache.
    #[cfg(feature = "cli")]
    pub(crate) fn uncached_tokens(self) -> u64 {
        self.input_tokens.saturating_sub(self.cached_tokens)
    }

    /// Input and output together.
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.estimated = self.estimated || other.estimated;
    }
}

/// What the model is told about one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallResult {
    /// The call's id.
    pub id: String,
    /// The name that the model called.
    pub name: String,
    /// The output, shortened, or the `{error_code, message, retryable}` object.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// The text has a note for each, which stands in where a model takes no images.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The id under which the session keeps the whole of it, if the text is less than that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) kept_as: Option<String>,
}

impl CallResult {
    /// What a model is told of this result, uncut. Up to eight of its images go along.
    pub fn new(call: &Call, result: &Result<Output, ToolError>) -> Self {
        let (text, images) = match result {
            Ok(output) => {
                let images = output.content.iter().filter_map(Image::of);
                (output.text(), images.take(MAX_IMAGES_PER_RESULT).collect())
            }
            Err(error) => (error.to_json(), Vec::new()),
        };
        Self {
            id: call.id.clone(),
            name: call.name.clone(),
            text,
            is_error: result.is_err(),
            images,
            kept_as: None,
        }
    }

    /// The output, or the error's message.
    pub(super) fn body(&self) -> Cow<'_, str> {
        self.error().map_or(self.text.as_str().into(), |error| error.message.into())
    }

    /// An error stays an error object.
    pub(super) fn set_body(&mut self, body: String) {
        self.text = match self.error() {
            Some(error) => ToolError { message: body, ..error }.to_json(),
            None => body,
        };
    }

    /// The error, if the call failed. Any other text than the error object may be retried.
    pub(super) fn error(&self) -> Option<ToolError> {
        if !self.is_error {
            return None;
        }
        let other = |_| ToolError::retryable(ErrorCode::TOOL_ERROR, &self.text);
        Some(serde_json::from_str(&self.text).unwrap_or_else(other))
    }
}

/// An image from a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// PNG, JPEG, GIF or WebP.
    pub media_type: String,
    /// Its bytes, in base64.
    pub data: String,
}

impl Image {
    /// The piece as an image, if every provider takes its type and size.
    fn of(piece: &Content) -> Option<Self> {
        let Content::Blob { media_type, bytes } = piece else { return None };
        let is_taken = IMAGE_TYPES.contains(&media_type.as_str()) && bytes.len() <= MAX_IMAGE_BYTES;
        is_taken
            .then(|| Self { media_type: media_type.clone(), data: BASE64_STANDARD.encode(bytes) })
    }
}
