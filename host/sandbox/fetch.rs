//! A whole request and its whole reply, for guests that have no `wasi:http`. It only translates:
//! [`Egress`](crate::egress::Egress) checks and sends each hop.

use std::time::Duration;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Full};
use indexmap::IndexMap;
use url::Url;
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use super::context::Context;
use super::http::MAX_FIELDS_BYTES;
use super::memory::OutOfMemory;
use crate::backend::Failure;
use crate::egress::{Body, HttpError, Timeouts};
use crate::policy::http::only_reads;
use crate::tool::text::size;

const MAX_REDIRECTS: usize = 10;
/// For a request's method, URL and headers, which are read before any quota applies.
const MAX_HEAD_BYTES: usize = 4 * MAX_FIELDS_BYTES;

pub(super) struct Request {
    pub method: String,
    pub url: String,
    pub headers: IndexMap<String, String>,
    pub body: Bytes,
    /// The guest's own, for each wait.
    pub timeout: Option<Duration>,
}

pub(super) struct Reply {
    pub status: u16,
    /// An object of strings.
    pub headers_json: String,
    /// It is charged to the guest's memory until the caller releases it.
    pub body: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum FetchError {
    #[error("the tool made an invalid HTTP request: {0}")]
    Invalid(String),
    #[error("the request is not allowed")]
    Denied,
    #[error("the request or its reply is over a limit")]
    TooLarge,
    #[error("the service could not be reached ({0:?})")]
    Unreachable(HttpError),
    #[error("no reply came, and the request may have arrived ({0:?})")]
    OutcomeUnknown(HttpError),
}

impl FetchError {
    /// Refuses the text that describes a request, if it is too long to be worth parsing.
    pub fn check_head(bytes: usize) -> Result<(), Self> {
        if bytes > MAX_HEAD_BYTES {
            let limit = size(MAX_HEAD_BYTES as u64);
            return Err(Self::Invalid(format!(
                "its URL and headers are over the limit of {limit}"
            )));
        }
        Ok(())
    }

    pub fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    /// `may_change` says that this request, or an earlier hop of it, does more than read.
    fn of(error: HttpError, may_change: bool) -> Self {
        match error {
            HttpError::Denied | HttpError::PrivateAddress => Self::Denied,
            HttpError::TooLarge => Self::TooLarge,
            _ if may_change => Self::OutcomeUnknown(error),
            HttpError::Compressed | HttpError::TooManyRequests => Self::Denied,
            _ => Self::Unreachable(error),
        }
    }

    /// The code that a plugin on our SDKs gives for the same failure.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Unreachable(_) => "unreachable",
            Self::OutcomeUnknown(_) => "outcome_unknown",
            Self::Invalid(_) | Self::Denied | Self::TooLarge => "tool_error",
        }
    }
}

impl From<OutOfMemory> for FetchError {
    fn from(_: OutOfMemory) -> Self {
        Self::TooLarge
    }
}

/// One request of a chain of redirects.
#[derive(Clone)]
struct Hop {
    method: Method,
    url: String,
    headers: HeaderMap,
    body: Bytes,
}

impl Context {
    /// Follows redirects, as the hosts that these guests were made for do.
    pub async fn fetch(&mut self, request: Request) -> Result<Reply, FetchError> {
        let timeouts = Timeouts { first_byte: request.timeout, between_bytes: request.timeout };
        let mut hop = Hop::first(request)?;
        let may_change = !only_reads(&hop.method);
        let mut reply = self.send(hop.clone(), timeouts).await.map_err(|error| {
            let never_sent = matches!(
                error,
                HttpError::Dns
                    | HttpError::Refused
                    | HttpError::Certificate
                    | HttpError::TooManyRequests
            );
            FetchError::of(error, may_change && !never_sent)
        })?;
        for _ in 0..MAX_REDIRECTS {
            let Some(next) = hop.after(&reply) else { break };
            match self.send(next.clone(), timeouts).await {
                Ok(next_reply) => (hop, reply) = (next, next_reply),
                // The guest may know what to do with the redirect itself.
                Err(HttpError::Denied | HttpError::PrivateAddress) => break,
                Err(error) => return Err(FetchError::of(error, may_change)),
            }
        }

        let (parts, stream) = reply.into_parts();
        let mut body = Vec::new();
        if let Err(error) = self.read_body(stream, &mut body, may_change).await {
            self.memory.release(body.len());
            return Err(error);
        }
        Ok(Reply { status: parts.status.as_u16(), headers_json: to_json(&parts.headers), body })
    }

    /// For a guest that cannot be told of a failed request, so that its call ends there.
    pub fn failure_of(&self, error: &FetchError) -> Failure {
        let retryable = matches!(error, FetchError::Unreachable(_)) && !self.ledger.has_changed();
        Failure::Returned { code: error.code().into(), message: error.to_string(), retryable }
    }

    async fn send(&mut self, hop: Hop, wait: Timeouts) -> Result<http::Response<Body>, HttpError> {
        let body = Full::new(hop.body).map_err(|never| match never {}).boxed_unsync();
        self.egress.send(&hop.method, &hop.url, hop.headers, body, wait).await
    }

    async fn read_body(
        &mut self,
        mut stream: Body,
        body: &mut Vec<u8>,
        may_change: bool,
    ) -> Result<(), FetchError> {
        while let Some(frame) = stream.frame().await {
            let frame = frame.map_err(|error| FetchError::of(error, may_change))?;
            let data = frame.into_data().unwrap_or_default();
            self.memory.charge(data.len())?;
            body.extend_from_slice(&data);
        }
        Ok(())
    }
}

impl Hop {
    fn first(request: Request) -> Result<Self, FetchError> {
        let method = request.method.to_ascii_uppercase();
        let method = method.parse().map_err(|_| FetchError::invalid("its method is not one"))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let (Ok(parsed), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) else {
                return Err(FetchError::Invalid(format!(
                    "it cannot have the header {name:?} with that value"
                )));
            };
            // These guests expect the host to frame a body, and to unpack a reply.
            let is_the_hosts = [header::CONTENT_LENGTH, header::ACCEPT_ENCODING].contains(&parsed);
            if !is_the_hosts && !DEFAULT_FORBIDDEN_HEADERS.contains(&parsed) {
                headers.try_append(parsed, value).map_err(FetchError::invalid)?;
            }
        }
        // Some services, GitHub among them, refuse a request without one.
        let agent = headers.try_entry(header::USER_AGENT).map_err(FetchError::invalid)?;
        agent.or_insert(HeaderValue::from_static("toolcell-plugin"));
        Ok(Self { method, url: request.url, headers, body: request.body })
    }

    /// Where the reply redirects to, if it does.
    fn after(&self, reply: &http::Response<Body>) -> Option<Self> {
        let mut next = self.clone();
        match reply.status() {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {}
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND | StatusCode::SEE_OTHER
                if only_reads(&self.method) => {}
            StatusCode::SEE_OTHER => {
                (next.method, next.body) = (Method::GET, Bytes::new());
                next.headers.remove(header::CONTENT_TYPE);
            }
            // To read in place of a write that was moved would pass for its success.
            _ => return None,
        }
        let from = Url::parse(&self.url).ok()?;
        let mut to = from.join(reply.headers().get(header::LOCATION)?.to_str().ok()?).ok()?;
        if to.origin() == from.origin() {
            to.set_path(&with_placeholders(to.path(), from.path()));
        } else {
            next.headers.remove(header::AUTHORIZATION);
            next.headers.remove(header::COOKIE);
        }
        Some(Self { url: to.into(), ..next })
    }
}

/// A secret from the path comes back masked, where the request had its `{NAME}`.
fn with_placeholders(path: &str, requested: &str) -> String {
    let mut requested = requested.split('/');
    let segments = path.split('/').map(|segment| match requested.next() {
        Some(sent) if segment.contains('*') && sent.contains("%7B") => sent,
        _ => segment,
    });
    segments.collect::<Vec<_>>().join("/")
}

fn to_json(headers: &HeaderMap) -> String {
    let joined = headers.keys().map(|name| {
        let values =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), values.collect::<Vec<_>>().join(", ").into())
    });
    serde_json::Value::Object(joined.collect()).to_string()
}
