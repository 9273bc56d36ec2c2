//! A whole request and its whole reply, for guests that have no `wasi:http`. It only translates:
//! [`Egress`](crate::egress::Egress) checks and sends each hop.

use std::time::Duration;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http_body_util::BodyExt;
use indexmap::IndexMap;
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use super::context::Context;
use super::http::MAX_FIELDS_BYTES;
use super::memory::OutOfMemory;
use crate::backend::Failure;
use crate::egress::{self, Body, FetchError, Timeouts};
use crate::tool::text::size;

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

impl FetchError {
    /// Refuses the text that describes a request, if it is too long to be worth parsing.
    pub(super) fn check_head(bytes: usize) -> Result<(), Self> {
        if bytes > MAX_HEAD_BYTES {
            let limit = size(MAX_HEAD_BYTES as u64);
            return Err(Self::Invalid(format!(
                "its URL and headers are over the limit of {limit}"
            )));
        }
        Ok(())
    }

    pub(super) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}

impl From<OutOfMemory> for FetchError {
    fn from(_: OutOfMemory) -> Self {
        Self::TooLarge
    }
}

impl Context {
    /// Follows redirects, as the hosts that these guests were made for do.
    pub async fn fetch(&mut self, request: Request) -> Result<Reply, FetchError> {
        let timeouts = Timeouts { first_byte: request.timeout, between_bytes: request.timeout };
        let request = request.checked()?;
        let may_change = self.egress.is_change(&request.method);
        let reply = self.egress.fetch(request, timeouts).await?;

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

impl Request {
    fn checked(self) -> Result<egress::Request, FetchError> {
        let method = self.method.to_ascii_uppercase();
        let method = method.parse().map_err(|_| FetchError::invalid("its method is not one"))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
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
        Ok(egress::Request { method, url: self.url, headers, body: self.body })
    }
}

fn to_json(headers: &HeaderMap) -> String {
    let joined = headers.keys().map(|name| {
        let values =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), values.collect::<Vec<_>>().join(", ").into())
    });
    serde_json::Value::Object(joined.collect()).to_string()
}
