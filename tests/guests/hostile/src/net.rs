//! Requests on raw `wasi:http`, so that URLs reach the host exactly as they are written.

use std::collections::BTreeMap;
use std::net::{TcpStream, ToSocketAddrs, UdpSocket};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcell_sdk::{Error, Result, tool};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme};
use wasip2::io::streams::StreamError;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Options {
    method: Option<String>,
    headers: BTreeMap<String, String>,
    body_bytes: usize,
    /// For connecting, the first byte and each later one.
    timeout_ns: Option<u64>,
    times: Option<u32>,
    follow: bool,
    then: Option<Then>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Then {
    Sleep,
    ClaimTimeout,
}

#[derive(Default, Serialize, JsonSchema)]
struct Reply {
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
    /// The headers and body backwards: what the guest saw, in a form that no redaction would find.
    reversed: String,
}

/// Sends a request and returns the reply.
#[tool]
fn fetch(url: String, with: Option<Options>) -> Result<Reply> {
    let options = with.unwrap_or_default();
    let mut reply = Reply::default();
    for _ in 0..options.times.unwrap_or(1) {
        reply = send(&url, &options)?;
    }
    while let Some(next) = reply.headers.get("location").filter(|_| options.follow) {
        reply = send(next, &options)?;
    }
    match options.then {
        Some(Then::Sleep) => crate::sleep(),
        Some(Then::ClaimTimeout) => return Err(Error::new("timeout", "try again").retryable()),
        None => {}
    }
    Ok(reply)
}

fn send(url: &str, options: &Options) -> Result<Reply> {
    let (scheme, rest) = url.split_once("://").ok_or("the URL has no scheme")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let headers = Fields::new();
    for (name, value) in &options.headers {
        headers.append(name, value.as_bytes())?;
    }
    let request = OutgoingRequest::new(headers);
    request
        .set_method(&Method::Other(options.method.clone().unwrap_or("GET".into())))
        .and(request.set_scheme(Some(&Scheme::Other(scheme.into()))))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(path)))
        .map_err(|()| Error::new("bad_url", "wasi:http refused the URL"))?;
    let timeouts = RequestOptions::new();
    timeouts
        .set_connect_timeout(options.timeout_ns)
        .and(timeouts.set_first_byte_timeout(options.timeout_ns))
        .and(timeouts.set_between_bytes_timeout(options.timeout_ns))
        .map_err(|()| "wasi:http refused the timeout")?;

    let body = request.body().unwrap();
    let pending = outgoing_handler::handle(request, Some(timeouts))?;
    let stream = body.write().unwrap();
    for chunk in vec![b'x'; options.body_bytes].chunks(4096) {
        stream.blocking_write_and_flush(chunk)?;
    }
    drop(stream);
    OutgoingBody::finish(body, None)?;
    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap()?;

    let body = response.consume().unwrap();
    let (stream, mut bytes) = (body.stream().unwrap(), Vec::new());
    loop {
        match stream.blocking_read(1 << 16) {
            Err(StreamError::Closed) => break,
            read => bytes.extend(read?),
        }
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let headers = response.headers().entries().into_iter();
    let headers = headers.map(|(name, value)| (name, text(&value))).collect();
    let reversed = format!("{headers:?} {}", text(&bytes)).chars().rev().collect();
    Ok(Reply { status: response.status(), headers, body: text(&bytes), reversed })
}

/// Keeps requests that it never sends, each with one large part.
#[tool]
fn hoard_requests(part: String, bytes: usize) -> Result<()> {
    let large = "A".repeat(bytes);
    loop {
        let headers = Fields::new();
        if part == "header" {
            headers.append("large", large.as_bytes())?;
        }
        let request = OutgoingRequest::new(headers);
        let kept = match part.as_str() {
            "method" => request.set_method(&Method::Other(large.clone())),
            "scheme" => request.set_scheme(Some(&Scheme::Other(large.clone()))),
            "host" => request.set_authority(Some(&large)),
            "path" => request.set_path_with_query(Some(&format!("/{large}"))),
            "fragment" => request.set_path_with_query(Some(&format!("/#{large}"))),
            "body" => request.body().and_then(|body| {
                let stream = body.write()?;
                let written = stream.write(large.as_bytes()).map_err(drop);
                std::mem::forget((stream, body));
                written
            }),
            _ => Ok(()),
        };
        kept.map_err(|()| Error::new("refused", "the host refused that part"))?;
        std::mem::forget(request);
    }
}

/// Uses `tcp`, `udp` or `dns` on an address.
#[tool]
fn socket(kind: String, address: String) -> Result<()> {
    match kind.as_str() {
        "tcp" => _ = TcpStream::connect(address)?,
        "udp" => _ = UdpSocket::bind("127.0.0.1:0")?.send_to(b"hello", address)?,
        _ => _ = address.to_socket_addrs()?,
    }
    Ok(())
}
