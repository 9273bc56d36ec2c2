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
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

use super::Outbound;
use super::client::{NotPublic, Route};
use crate::policy::http::{HttpRule, only_reads, remedy};
use crate::policy::target::Target;
use crate::tool::text::{size, with_causes};

/// With these, a server would act on another method or path than the one that was checked.
const OVERRIDE_HEADERS: &[&str] = &[
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// It counts as an open connection until the reply's body is dropped.
pub(super) struct Exchange {
    pub outbound: Outbound,
    pub rule: usize,
    pub method: http::Method,
    pub target: Target,
    pub bytes_left: Arc<AtomicU64>,
}

impl Exchange {
    fn rule(&self) -> &HttpRule {
        &self.outbound.policy.http[self.rule]
    }

    pub fn deny_private(&self) -> Error {
        let what = format!("reach {}, which is not a public address", self.target.host());
        let remedy = remedy(&self.outbound.policy.http, &self.method, &self.target, true);
        self.outbound.ledger.deny(&what, remedy);
        Error::DestinationIpProhibited
    }

    fn charge(&self, bytes: usize) -> Result<(), Error> {
        let charged =
            self.bytes_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes as u64));
        charged.map(drop).map_err(|_| {
            let limit = size(self.outbound.policy.limits.http_bytes);
            self.outbound
                .ledger
                .refuse(format!("the tool went over its `http_bytes` limit of {limit}"));
            Error::HttpResponseBodySize(None)
        })
    }

    pub async fn run(
        self: Arc<Self>,
        request: http::Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<http::Response<WasiBody>, Error> {
        let ledger = &self.outbound.ledger;
        let (parts, body) = request.into_parts();
        self.charge(self.target.url.as_str().len() + header_bytes(&parts.headers))?;
        let body = self.read_body(body, &parts.headers).await?;
        let Some(tape) = &self.outbound.tape else {
            return self.perform(parts.headers, body, &options).await;
        };

        let request = format!("{} {}", self.method, ledger.redactor.text(self.target.url.as_str()));
        if tape.is_replay() {
            if !only_reads(&self.method) {
                ledger.note_change();
            }
            return tape.play_reply(&request, &ledger.redactor.bytes(&body)).map_err(|error| {
                match error {
                    Error::DestinationIpProhibited => self.deny_private(),
                    other => other,
                }
            });
        }
        let number = tape.record_request(&request, &ledger.redactor.bytes(&body));
        tape.record_reply(number, self.perform(parts.headers, body, &options).await)
    }

    async fn perform(
        self: &Arc<Self>,
        headers: HeaderMap,
        body: Vec<u8>,
        options: &RequestOptions,
    ) -> Result<http::Response<WasiBody>, Error> {
        let ledger = &self.outbound.ledger;
        let index = ledger.note_request(self.method.as_str(), self.target.url.as_str());
        let reply = self.send(self.prepare(headers, body), options).await;
        ledger.note_reply(
            index,
            reply.as_ref().map(|reply| reply.status().as_u16()).map_err(|(_, cause)| &**cause),
        );
        self.relay(reply.map_err(|(error, _)| error)?, options.between_bytes_timeout)
    }

    /// The whole body is read first, so that nothing is sent of a request that is over the limit.
    async fn read_body(&self, mut body: WasiBody, headers: &HeaderMap) -> Result<Vec<u8>, Error> {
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
            return Err(Error::HttpRequestBodySize(Some(bytes.len() as u64)));
        }
        Ok(bytes)
    }

    fn prepare(&self, mut headers: HeaderMap, body: Vec<u8>) -> reqwest::Request {
        let additions = &self.outbound.settings.additions[self.rule];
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
        let url = with_parameters(&self.target.url, &additions.query);
        let mut request = reqwest::Request::new(self.method.clone(), url);
        if !body.is_empty() || !only_reads(&self.method) {
            headers.insert(header::CONTENT_LENGTH, body.len().into());
            *request.body_mut() = Some(body.into());
        }
        *request.headers_mut() = headers;
        request
    }

    /// The error is what the guest is told, and the cause for the operator.
    async fn send(
        &self,
        request: reqwest::Request,
        options: &RequestOptions,
    ) -> Result<reqwest::Response, (Error, String)> {
        let Outbound { client, ledger, .. } = &self.outbound;
        // A secret on plain HTTP is allowed only to loopback, so a proxy must not see it.
        let secret_in_clear = self.rule().has_secret() && self.target.url.scheme() == "http";
        let route = match (client.has_proxy() && !secret_in_clear, self.rule().allows_private()) {
            (true, _) => Route::Proxy,
            (false, true) => Route::AnyAddress,
            (false, false) => Route::PublicOnly,
        };
        let keep = self.rule().wildcard_suffix().is_none() || client.may_keep(&self.target);
        let pool = client
            .pool(route, keep)
            .map_err(|cause| (Error::ConfigurationError, cause.to_owned()))?;
        if !only_reads(&self.method) && !ledger.note_change() {
            return Err((Error::ConnectionTerminated, "the call had ended".into()));
        }
        let connecting = options.connect_timeout.unwrap_or_default();
        let limit = options.first_byte_timeout.map(|waiting| waiting.saturating_add(connecting));
        let reply = within(limit, pool.execute(request)).await;
        let reply = reply
            .map_err(|error| (error, "no reply came within the plugin's own timeout".into()))?;
        reply.map_err(|error| {
            // The URL may hold an injected secret.
            let error = error.without_url();
            (self.error_for_guest(&error), with_causes(&error))
        })
    }

    fn error_for_guest(&self, error: &reqwest::Error) -> Error {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        if causes.any(|cause| cause.is::<NotPublic>()) {
            return self.deny_private();
        }
        // Hyper and rustls keep the types of these causes private.
        match with_causes(error) {
            _ if !error.is_connect() => Error::ConnectionTerminated,
            text if text.contains("dns error") => Error::DnsError { rcode: None, info_code: None },
            text if text.contains("certificate") => Error::TlsCertificateError,
            _ => Error::ConnectionRefused,
        }
    }

    fn relay(
        self: &Arc<Self>,
        reply: reqwest::Response,
        pause: Option<Duration>,
    ) -> Result<http::Response<WasiBody>, Error> {
        self.charge(header_bytes(reply.headers()))?;
        let codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING];
        let mut codings = codings.iter().flat_map(|name| reply.headers().get_all(name));
        let is_plain = |coding: &HeaderValue| {
            ["identity", "chunked"]
                .iter()
                .any(|plain| coding.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
        };
        if self.rule().has_secret() && !codings.all(is_plain) {
            self.outbound
                .ledger
                .deny("read a compressed reply from a host that is sent a secret", None);
            return Err(Error::HttpResponseContentCoding(None));
        }

        let redactor = &self.outbound.settings.injected;
        let mut response = http::Response::builder().status(reply.status());
        for (name, value) in reply.headers() {
            response = response
                .header(&*redactor.bytes(name.as_ref()), &*redactor.bytes(value.as_bytes()));
        }
        let start = (self.clone(), Some(reply), redactor.stream());
        let frames =
            stream::try_unfold(start, move |(exchange, mut reply, mut redacting)| async move {
                // An empty frame would count against a guest's blocking read, so none is passed on.
                while let Some(open) = &mut reply {
                    let bytes = match within(pause, open.chunk())
                        .await?
                        .map_err(|_| Error::HttpResponseIncomplete)?
                    {
                        Some(chunk) => {
                            exchange.charge(chunk.len()).map(|()| redacting.push(&chunk))?
                        }
                        None => {
                            reply = None;
                            redacting.finish()
                        }
                    };
                    if !bytes.is_empty() {
                        return Ok(Some((
                            Frame::data(Bytes::from(bytes)),
                            (exchange, reply, redacting),
                        )));
                    }
                }
                Ok(None)
            });
        response.body(StreamBody::new(frames).boxed_unsync()).map_err(|_| Error::HttpProtocolError)
    }
}

/// A guest may set a shorter timeout than the call's deadline, which holds in any case.
async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Result<T, Error> {
    match limit {
        Some(limit) => {
            tokio::time::timeout(limit, work).await.map_err(|_| Error::ConnectionReadTimeout)
        }
        None => Ok(work.await),
    }
}

fn header_bytes(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

/// Adds the host's parameters, and drops the guest's that a server could take for them.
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
