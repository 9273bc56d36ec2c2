//! One exchange over `wasi:http`.

use std::io::{Read, Write};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

use super::{Request, Response};
use crate::{Error, Result};

pub(super) fn send(request: &Request) -> Result<Response> {
    let bytes = request.body.as_ref().map_err(Clone::clone)?;
    let outgoing = prepare(request)?;
    let body = outgoing.body().expect("the body is taken once");
    let pending =
        outgoing_handler::handle(outgoing, None).map_err(|code| failure(request, &code))?;
    // A write fails only if the exchange has, and the reply then tells why.
    let _ = body.write().expect("the stream is taken once").write_all(bytes);
    let _ = OutgoingBody::finish(body, None);
    pending.subscribe().block();
    let reply = pending.get().and_then(Result::ok).expect("the reply is ready, and taken once");
    let reply = reply.map_err(|code| failure(request, &code))?;

    let (incoming, mut body) = (reply.consume().expect("the body is taken once"), Vec::new());
    let read = incoming.stream().expect("the stream is taken once").read_to_end(&mut body);
    read.map_err(|_| failure(request, &ErrorCode::HttpResponseIncomplete))?;
    let headers = reply.headers().entries().into_iter();
    let headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()));
    Ok(Response {
        status: reply.status(),
        headers: headers.collect(),
        body,
        only_read: request.only_reads(),
    })
}

fn prepare(request: &Request) -> Result<OutgoingRequest> {
    let invalid =
        || Error::new("invalid_url", format!("`{}` is not an HTTP or HTTPS URL", request.url));
    let (scheme, rest) = match request.url.split_once("://") {
        Some(("https", rest)) => (Scheme::Https, rest),
        Some(("http", rest)) => (Scheme::Http, rest),
        _ => return Err(invalid()),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let headers = Fields::new();
    for (name, value) in &request.headers {
        headers
            .append(name, value.as_bytes())
            .map_err(|_| format!("the header `{name}` cannot be sent"))?;
    }
    let outgoing = OutgoingRequest::new(headers);
    outgoing
        .set_method(&Method::Other(request.method.clone()))
        .and(outgoing.set_scheme(Some(&scheme)))
        .and(outgoing.set_authority(Some(authority)))
        .and(
            outgoing
                .set_path_with_query(Some(&format!("/{}", path.strip_prefix('/').unwrap_or(path)))),
        )
        .map_err(|()| invalid())?;
    Ok(outgoing)
}

fn failure(request: &Request, code: &ErrorCode) -> Error {
    let never_sent = matches!(
        code,
        ErrorCode::DnsError(_) | ErrorCode::ConnectionRefused | ErrorCode::TlsCertificateError
    );
    let cause = format!("{code:?}").replace("ErrorCode::", "");
    if never_sent || request.only_reads() {
        Error::new("unreachable", format!("the service could not be reached ({cause})")).retryable()
    } else {
        Error::new(
            "outcome_unknown",
            format!("no reply came, and the request may have arrived ({cause})"),
        )
    }
}
