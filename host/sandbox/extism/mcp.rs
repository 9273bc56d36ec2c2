//! MCP's tools and results, as the Extism plugins for mcp.run and hyper-mcp carry them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::backend::{Failure, PluginError};
use crate::json::{Json, quoted};
use crate::sandbox::linked::{Described, Returned};
use crate::sandbox::module::Entries;
use crate::tool::manifest::{DeclaredTool, Kind, Manifest};
use crate::tool::schema::Schema;
use crate::tool::text::clip;
use crate::tool::{Content, Effect, Output};

pub(super) const MAX_LISTING_BYTES: u64 = 4 << 20;
/// An empty piece takes the host far more than the three bytes that it takes the guest.
const MAX_PIECES: usize = 10_000;

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    /// mcp.run's, which is hyper-mcp's first.
    V1,
    V2,
}

impl Protocol {
    pub fn of(entries: &Entries) -> Option<Self> {
        if entries.has("list_tools") && entries.has("call_tool") {
            return Some(Self::V2);
        }
        (entries.has("describe") && entries.has("call")).then_some(Self::V1)
    }

    /// A function and its input.
    pub fn list_request(self) -> (&'static str, &'static str) {
        match self {
            Self::V1 => ("describe", ""),
            Self::V2 => ("list_tools", r#"{"context":{"id":"list","_meta":{}}}"#),
        }
    }

    /// The arguments go in as text, so that numbers keep every digit.
    pub fn call_request(self, tool: &str, arguments: &Json, id: &str) -> (&'static str, String) {
        let call = format!(r#"{{"name":{},"arguments":{}}}"#, quoted(tool), arguments.as_str());
        match self {
            Self::V1 => ("call", format!(r#"{{"method":"tools/call","params":{call}}}"#)),
            Self::V2 => {
                let context = format!(r#"{{"id":{},"_meta":{{}}}}"#, quoted(id));
                ("call_tool", format!(r#"{{"request":{call},"context":{context}}}"#))
            }
        }
    }
}

pub(super) fn manifest(listing: &[u8]) -> Described {
    let unreadable = |cause: &str| PluginError::Describe {
        cause: format!("its list of tools {}", clip(cause, 300)),
        printed: String::new(),
    };
    let listing: Value = serde_json::from_slice(listing)
        .map_err(|error| unreadable(&format!("is not JSON: {error}")))?;
    let listed = match listing["tools"].as_array() {
        Some(tools) => tools.as_slice(),
        // The first plugins for mcp.run describe one tool.
        None => std::slice::from_ref(&listing),
    };
    Manifest::check_tool_count(listed.len())?;
    let tools = listed.iter().map(tool).collect::<Option<_>>();
    let tools = tools.ok_or_else(|| unreadable("has one without a `name`"))?;
    Ok(Manifest { kind: Kind::Extism, tools, ..Manifest::default() })
}

fn tool(listed: &Value) -> Option<DeclaredTool> {
    let description = listed["description"].as_str().unwrap_or_default();
    let input = listed["inputSchema"].clone();
    let (output, hints) = (&listed["outputSchema"], &listed["annotations"]);
    Some(DeclaredTool {
        output: output.is_object().then(|| Schema::of_object(output.clone())),
        effect: match (hints["destructiveHint"] == true, hints["readOnlyHint"] == true) {
            (_, true) => Effect::ReadOnly,
            (true, false) => Effect::Destructive,
            (false, false) => Effect::Writes,
        },
        ..DeclaredTool::foreign(listed["name"].as_str()?, description, input)
    })
}

/// How long a result may be while it is JSON. The toolbox holds what is read from it to `limit`.
pub(super) fn max_result_bytes(limit: u64) -> u64 {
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
    #[error("it has no `content`")]
    NoContent,
    #[error("its `content` has more than {MAX_PIECES} pieces")]
    TooManyPieces,
}

pub(super) fn output(result: &[u8]) -> Returned {
    match read(result) {
        Ok((output, false)) => Ok(output),
        Ok((output, true)) => Err(Failure::tool_error(output.text())),
        Err(fault) => Err(Failure::invalid_output(&format!("is not a usable MCP result: {fault}"))),
    }
}

/// The output, and whether it tells of an error.
fn read(result: &[u8]) -> Result<(Output, bool), ResultError> {
    let CallResult { content, structured_content, is_error } = serde_json::from_slice(result)?;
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
