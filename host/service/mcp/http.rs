//! MCP's Streamable HTTP: each message is a POST, and its reply is JSON or a stream of events.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};
use http_body_util::BodyExt;
use serde_json::Value;
use sse_stream::SseStream;

use super::message::{self, Incoming, Outcome, not_mcp};
use crate::egress::{Body, Egress, Request, Timeouts};
use crate::json::{self, Json};
use crate::service::error::ServiceError;
use crate::service::reply;
use crate::tool::manifest::DeclaredTool;

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// How long a connection is kept for a stream's end, or a cancellation's reply.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Endpoint {
    url: String,
    max_reply_bytes: u64,
    session: OnceLock<HeaderValue>,
    version: OnceLock<HeaderValue>,
    has_lost_its_session: AtomicBool,
    changes: AtomicU64,
}

/// Tells the server if it is dropped, as it is when a call runs out of time or is cancelled.
struct Cancellation(Option<(Egress, Request)>);

impl Drop for Cancellation {
    fn drop(&mut self) {
        if let Some((mut egress, request)) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let sending = async move { drop(egress.fetch(request, Timeouts::default()).await) };
            runtime.spawn(tokio::time::timeout(LINGER, sending));
        }
    }
}

impl Endpoint {
    pub fn new(url: &str, max_reply_bytes: u64) -> Self {
        Self {
            url: url.into(),
            max_reply_bytes,
            session: OnceLock::new(),
            version: OnceLock::new(),
            has_lost_its_session: false.into(),
            changes: 0.into(),
        }
    }

    pub fn agree_on(&self, version: &str) -> Result<(), ServiceError> {
        let version = version.parse().map_err(|_| not_mcp("its `protocolVersion` is not one"))?;
        self.version.get_or_init(|| version);
        Ok(())
    }

    pub fn has_lost_its_session(&self) -> bool {
        self.has_lost_its_session.load(Relaxed)
    }

    pub fn changes(&self) -> u64 {
        self.changes.load(Relaxed)
    }

    /// Sends a message that has no reply.
    pub async fn notify(&self, egress: &mut Egress, message: String) -> Result<(), ServiceError> {
        self.send(egress, self.post(message, HeaderMap::new())).await.map(drop)
    }

    pub async fn request(
        &self,
        egress: &mut Egress,
        id: u64,
        message: String,
        headers: HeaderMap,
        must_cancel: bool,
    ) -> Outcome {
        let notice = || (egress.renewed(), self.post(message::cancellation(id), HeaderMap::new()));
        let mut cancellation = Cancellation(must_cancel.then(notice));
        let outcome = self.exchange(egress, id, self.post(message, headers)).await;
        cancellation.0 = None;
        outcome
    }

    async fn exchange(&self, egress: &mut Egress, id: u64, request: Request) -> Outcome {
        let (head, body) = self.send(egress, request).await?.into_parts();
        if let Some(session) = head.headers.get(SESSION) {
            self.session.get_or_init(|| session.clone());
        }
        if reply::media_type(&head.headers) == "text/event-stream" {
            return self.reply_in_stream(egress, id, body).await;
        }
        let bytes = reply::read(body, self.max_reply_bytes, true).await?;
        match Incoming::read(bytes).await.map_err(not_mcp)? {
            Incoming::Reply { id: theirs, outcome } if answers(theirs, &outcome, id) => outcome,
            _ => Err(not_mcp("it is no reply to the request")),
        }
    }

    async fn reply_in_stream(&self, egress: &mut Egress, id: u64, body: Body) -> Outcome {
        let mut room = self.max_reply_bytes;
        let chunks = body.into_data_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| ServiceError::of(error, true))?;
            room = room.checked_sub(chunk.len() as u64).ok_or(ServiceError::TooLarge)?;
            Ok::<_, ServiceError>(chunk)
        });
        let mut events = SseStream::from_bytes_stream(chunks);
        while let Some(event) = events.next().await {
            // One chunk can hold many events, and the deadline is looked at only in a pause.
            tokio::task::coop::consume_budget().await;
            let data = event.map_err(stream_fault)?.data.unwrap_or_default();
            if data.trim().is_empty() {
                continue;
            }
            match Incoming::read(data.into_bytes()).await.map_err(not_mcp)? {
                Incoming::Reply { id: theirs, outcome } if answers(theirs, &outcome, id) => {
                    // A connection is used again only if its stream was read to the end.
                    tokio::spawn(tokio::time::timeout(LINGER, events.into_future()));
                    return outcome;
                }
                // The call has begun, so this failure must not pass for its refusal.
                Incoming::Request { answer } => {
                    self.notify(egress, answer).await.map_err(|_| ServiceError::Ended)?;
                }
                Incoming::ToolsChanged => drop(self.changes.fetch_add(1, Relaxed)),
                Incoming::Reply { .. } | Incoming::Other => {}
            }
        }
        Err(ServiceError::Ended)
    }

    async fn send(
        &self,
        egress: &mut Egress,
        request: Request,
    ) -> Result<Response<Body>, ServiceError> {
        let has_session = request.headers.contains_key(SESSION);
        let reply = egress.fetch(request, Timeouts::default()).await?;
        if reply.status().is_success() {
            return Ok(reply);
        }
        match reply::refusal(reply).await {
            ServiceError::Status { status, reason } if has_session && is_lost(status, &reason) => {
                self.has_lost_its_session.store(true, Relaxed);
                Err(ServiceError::SessionLost)
            }
            refusal => Err(refusal),
        }
    }

    fn post(&self, message: String, mut headers: HeaderMap) -> Request {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.extend(self.session.get().map(|session| (SESSION, session.clone())));
        headers.extend(self.version.get().map(|version| (VERSION, version.clone())));
        Request { method: Method::POST, url: self.url.clone(), headers, body: message.into() }
    }
}

/// MCP says 404 for a session that has ended. The official examples say 400, and name it.
fn is_lost(status: StatusCode, reason: &str) -> bool {
    status == StatusCode::NOT_FOUND
        || (status == StatusCode::BAD_REQUEST && reason.to_lowercase().contains("session id"))
}

fn answers(theirs: Option<u64>, outcome: &Outcome, id: u64) -> bool {
    theirs == Some(id) || (theirs.is_none() && outcome.is_err())
}

fn stream_fault(fault: sse_stream::Error) -> ServiceError {
    match fault {
        sse_stream::Error::Body(cause) => cause.downcast().map_or_else(not_mcp, |ours| *ours),
        fault => not_mcp(fault),
    }
}

/// The stateless revision repeats parts of each request in headers, for gateways to route by.
pub(super) fn stateless_headers(
    version: &'static str,
    method: &'static str,
) -> [(HeaderName, HeaderValue); 2] {
    let method = (HeaderName::from_static("mcp-method"), HeaderValue::from_static(method));
    [(VERSION, HeaderValue::from_static(version)), method]
}

/// Those of a call: the tool's name, and each argument that its schema marks with `x-mcp-header`.
pub(super) fn routing_headers(tool: &DeclaredTool, arguments: &Json) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert("mcp-name", header_value(tool.own_id()));
    add_marked(&mut headers, &tool.input.value, arguments.as_str());
    headers
}

fn add_marked(headers: &mut HeaderMap, schema: &Value, object: &str) {
    let Some(properties) = schema["properties"].as_object() else { return };
    for (name, value) in json::fields(object).unwrap_or_default() {
        let Some(property) = properties.get(&name).filter(|_| value.get() != "null") else {
            continue;
        };
        let mark = property["x-mcp-header"].as_str();
        match mark.and_then(|mark| HeaderName::try_from(format!("mcp-param-{mark}")).ok()) {
            Some(name) => {
                let text = json::unquoted(value.get()).unwrap_or_else(|| value.get().into());
                headers.insert(name, header_value(&text));
            }
            None => add_marked(headers, property, value.get()),
        }
    }
}

fn header_value(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    let encoded = || format!("=?base64?{}?=", BASE64_STANDARD.encode(text));
    HeaderValue::try_from(if is_plain { text.into() } else { encoded() })
        .expect("it is printable ASCII")
}
