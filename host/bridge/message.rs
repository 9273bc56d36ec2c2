//! What a client sends, and what it gets.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Content, Format, Output, ToolError};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    /// No request is read until the plugins have loaded, and this one asks for no more.
    Wait {
        id: u64,
    },
    Tools {
        id: u64,
        format: FormatName,
    },
    Call(Call),
    Cancel {
        id: u64,
    },
    /// The `answer` is as `--approver` gives it.
    Answer {
        question: u64,
        answer: Box<RawValue>,
    },
}

/// As `toolcell list --format` has them.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum FormatName {
    Openai,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Mcp,
}

impl From<FormatName> for Format {
    fn from(name: FormatName) -> Self {
        match name {
            FormatName::Openai => Self::OpenAiChat,
            FormatName::OpenaiResponses => Self::OpenAiResponses,
            FormatName::Anthropic => Self::Anthropic,
            FormatName::Gemini => Self::Gemini,
            FormatName::Mcp => Self::Mcp,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Call {
    pub id: u64,
    /// This and the arguments are JSON strings that a model may have written.
    tool: Box<RawValue>,
    arguments: Box<RawValue>,
    /// The result is one text: the output's first page, or the error object.
    pub for_model: bool,
}

impl Call {
    pub fn tool(&self) -> String {
        text_of(&self.tool)
    }

    pub fn arguments(&self) -> String {
        text_of(&self.arguments)
    }
}

/// One with half of a surrogate pair stays in its quotes, so that only its call is refused.
fn text_of(string: &RawValue) -> String {
    serde_json::from_str(string.get()).unwrap_or_else(|_| string.get().into())
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Reply {
    Value {
        id: u64,
        result: Value,
    },
    Output {
        id: u64,
        result: WholeOutput,
    },
    Error {
        id: u64,
        error: ToolError,
    },
    /// The call `id` waits for the answer with this `number`.
    Question {
        id: u64,
        number: u64,
        question: Box<RawValue>,
    },
}

#[derive(Serialize)]
pub(super) struct WholeOutput {
    text: String,
    /// Still as text, so that a plugin's JSON cannot stop the client's reader.
    json: Option<String>,
    blobs: Vec<Content>,
}

impl Reply {
    pub fn result(id: u64, result: impl Into<Value>) -> Self {
        Self::Value { id, result: result.into() }
    }

    pub fn of_call(id: u64, result: Result<Output, ToolError>, for_model: bool) -> Self {
        match result {
            Ok(output) if for_model => Self::result(id, output.text()),
            Err(error) if for_model => Self::result(id, error.to_json()),
            Ok(output) => Self::Output { id, result: output.into() },
            Err(error) => Self::Error { id, error },
        }
    }
}

impl From<Output> for WholeOutput {
    fn from(output: Output) -> Self {
        let mut whole = Self { text: output.text(), json: None, blobs: Vec::new() };
        for piece in output.content {
            match piece {
                Content::Json(json) if whole.json.is_none() => whole.json = Some(json),
                Content::Blob { .. } => whole.blobs.push(piece),
                Content::Json(_) | Content::Text(_) => {}
            }
        }
        whole
    }
}
