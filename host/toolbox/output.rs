//! The checks on what a tool returns, whichever backend ran it.

use std::borrow::Cow;

use serde_json::Value;

use crate::backend::Failure;
use crate::policy::Redactor;
use crate::tool::schema::{Mismatch, Schema};
use crate::tool::text::clip;
use crate::tool::{Content, ErrorCode, Output};

/// Refuses output that is over `limit` bytes, or whose JSON does not parse or fit the schema.
pub(super) fn check(output: &Output, schema: Option<&Schema>, limit: u64) -> Result<(), Failure> {
    if output.content.iter().map(Content::size).sum::<usize>() as u64 > limit {
        return Err(Failure::output_too_large(limit));
    }
    let json = output.content.iter().filter_map(|piece| match piece {
        Content::Json(text) => Some(text),
        _ => None,
    });
    if schema.is_some() && json.clone().count() != 1 {
        return Err(invalid("must have exactly one JSON value, since it has an output schema"));
    }
    for text in json {
        let value = serde_json::from_str(text)
            .map_err(|error| invalid(&format!("is not valid JSON: {error}")))?;
        let Some(schema) = schema else { continue };
        schema.validate(&value).map_err(|mismatch| match mismatch {
            Mismatch::Faults(faults) => invalid(&format!("fails its schema: {faults}")),
            Mismatch::TooCostly => invalid("is too costly to check against its schema"),
        })?;
    }
    Ok(())
}

fn invalid(fault: &str) -> Failure {
    Failure::Returned {
        code: ErrorCode::INVALID_OUTPUT.to_string(),
        message: format!("the tool's output {fault}"),
        retryable: false,
    }
}

/// The output with every secret masked.
pub(super) fn redact(output: Output, redactor: &Redactor) -> Output {
    let redact_piece = |piece| match piece {
        Content::Text(text) => match redactor.text(&text) {
            Cow::Borrowed(_) => Content::Text(text),
            Cow::Owned(masked) => Content::Text(masked),
        },
        Content::Json(text) => match redactor.text(&text) {
            Cow::Borrowed(_) => Content::Json(text),
            Cow::Owned(masked) if serde_json::from_str::<Value>(&masked).is_ok() => {
                Content::Json(masked)
            }
            // The secret was a number, or ran across the JSON's syntax.
            Cow::Owned(masked) => Content::Text(masked),
        },
        Content::Blob { media_type, bytes } => Content::Blob {
            media_type: clip(&redactor.text(&media_type), 255).into_owned(),
            bytes: redactor.bytes(&bytes).into_owned(),
        },
    };
    output.content.into_iter().map(redact_piece).collect::<Vec<_>>().into()
}
