//! The checks on what a tool returns, whichever backend ran it.

use std::borrow::Cow;
use std::sync::Arc;

use crate::backend::Failure;
use crate::json::Json;
use crate::offload;
use crate::policy::{Masked, Redactor};
use crate::tool::schema::{Mismatch, Schema};
use crate::tool::text::clip;
use crate::tool::{Content, Output};

const UNFIT_ONCE_MASKED: &str = "holds a secret, and does not fit its schema once that is masked";

/// Output whose JSON parses, with its secrets masked.
#[derive(Default)]
struct Read {
    pieces: Vec<Content>,
    /// Its last JSON piece, as the tool wrote it.
    written: Json,
    /// The same once masked, if that changed it.
    masked: Option<Json>,
}

/// Masks every secret. Refuses output that is over `limit` bytes, or whose JSON does not parse or
/// does not fit the schema, before or after masking.
pub(super) async fn check(
    output: Output,
    schema: Option<&Schema>,
    limit: u64,
    redactor: Arc<Redactor>,
) -> Result<Output, Failure> {
    let bytes = output.content.iter().map(Content::size).sum::<usize>();
    if bytes as u64 > limit {
        return Err(Failure::output_too_large(limit));
    }
    let is_json = |piece: &Content| matches!(piece, Content::Json(_));
    if schema.is_some() && output.content.iter().filter(|piece| is_json(piece)).count() != 1 {
        return Err(Failure::invalid_output(
            "must have exactly one JSON value, since it has an output schema",
        ));
    }
    let read = offload::by_size(bytes, move || read(output, &redactor)).await;
    let Read { pieces, written, masked } =
        read.map_err(|error| Failure::invalid_output(&format!("is not valid JSON: {error}")))?;
    let Some(schema) = schema else { return Ok(pieces.into()) };
    schema.validate(&written).await.map_err(|mismatch| match mismatch {
        Mismatch::Faults(faults) => Failure::invalid_output(&format!("fails its schema: {faults}")),
        Mismatch::TooCostly => Failure::invalid_output("is too costly to check against its schema"),
    })?;
    if !pieces.iter().any(is_json) {
        return Err(Failure::invalid_output(UNFIT_ONCE_MASKED));
    }
    if let Some(masked) = masked {
        schema.validate(&masked).await.map_err(|_| Failure::invalid_output(UNFIT_ONCE_MASKED))?;
    }
    Ok(pieces.into())
}

fn read(output: Output, redactor: &Redactor) -> serde_json::Result<Read> {
    let mut read = Read::default();
    for piece in output.content {
        let piece = match piece {
            Content::Text(text) => match redactor.text(&text) {
                Cow::Borrowed(_) => Content::Text(text),
                Cow::Owned(masked) => Content::Text(masked),
            },
            Content::Json(text) => {
                read.written = Json::parse(&text)?;
                match redactor.json(&text) {
                    Masked::Json(Cow::Borrowed(_)) => Content::Json(text),
                    Masked::Json(Cow::Owned(masked)) => {
                        read.masked = Some(Json::parse(&masked)?);
                        Content::Json(masked)
                    }
                    Masked::Text(masked) => Content::Text(masked),
                }
            }
            Content::Blob { media_type, bytes } => Content::Blob {
                media_type: clip(&redactor.text(&media_type), 255).into_owned(),
                bytes: redactor.bytes(&bytes).into_owned(),
            },
        };
        read.pieces.push(piece);
    }
    Ok(read)
}
