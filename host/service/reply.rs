//! Reads a service's HTTP replies, within bounds.

use http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderMap, Response};
use http_body_util::BodyExt;

use super::error::ServiceError;
use crate::egress::{AfterWrite, Body};
use crate::tool::text::clip;

const MAX_REASON_BYTES: usize = 1000;
/// White space is dropped from a reason, so more is read than is shown.
const MAX_ERROR_BODY_BYTES: usize = 16 * 1024;

/// Such as `application/json`, in lower case and without parameters. It is empty if there is none.
pub(super) fn media_type(headers: &HeaderMap) -> String {
    essence(headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default())
}

pub(super) fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn is_json(essence: &str) -> bool {
    essence.ends_with("/json") || essence.ends_with("+json")
}

/// The whole body, unless it is over `limit` bytes.
pub(super) async fn read(
    mut body: Body,
    limit: u64,
    may_have_acted: bool,
) -> Result<Vec<u8>, ServiceError> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| ServiceError::of(error, may_have_acted))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() as u64 > limit {
            return Err(ServiceError::TooLarge);
        }
    }
    Ok(bytes)
}

/// The error for a reply that is no success, with the service's own reason on one line. Egress has
/// masked its secrets, so it can be cut.
pub(super) async fn refusal(reply: Response<Body>) -> ServiceError {
    let (head, mut body) = reply.into_parts();
    let mut said = Vec::new();
    for name in [RETRY_AFTER, LOCATION] {
        if let Some(value) = head.headers.get(&name) {
            said.extend([format!("[{name}: ").as_bytes(), value.as_bytes(), b"] "].concat());
        }
    }
    while said.len() < MAX_ERROR_BODY_BYTES
        && let Some(Ok(frame)) = body.frame().await
    {
        said.extend_from_slice(&frame.into_data().unwrap_or_default());
    }
    let line = Vec::from_iter(String::from_utf8_lossy(&said).split_whitespace()).join(" ");
    let reason =
        if line.is_empty() { line } else { format!(": {}", clip(&line, MAX_REASON_BYTES)) };
    if head.extensions.get::<AfterWrite>().is_some() {
        return ServiceError::AfterWrite { status: head.status, reason };
    }
    ServiceError::Status { status: head.status, reason }
}
