//! HTTP on tape.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wasmtime_wasi_http::{Error, WasiBody};

use super::Tape;
use crate::sandbox::{Redactor, lock};
use crate::tool::base64_text;

type Reply = Result<http::Response<WasiBody>, Error>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Exchange {
    /// The method and URL.
    request: String,
    request_body_sha256: String,
    status: Option<u16>,
    headers: Vec<(String, String)>,
    #[serde(with = "base64_text")]
    body: Vec<u8>,
    /// The size of each piece in which the guest got the body.
    pieces: Vec<usize>,
    /// What the guest was told, in place of a reply or of the body's end.
    error: Option<String>,
}

fn errors() -> [(&'static str, Error); 9] {
    [
        ("dns", Error::DnsError { rcode: None, info_code: None }),
        ("certificate", Error::TlsCertificateError),
        ("refused", Error::ConnectionRefused),
        ("private", Error::DestinationIpProhibited),
        ("timeout", Error::ConnectionReadTimeout),
        ("incomplete", Error::HttpResponseIncomplete),
        ("too_large", Error::HttpResponseBodySize(None)),
        ("compressed", Error::HttpResponseContentCoding(None)),
        ("terminated", Error::ConnectionTerminated),
    ]
}

fn name_of(error: &Error) -> String {
    let known = errors()
        .into_iter()
        .find(|(_, known)| std::mem::discriminant(known) == std::mem::discriminant(error));
    known.map_or("terminated", |(name, _)| name).into()
}

fn named(name: Option<&str>) -> Error {
    errors()
        .into_iter()
        .find(|(known, _)| Some(*known) == name)
        .map_or(Error::ConnectionTerminated, |(_, error)| error)
}

/// A masked secret's length depends on how the guest has encoded it.
fn unmasked(request: &str) -> impl Iterator<Item = &str> {
    request.split('*').filter(|part| !part.is_empty())
}

impl Exchange {
    pub fn redact(&mut self, redactor: &Redactor) {
        self.body = redactor.bytes(&self.body).into_owned();
        for text in self.headers.iter_mut().flat_map(|(name, value)| [name, value]) {
            *text = redactor.text(text).into_owned();
        }
    }
}

impl Tape {
    /// Notes a request. The number is for [`Self::record_reply`].
    pub(in crate::sandbox) fn record_request(&self, request: &str, body: &[u8]) -> usize {
        let exchanges = &mut lock(&self.recording).http;
        exchanges.push(Exchange {
            request: request.into(),
            request_body_sha256: hex::encode(Sha256::digest(body)),
            ..Exchange::default()
        });
        exchanges.len() - 1
    }

    /// The same reply, whose body is kept as the guest reads it.
    pub(in crate::sandbox) fn record_reply(self: &Arc<Self>, number: usize, reply: Reply) -> Reply {
        let reply = reply.inspect_err(|error| {
            self.edit(number, |exchange| exchange.error = Some(name_of(error)))
        })?;
        self.edit(number, |exchange| {
            exchange.status = Some(reply.status().as_u16());
            let headers = reply.headers().iter();
            exchange.headers = headers
                .map(|(name, value)| {
                    (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
                })
                .collect();
        });
        let (tape, on_error) = (self.clone(), self.clone());
        let keep = move |frame: &Frame<Bytes>| {
            tape.edit(number, |exchange| {
                exchange.pieces.extend(frame.data_ref().map(Bytes::len));
                exchange.body.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            });
        };
        let note = move |error: &Error| {
            on_error.edit(number, |exchange| exchange.error = Some(name_of(error)))
        };
        Ok(reply.map(|body| body.inspect_frame(keep).inspect_err(note).boxed_unsync()))
    }

    fn edit(&self, number: usize, change: impl FnOnce(&mut Exchange)) {
        lock(&self.recording).http.get_mut(number).map(change).unwrap_or_default();
    }

    /// Each recorded reply is given once, to a request that is the same as its own.
    pub(in crate::sandbox) fn play_reply(&self, request: &str, body: &[u8]) -> Reply {
        let (exchanges, digest) =
            (&mut lock(&self.recording).http, hex::encode(Sha256::digest(body)));
        let Some(position) = exchanges.iter().position(|known| {
            unmasked(&known.request).eq(unmasked(request)) && known.request_body_sha256 == digest
        }) else {
            lock(&self.unrecorded_requests)
                .push(format!("{request}, with a body of {} bytes", body.len()));
            return Err(Error::ConnectionRefused);
        };
        let Exchange { status, headers, body, pieces, error, .. } = exchanges.remove(position);
        let reply =
            http::Response::builder().status(status.ok_or_else(|| named(error.as_deref()))?);
        let reply =
            headers.into_iter().fold(reply, |reply, (name, value)| reply.header(name, value));
        let mut rest = Bytes::from(body);
        let frames = pieces
            .into_iter()
            .map(move |size| Ok(Frame::data(rest.split_to(size.min(rest.len())))));
        let frames = stream::iter(frames.chain(error.map(|name| Err(named(Some(&name))))));
        reply.body(StreamBody::new(frames).boxed_unsync()).map_err(|_| Error::HttpProtocolError)
    }

    /// After a replay, the requests that were left out and those that are new, as lines of a diff.
    #[cfg(feature = "cli")]
    pub fn changed_requests(&self) -> Vec<String> {
        let mut lines: Vec<_> = lock(&self.recording)
            .http
            .iter()
            .map(|exchange| format!("- {}", exchange.request))
            .collect();
        lines.extend(lock(&self.unrecorded_requests).iter().map(|request| format!("+ {request}")));
        lines
    }
}
