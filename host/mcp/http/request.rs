//! Reads a request's body within a bound on all bodies, and takes a call's arguments out of it.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::routes::Refusal;
use crate::json;
use crate::mcp::MAX_MESSAGE_BYTES;
use crate::mcp::account::{Load, SignedIn};
use crate::mcp::message::{RawArguments, RawCall, TOO_MANY_VALUES, has_too_many_values};
use crate::offload::{self, SMALL_BYTES};
use crate::toolbox::{Toolbox, User};

/// The size of each of the two parts of [`Uploads`].
const MAX_UPLOAD_BYTES: usize = 32 << 20;
/// While room is short, a body that holds some must bring this much in each such time.
const MIN_PROGRESS: (usize, Duration) = (256 << 10, Duration::from_secs(1));

const TOO_LARGE: Refusal =
    (StatusCode::PAYLOAD_TOO_LARGE, "the body is broken, or over the limit of 8 MiB");
const TOO_SLOW: Refusal =
    (StatusCode::REQUEST_TIMEOUT, "the body came too slowly for `--client-timeout`");
const GIVES_WAY: Refusal =
    (StatusCode::REQUEST_TIMEOUT, "the body came at under 256 KiB a second while room was short");

/// The bound on large bodies, from their first bytes until they have been parsed.
pub(super) struct Uploads {
    toolbox: Toolbox,
    client_timeout: Duration,
    /// Taken as bytes arrive, so that a length which is only declared costs nobody anything.
    received: Arc<Semaphore>,
    /// When that is full, a body waits here for all that it still needs, so that some can finish.
    reserved: Arc<Semaphore>,
    /// One large body at a time joins the line for the workers. So calls that have begun finish
    /// sooner than new ones come, and do not pile up with their arguments and results.
    turn: Semaphore,
}

pub(super) struct Upload {
    /// What rmcp gets.
    pub body: Vec<u8>,
    /// Set if it is a call.
    pub arguments: Option<RawArguments>,
    /// It calls a tool that is on offer, but not to this user.
    pub is_for_a_hidden_tool: bool,
}

impl Uploads {
    pub fn new(toolbox: Toolbox, client_timeout: Duration) -> Self {
        let [received, reserved] = [(); 2].map(|()| Semaphore::new(MAX_UPLOAD_BYTES).into());
        Self { toolbox, client_timeout, received, reserved, turn: Semaphore::new(1) }
    }

    pub async fn read(
        &self,
        body: Incoming,
        signed_in: Option<&SignedIn>,
    ) -> Result<Upload, Refusal> {
        let (bytes, share) = self.receive(body, signed_in.map(|it| &*it.account.load)).await?;
        let user = signed_in.map(|signed_in| signed_in.user.clone());
        let _turn = if bytes.len() > SMALL_BYTES { self.turn.acquire().await.ok() } else { None };
        let toolbox = self.toolbox.clone();
        offload::by_size(bytes.len(), move || split(bytes, share, &toolbox, user.as_deref())).await
    }

    async fn receive(
        &self,
        mut body: Incoming,
        load: Option<&Load>,
    ) -> Result<(Vec<u8>, Vec<OwnedSemaphorePermit>), Refusal> {
        if body.size_hint().lower() > MAX_MESSAGE_BYTES as u64 {
            return Err(TOO_LARGE);
        }
        let expected = body.size_hint().exact().map_or(MAX_MESSAGE_BYTES, |bytes| bytes as usize);
        let (mut bytes, mut share, mut allowed) = (Vec::new(), Vec::new(), SMALL_BYTES);
        let (min_bytes, interval) = MIN_PROGRESS;
        let mut deadline = Instant::now() + self.client_timeout;
        let (mut check_at, mut bytes_at_check) = (Instant::now() + interval, 0);
        loop {
            match tokio::time::timeout_at(deadline.min(check_at), body.frame()).await {
                Ok(None) => return Ok((bytes, share)),
                Ok(Some(frame)) => bytes.extend_from_slice(
                    &frame.map_err(|_| TOO_LARGE)?.into_data().unwrap_or_default(),
                ),
                Err(_) if deadline <= check_at => return Err(TOO_SLOW),
                Err(_)
                    if !share.is_empty()
                        && self.is_short()
                        && bytes.len() - bytes_at_check < min_bytes =>
                {
                    return Err(GIVES_WAY);
                }
                Err(_) => (check_at, bytes_at_check) = (Instant::now() + interval, bytes.len()),
            }
            if bytes.len() > MAX_MESSAGE_BYTES {
                return Err(TOO_LARGE);
            }
            if bytes.len() > allowed {
                let asked = Instant::now();
                // Before its first bytes are counted, a body waits for its user's turn.
                if let Some(load) = load.filter(|_| share.is_empty()) {
                    share.extend(load.uploads.clone().acquire_owned().await);
                }
                let permit =
                    self.take((bytes.len() - allowed).max(SMALL_BYTES), expected - allowed).await;
                // Growing step by step would leave freed pieces of every size behind.
                bytes.reserve_exact(expected - bytes.len());
                allowed += permit.num_permits();
                share.push(permit);
                // The wait was ours, and not the client's.
                deadline += asked.elapsed();
                check_at += asked.elapsed();
            }
        }
    }

    async fn take(&self, now: usize, in_all: usize) -> OwnedSemaphorePermit {
        match self.received.clone().try_acquire_many_owned(now as u32) {
            Ok(permit) => permit,
            Err(_) => self
                .reserved
                .clone()
                .acquire_many_owned(in_all as u32)
                .await
                .expect("the semaphore is never closed"),
        }
    }

    fn is_short(&self) -> bool {
        [&self.received, &self.reserved]
            .iter()
            .any(|room| room.available_permits() < MAX_MESSAGE_BYTES)
    }
}

/// Reads a body that is not wanted, and keeps none of it. False if its end has not come within a second.
pub(super) async fn discard(body: Incoming) -> bool {
    let mut body = Limited::new(body, MAX_MESSAGE_BYTES);
    let reading = async {
        while let Some(frame) = body.frame().await {
            if frame.is_err() {
                return false;
            }
        }
        true
    };
    tokio::time::timeout(Duration::from_secs(1), reading).await.unwrap_or(false)
}

fn split(
    body: Vec<u8>,
    share: Vec<OwnedSemaphorePermit>,
    toolbox: &Toolbox,
    user: Option<&User>,
) -> Result<Upload, Refusal> {
    let call = RawCall::parse(&body);
    let text = call.as_ref().and_then(RawCall::arguments);
    if has_too_many_values(&body, text.unwrap_or("")) {
        return Err((StatusCode::PAYLOAD_TOO_LARGE, TOO_MANY_VALUES));
    }
    let arguments =
        call.is_some().then(|| RawArguments { text: text.unwrap_or("{}").into(), share });
    let name = call.as_ref().and_then(|call| json::unquoted(call.params.get("name")?.get()));
    let tool = name.and_then(|name| toolbox.find(&name).ok());
    let is_for_a_hidden_tool =
        user.zip(tool.as_ref()).is_some_and(|(user, offered)| !user.may_use(&offered.tool));
    let Some(text) = text else { return Ok(Upload { body, arguments, is_for_a_hidden_tool }) };
    // The tool may load before rmcp looks for it, and then the headers are compared with these.
    if tool.is_none() && text.starts_with('{') && is_small_json(&body) {
        return Ok(Upload { body, arguments, is_for_a_hidden_tool });
    }
    let for_rmcp = tool
        .filter(|_| !is_for_a_hidden_tool)
        .and_then(|tool| in_headers(text, &tool.tool.input_schema))
        .unwrap_or_else(|| "{}".into());
    let start = text.as_ptr().addr() - body.as_ptr().addr();
    let body = [&body[..start], for_rmcp.as_bytes(), &body[start + text.len()..]].concat();
    Ok(Upload { body, arguments, is_for_a_hidden_tool })
}

/// rmcp knows no users, and its complaint about one of these would show that the tool exists.
pub(super) fn remove_parameter_headers(headers: &mut HeaderMap) {
    let names = headers.keys().filter(|name| name.as_str().starts_with("mcp-param-"));
    for name in Vec::from_iter(names.cloned()) {
        headers.remove(name);
    }
}

fn is_small_json(body: &[u8]) -> bool {
    body.len() <= SMALL_BYTES && serde_json::from_slice::<Value>(body).is_ok()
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
