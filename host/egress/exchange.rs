//! One request that the policy allows, and its reply.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::header::{self, HeaderMap, HeaderValue};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use url::{Url, form_urlencoded};

use super::client::{NotPublic, Route};
use super::{Body, Egress, HttpError, recording};
use crate::policy::RedactingStream;
use crate::policy::http::{HttpRule, only_reads, remedy};
use crate::policy::target::Target;
use crate::tool::text::{size, with_causes};

/// With these, a server would act on another method or path than the one that was checked.
pub(crate) const OVERRIDE_HEADERS: &[&str] = &[
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// Waits that a tool may set for itself. The call's deadline holds in any case.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timeouts {
    /// For the reply's headers, connecting included.
    pub first_byte: Option<Duration>,
    /// For each piece of the reply's body.
    pub between_bytes: Option<Duration>,
}

/// Why a request got no reply.
struct SendFailure {
    /// What the tool is told.
    error: HttpError,
    /// What the operator is told.
    cause: String,
}

/// A request that has been admitted. It counts as an open connection until the reply's body is dropped.
pub(super) struct Exchange {
    pub egress: Egress,
    pub rule: usize,
    pub method: http::Method,
    pub target: Target,
    pub bytes_left: Arc<AtomicU64>,
}

impl Exchange {
    pub fn rule(&self) -> &HttpRule {
        &self.egress.settings.http[self.rule]
    }

    pub fn deny_private(&self) -> HttpError {
        let what = format!("reach {}, which is not a public address", self.target.host());
        let remedy = remedy(&self.egress.settings.http, &self.method, &self.target, true);
        self.egress.ledger.deny(&what, remedy);
        HttpError::PrivateAddress
    }

    fn charge(&self, bytes: usize) -> Result<(), HttpError> {
        let charged =
            self.bytes_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes as u64));
        charged.map(drop).map_err(|_| {
            let limit = size(self.egress.policy.limits.http_bytes);
            self.egress.ledger.note_over_quota(format!(
                "the tool went over its `http_bytes` limit of {limit}, in `[limits]`"
            ));
            HttpError::TooLarge
        })
    }

    pub async fn run(
        self: Arc<Self>,
        headers: HeaderMap,
        body: Body,
        timeouts: Timeouts,
    ) -> Result<http::Response<Body>, HttpError> {
        let ledger = &self.egress.ledger;
        self.charge(self.target.url.as_str().len() + header_bytes(&headers))?;
        let body = self.read_body(body, &headers).await?;
        // Only now, since the tool may have read more while it wrote the body.
        self.pass_guard(&headers, &body).await?;
        let Some(tape) = &self.egress.tape else {
            return self.perform(headers, body, timeouts).await;
        };

        let request = format!("{} {}", self.method, ledger.redactor.text(self.target.url.as_str()));
        if tape.is_replay() {
            if self.egress.is_change(&self.method) {
                ledger.note_change();
            }
            return match recording::play(tape, &request, &ledger.redactor.bytes(&body)) {
                Err(HttpError::PrivateAddress) => Err(self.deny_private()),
                reply => reply,
            };
        }
        let index = tape.add_exchange(&request, &ledger.redactor.bytes(&body));
        recording::record(tape, index, self.perform(headers, body, timeouts).await)
    }

    async fn perform(
        self: &Arc<Self>,
        headers: HeaderMap,
        body: Bytes,
        timeouts: Timeouts,
    ) -> Result<http::Response<Body>, HttpError> {
        let ledger = &self.egress.ledger;
        let index = ledger.note_request(self.method.as_str(), self.target.url.as_str());
        let reply = self.send(self.prepare(headers, body), timeouts).await;
        self.read_if_private(reply.as_ref().ok())?;
        match reply {
            Ok(reply) => {
                ledger.note_reply(index, Ok(reply.status().as_u16()));
                self.relay(reply, timeouts.between_bytes)
            }
            Err(SendFailure { error, cause }) => {
                ledger.note_reply(index, Err(&cause));
                Err(error)
            }
        }
    }

    /// The whole body is read first, so that nothing is sent of a request that is over the limit.
    async fn read_body(&self, mut body: Body, headers: &HeaderMap) -> Result<Bytes, HttpError> {
        let declared = headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        let mut bytes = Vec::new();
        while declared != Some(bytes.len())
            && let Some(frame) = body.frame().await
        {
            let data = frame?.into_data().unwrap_or_default();
            self.charge(data.len())?;
            bytes.extend_from_slice(&data);
        }
        if declared.is_some_and(|declared| declared != bytes.len()) {
            return Err(HttpError::WrongLength(bytes.len() as u64));
        }
        Ok(bytes.into())
    }

    fn prepare(&self, mut headers: HeaderMap, body: Bytes) -> reqwest::Request {
        let additions = &self.egress.settings.additions[self.rule];
        for name in OVERRIDE_HEADERS {
            headers.remove(*name);
        }
        for (name, value) in &additions.headers {
            // CGI and its heirs read `_` and `-` in a header's name as the same.
            headers.remove(name.as_str().replace('-', "_"));
            headers.insert(name, value.clone());
        }
        if self.rule().has_secret() {
            // An echoed secret can be found only in a reply that is whole and not compressed.
            headers.remove(header::RANGE);
            headers.remove(header::TE);
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let mut url = with_parameters(&self.target.url, &additions.query);
        replace_first_segments(&mut url, &additions.segments);
        let mut request = reqwest::Request::new(self.method.clone(), url);
        if !body.is_empty() || !only_reads(&self.method) {
            headers.insert(header::CONTENT_LENGTH, body.len().into());
            *request.body_mut() = Some(body.into());
        }
        *request.headers_mut() = headers;
        request
    }

    async fn send(
        &self,
        request: reqwest::Request,
        timeouts: Timeouts,
    ) -> Result<reqwest::Response, SendFailure> {
        let Egress { client, ledger, .. } = &self.egress;
        // A secret on plain HTTP to loopback is meant to stay on this machine.
        let secret_in_clear = self.rule().has_secret()
            && self.target.url.scheme() == "http"
            && self.target.is_loopback();
        let route = match (client.has_proxy() && !secret_in_clear, self.rule().allows_private()) {
            (true, _) => Route::Proxy,
            (false, true) => Route::AnyAddress,
            (false, false) => Route::PublicOnly,
        };
        let keep = self.rule().prefix.wildcard_suffix().is_none() || client.may_keep(&self.target);
        let pool = client.pool(route, keep).map_err(|error| SendFailure {
            error: HttpError::Configuration,
            cause: with_causes(error),
        })?;
        let may_change = self.egress.is_change(&self.method) && !self.egress.is_for_protocol;
        if may_change && !ledger.note_change() {
            let cause = "the call had ended".into();
            return Err(SendFailure { error: HttpError::Terminated, cause });
        }
        let reply = within(timeouts.first_byte, pool.execute(request)).await.map_err(|error| {
            SendFailure { error, cause: "no reply came within the plugin's own timeout".into() }
        })?;
        reply.map_err(|error| {
            // The URL may hold an injected secret.
            let error = error.without_url();
            SendFailure { error: self.classify(&error), cause: with_causes(&error) }
        })
    }

    fn classify(&self, error: &reqwest::Error) -> HttpError {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        if causes.any(|cause| cause.is::<NotPublic>()) {
            return self.deny_private();
        }
        // Hyper and rustls keep the types of these causes private.
        match with_causes(error) {
            _ if !error.is_connect() => HttpError::Terminated,
            text if text.contains("dns error") => HttpError::Dns,
            text if text.contains("certificate") => HttpError::Certificate,
            _ => HttpError::Refused,
        }
    }

    fn relay(
        self: &Arc<Self>,
        reply: reqwest::Response,
        pause: Option<Duration>,
    ) -> Result<http::Response<Body>, HttpError> {
        self.charge(header_bytes(reply.headers()))?;
        let codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING];
        let mut codings = codings.iter().flat_map(|name| reply.headers().get_all(name));
        let is_plain = |coding: &HeaderValue| {
            ["identity", "chunked"]
                .iter()
                .any(|plain| coding.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
        };
        if self.rule().has_secret() && !codings.all(is_plain) {
            self.egress
                .ledger
                .deny("read a compressed reply from a host that is sent a secret", None);
            return Err(HttpError::Compressed);
        }

        let redactor = &self.egress.settings.injected;
        let mut response = http::Response::builder().status(reply.status());
        for (name, value) in reply.headers() {
            response = response
                .header(&*redactor.bytes(name.as_ref()), &*redactor.bytes(value.as_bytes()));
        }
        let redacting = redactor.stream();
        let body = ReplyBody { exchange: self.clone(), reply: Some(reply), redacting, pause };
        let frames = stream::try_unfold(body, async |mut body| {
            Ok(body.next_piece().await?.map(|piece| (Frame::data(piece), body)))
        });
        response.body(StreamBody::new(frames).boxed_unsync()).map_err(|_| HttpError::Protocol)
    }
}

/// A reply's body on its way to the tool: charged to `http_bytes`, and with secrets masked.
struct ReplyBody {
    exchange: Arc<Exchange>,
    /// `None` once it has ended.
    reply: Option<reqwest::Response>,
    redacting: RedactingStream,
    pause: Option<Duration>,
}

impl ReplyBody {
    async fn next_piece(&mut self) -> Result<Option<Bytes>, HttpError> {
        while let Some(reply) = &mut self.reply {
            let chunk = within(self.pause, reply.chunk()).await?;
            let bytes = match chunk.map_err(|_| HttpError::Incomplete)? {
                Some(chunk) => {
                    self.exchange.charge(chunk.len())?;
                    self.redacting.push(&chunk)
                }
                None => {
                    self.reply = None;
                    self.redacting.finish()
                }
            };
            // An empty piece would count against a guest's blocking read, so none is passed on.
            if !bytes.is_empty() {
                return Ok(Some(bytes.into()));
            }
        }
        Ok(None)
    }
}

async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Result<T, HttpError> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work).await.map_err(|_| HttpError::Timeout),
        None => Ok(work.await),
    }
}

fn header_bytes(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

/// Only the segments that the rule itself has are replaced, so a tool cannot place a secret.
fn replace_first_segments(url: &mut Url, first: &[String]) {
    if first.is_empty() {
        return;
    }
    let rest = url.path().split('/').skip(1 + first.len());
    let segments: Vec<_> = first.iter().map(String::as_str).chain(rest).collect();
    url.set_path(&format!("/{}", segments.join("/")));
}

/// Adds the host's parameters, and drops the tool's that a server could take for them.
fn with_parameters(url: &Url, added: &[(String, String)]) -> Url {
    let mut url = url.clone();
    if added.is_empty() {
        return url;
    }
    let clashes = |pair: &str| {
        let mut names = pair.split(';').flat_map(|part| form_urlencoded::parse(part.as_bytes()));
        names.any(|(name, _)| {
            let name = name.split('[').next().unwrap_or_default().trim();
            added.iter().any(|(ours, _)| ours.eq_ignore_ascii_case(name))
        })
    };
    let kept: Vec<_> =
        url.query().unwrap_or_default().split('&').filter(|pair| !clashes(pair)).collect();
    let kept = kept.join("&");
    url.set_query(Some(&kept));
    url.query_pairs_mut().extend_pairs(added);
    url
}
