//! Reads a request's body within a bound on all bodies, and takes a call's arguments out of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::routes::Refusal;
use crate::json;
use crate::mcp::MAX_MESSAGE_BYTES;
use crate::mcp::message::{RawArguments, RawCall, TOO_MANY_VALUES, has_too_many_values};
use crate::offload::{self, SMALL_BYTES};
use crate::toolbox::Toolbox;

/// Large bodies wait while those that are being read or parsed add up to this.
const MAX_UPLOAD_BYTES: usize = 64 << 20;
/// While others wait, a body must have begun within this time and then come at this rate.
const HEAD_START: Duration = Duration::from_secs(1);
const MIN_BYTES_PER_SECOND: f64 = 256.0 * 1024.0;

const TOO_LARGE: Refusal =
    (StatusCode::PAYLOAD_TOO_LARGE, "the body is broken, or over the limit of 8 MiB");
const TOO_SLOW: Refusal =
    (StatusCode::REQUEST_TIMEOUT, "the body came too slowly for `--client-timeout`");
const GIVES_WAY: Refusal =
    (StatusCode::REQUEST_TIMEOUT, "the body came at under 256 KiB a second while others waited");

pub(super) struct Uploads {
    toolbox: Toolbox,
    client_timeout: Duration,
    room: Arc<Semaphore>,
}

pub(super) struct Upload {
    /// What rmcp gets.
    pub body: Vec<u8>,
    /// Set if it is a call.
    pub arguments: Option<RawArguments>,
}

impl Uploads {
    pub fn new(toolbox: Toolbox, client_timeout: Duration) -> Self {
        Self { toolbox, client_timeout, room: Semaphore::new(MAX_UPLOAD_BYTES).into() }
    }

    pub async fn read(&self, body: Incoming) -> Result<Upload, Refusal> {
        let (bytes, share) = self.receive(body).await?;
        let toolbox = self.toolbox.clone();
        offload::by_size(bytes.len(), move || split(bytes, share, &toolbox)).await
    }

    async fn receive(
        &self,
        mut body: Incoming,
    ) -> Result<(Vec<u8>, Option<OwnedSemaphorePermit>), Refusal> {
        if body.size_hint().lower() > MAX_MESSAGE_BYTES as u64 {
            return Err(TOO_LARGE);
        }
        let expected = body.size_hint().exact().map_or(MAX_MESSAGE_BYTES, |bytes| bytes as usize);
        let (mut bytes, mut share, mut start) = (Vec::new(), None, Instant::now());
        loop {
            let time_left = self.client_timeout.checked_sub(start.elapsed()).ok_or(TOO_SLOW)?;
            match tokio::time::timeout(time_left.min(HEAD_START / 4), body.frame()).await {
                Ok(None) => return Ok((bytes, share)),
                Ok(Some(frame)) => bytes.extend_from_slice(
                    &frame.map_err(|_| TOO_LARGE)?.into_data().unwrap_or_default(),
                ),
                Err(_nothing_yet) => {}
            }
            if bytes.len() > MAX_MESSAGE_BYTES {
                return Err(TOO_LARGE);
            }
            if share.is_none() && bytes.len() > SMALL_BYTES {
                share = self.room.clone().acquire_many_owned(expected as u32).await.ok();
                bytes.reserve_exact(expected.saturating_sub(bytes.len()));
                start = Instant::now();
            }
            // A waiter takes whatever is free.
            let is_in_the_way = share.is_some() && self.room.available_permits() == 0;
            let due =
                start.elapsed().saturating_sub(HEAD_START).as_secs_f64() * MIN_BYTES_PER_SECOND;
            if is_in_the_way && (bytes.len() as f64) < due {
                return Err(GIVES_WAY);
            }
        }
    }
}

fn split(
    body: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
    toolbox: &Toolbox,
) -> Result<Upload, Refusal> {
    let call = RawCall::parse(&body);
    let text = call.as_ref().and_then(RawCall::arguments);
    if has_too_many_values(&body, text.unwrap_or("")) {
        return Err((StatusCode::PAYLOAD_TOO_LARGE, TOO_MANY_VALUES));
    }
    let arguments =
        call.is_some().then(|| RawArguments { text: text.unwrap_or("{}").into(), share });
    let (Some(call), Some(text)) = (call, text) else { return Ok(Upload { body, arguments }) };
    let name = call.params.get("name").and_then(|name| json::unquoted(name.get()));
    let tool = name.and_then(|name| toolbox.find(&name).ok());
    let for_rmcp = tool
        .and_then(|tool| in_headers(text, &tool.tool.input_schema))
        .unwrap_or_else(|| "{}".into());
    let start = text.as_ptr().addr() - body.as_ptr().addr();
    Ok(Upload {
        body: [&body[..start], for_rmcp.as_bytes(), &body[start + text.len()..]].concat(),
        arguments,
    })
}

/// The part of a value that a client must repeat in `Mcp-Param-*` headers, which rmcp compares with it.
fn in_headers(value: &str, schema: &Value) -> Option<String> {
    if !has_headers(schema) || value.starts_with('[') {
        return None;
    }
    if !value.starts_with('{') {
        return Some(value.into());
    }
    let mut object = String::from("{");
    for (name, field) in json::fields(value)? {
        if let Some(kept) = in_headers(field.get(), &schema["properties"][&name]) {
            object.extend([&*json::quoted(&name), ":", &kept, ","]);
        }
    }
    json::close(&mut object, '}');
    Some(object)
}

fn has_headers(schema: &Value) -> bool {
    let mut properties =
        schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    schema.get("x-mcp-header").is_some() || properties.any(has_headers)
}
