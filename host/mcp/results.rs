//! A tool, and a call's result, as MCP carries them.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use super::outbox::UserOutbox;
use crate::tool::{Content, Format, Output, Pager, Tool, ToolError};

/// Its schemas are moved across, since `from_value` would build each of them again.
pub(super) fn declaration(tool: &Tool) -> serde_json::Result<rmcp::model::Tool> {
    let mut declared = tool.declaration(Format::Mcp);
    let mut take = |key| declared.get_mut(key).and_then(Value::as_object_mut).map(std::mem::take);
    let (input, output) = (take("inputSchema"), take("outputSchema"));
    let mut declared: rmcp::model::Tool = serde_json::from_value(declared)?;
    declared.input_schema = input.unwrap_or_default().into();
    declared.output_schema = output.map(Into::into);
    Ok(declared)
}

/// `is_structured` says that the client was given a schema for `structuredContent`.
pub(super) fn to_mcp(
    result: Result<Output, ToolError>,
    is_structured: bool,
    pager: &Pager,
    outbox: &UserOutbox,
) -> Result<CallToolResult, ErrorData> {
    // It must fit the declared schema, so only the text is cut.
    let structured = match &result {
        Ok(output) if is_structured => output.content.iter().find_map(|piece| match piece {
            Content::Json(json) => Some(outbox.object(json)),
            _ => None,
        }),
        _ => None,
    };
    let output = match pager.shorten_result(result) {
        Ok(output) => output,
        Err(error) => return Ok(CallToolResult::error(vec![ContentBlock::text(error.to_json())])),
    };
    let (blobs, texts): (Vec<_>, Vec<_>) =
        output.content.into_iter().partition(|piece| matches!(piece, Content::Blob { .. }));
    let mut content = Vec::new();
    if !texts.is_empty() || blobs.is_empty() {
        content.push(ContentBlock::text(outbox.text(Output::from(texts).text())));
    }
    for (position, blob) in blobs.iter().enumerate() {
        if let Content::Blob { media_type, bytes } = blob {
            let data = outbox.text(BASE64_STANDARD.encode(bytes));
            content.push(blob_block(position, media_type, &data).map_err(internal)?);
        }
    }
    let mut result = CallToolResult::success(content);
    result.structured_content = structured;
    Ok(result)
}

fn blob_block(position: usize, media_type: &str, data: &str) -> serde_json::Result<ContentBlock> {
    serde_json::from_value(match media_type.split_once('/') {
        Some((kind @ ("image" | "audio"), _)) => {
            json!({"type": kind, "data": data, "mimeType": media_type})
        }
        _ => {
            let uri = format!("toolcell:blob/{position}");
            json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "blob": data}})
        }
    })
}

pub(super) fn internal(error: impl std::fmt::Display) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
