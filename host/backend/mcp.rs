//! MCP's tools and results, as servers and some Extism plugins give them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Failure;
use crate::json::Json;
use crate::tool::manifest::DeclaredTool;
use crate::tool::schema::Schema;
use crate::tool::{Content, Effect, Output};

pub(crate) const MAX_LISTING_BYTES: u64 = 4 << 20;
/// An empty piece takes the host far more than the three bytes that it takes the tool.
const MAX_PIECES: usize = 10_000;

/// `None` if it has no name.
pub(crate) fn tool(listed: &Value) -> Option<DeclaredTool> {
    let description = listed["description"].as_str().unwrap_or_default();
    let input = listed["inputSchema"].clone();
    let (output, hints) = (&listed["outputSchema"], &listed["annotations"]);
    Some(DeclaredTool {
        output: output.is_object().then(|| Schema::of_object(output.clone())),
        effect: match (hints["destructiveHint"] == true, hints["readOnlyHint"] == true) {
            (true, _) => Effect::Destructive,
            (false, true) => Effect::ReadOnly,
            (false, false) => Effect::Writes,
        },
        ..DeclaredTool::foreign(listed["name"].as_str()?, description, input)
    })
}

/// How long a result may be while it is JSON. The toolbox holds what is read from it to `limit`.
pub(crate) fn max_result_bytes(limit: u64) -> u64 {
    limit.saturating_mul(3).saturating_add(64 * 1024)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallResult<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
    result_type: Option<String>,
}

/// A piece of content, or the resource in one. Plugins mix these fields more freely than MCP does.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Piece {
    text: Option<String>,
    #[serde(alias = "blob")]
    data: Option<String>,
    mime_type: Option<String>,
    resource: Option<Box<Piece>>,
}

#[derive(Debug, thiserror::Error)]
enum ResultError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("its `data` is not base64: {0}")]
    Base64(#[from] base64::DecodeError),
    #[error("the tool asks for sampling, roots or elicitation, which this host refuses")]
    AsksForInput,
    #[error("it has no `content`")]
    NoContent,
    #[error("its `content` has more than {MAX_PIECES} pieces")]
    TooManyPieces,
}

pub(crate) fn output(result: &[u8]) -> Result<Output, Failure> {
    match read(result) {
        Ok((output, false)) => Ok(output),
        Ok((output, true)) => Err(Failure::tool_error(output.text())),
        Err(fault @ ResultError::AsksForInput) => Err(Failure::tool_error(fault.to_string())),
        Err(fault) => Err(Failure::invalid_output(&format!("is not a usable MCP result: {fault}"))),
    }
}

/// The output, and whether it tells of an error.
fn read(result: &[u8]) -> Result<(Output, bool), ResultError> {
    let CallResult { content, structured_content, is_error, result_type } =
        serde_json::from_slice(result)?;
    if result_type.as_deref() == Some("input_required") {
        return Err(ResultError::AsksForInput);
    }
    if content.is_none() && structured_content.is_none() && is_error.is_none() {
        return Err(ResultError::NoContent);
    }
    let (content, mut pieces) = (content.unwrap_or_default(), Vec::new());
    if content.len() > MAX_PIECES {
        return Err(ResultError::TooManyPieces);
    }
    for raw in content {
        // Such as a link to a resource, which has only fields.
        let as_it_is = || Content::Text(raw.get().into());
        pieces.push(serde_json::from_str::<Piece>(raw.get())?.content()?.unwrap_or_else(as_it_is));
    }
    if let Some(structured) = structured_content {
        // MCP asks a tool to repeat this as text, and a model need not read it twice.
        let same = Json::parse(structured.get())?;
        let is_repeat = |text: &str| Json::parse(text).is_ok_and(|json| json == same);
        pieces.retain(|piece| !matches!(piece, Content::Text(text) if is_repeat(text)));
        pieces.push(Content::Json(structured.get().into()));
    }
    Ok((pieces.into(), is_error == Some(true)))
}

impl Piece {
    fn content(self) -> Result<Option<Content>, ResultError> {
        match (self.data.filter(|data| !data.is_empty()), self.text, self.resource) {
            (Some(data), ..) => Ok(Some(Content::Blob {
                media_type: self.mime_type.unwrap_or(Content::UNKNOWN_TYPE.into()),
                bytes: BASE64_STANDARD.decode(data)?,
            })),
            (_, Some(text), _) => Ok(Some(Content::Text(text))),
            (_, _, Some(resource)) => resource.content(),
            _ => Ok(None),
        }
    }
}
