//! A call's result as MCP carries it.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::ErrorData;
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock};
use serde_json::json;

use crate::tool::{Content, ErrorCode, Output, Pager, ToolError};
use crate::toolbox::{CallReport, OfferedTool};

pub(super) fn of(
    report: CallReport,
    entry: Option<&OfferedTool>,
    pager: &Pager,
) -> Result<CallToolResponse, ErrorData> {
    match report.result {
        // A plugin may return this code too, and that is a result like any other.
        Err(error) if error.error_code == ErrorCode::UNKNOWN_TOOL && !report.started => {
            Err(ErrorData::invalid_params(error.message.clone(), serde_json::to_value(error).ok()))
        }
        result => complete(
            result,
            entry.is_some_and(|entry| entry.tool.structured_output().is_some()),
            pager,
        ),
    }
}

pub(super) fn complete(
    result: Result<Output, ToolError>,
    is_structured: bool,
    pager: &Pager,
) -> Result<CallToolResponse, ErrorData> {
    let output = match result {
        Ok(output) => output,
        Err(error) => {
            return Ok(CallToolResult::error(vec![ContentBlock::text(
                pager.shorten_error(error).to_json(),
            )])
            .into());
        }
    };
    // It must fit the declared schema, so only the text is shortened.
    let structured = if is_structured { output.json() } else { None };
    let (blobs, texts): (Vec<_>, Vec<_>) =
        output.content.into_iter().partition(|piece| matches!(piece, Content::Blob { .. }));
    let mut content = Vec::new();
    if !texts.is_empty() || blobs.is_empty() {
        content.push(ContentBlock::text(pager.shorten(Output::from(texts).text())));
    }
    for (position, blob) in blobs.into_iter().enumerate() {
        let Content::Blob { media_type, bytes } = blob else { continue };
        let data = BASE64_STANDARD.encode(bytes);
        let block = match media_type.split_once('/') {
            Some((kind @ ("image" | "audio"), _)) => {
                json!({"type": kind, "data": data, "mimeType": media_type})
            }
            _ => {
                json!({"type": "resource", "resource": {"uri": format!("toolcell:blob/{position}"), "mimeType": media_type, "blob": data}})
            }
        };
        content.push(serde_json::from_value(block).map_err(internal)?);
    }
    let mut result = CallToolResult::success(content);
    result.structured_content = structured;
    Ok(result.into())
}

pub(super) fn internal(error: impl std::fmt::Display) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
