//! From a reply's bytes to a turn, within bounds on size and silence.

use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use serde_json::Value;
use sse_stream::SseStream;

use super::fault::Fault;
use super::wire::{Assembler, OnText};
use crate::agent::{Turn, Usage};
use crate::json::verbatim;
use crate::tool::text::clip;
use crate::util::lock;

const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) type Body = BoxStream<'static, Result<Bytes, Fault>>;

/// Sends the request, and returns the body of a successful reply.
pub(super) async fn open(request: reqwest::RequestBuilder, idle: Duration) -> Result<Body, Fault> {
    let silent = move |_| Fault::too_slow("send anything", idle);
    let response = tokio::time::timeout(idle, request.send())
        .await
        .map_err(silent)?
        .map_err(Fault::of_transport)?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = stream::try_unfold((response, 0), move |(mut response, size)| async move {
        let chunk = tokio::time::timeout(idle, response.chunk()).await.map_err(silent)?;
        let Some(chunk) = chunk.map_err(Fault::of_transport)? else { return Ok(None) };
        match size + chunk.len() {
            size @ ..=MAX_REPLY_BYTES => Ok(Some((chunk, (response, size)))),
            _ => Err(Fault::permanent("sent a reply that is over the limit of 64 MiB")),
        }
    });
    let mut body = body.boxed();
    if status.is_success() {
        return Ok(body);
    }
    let mut text = Vec::new();
    while text.len() < MAX_ERROR_BYTES
        && let Some(Ok(chunk)) = body.next().await
    {
        text.extend(chunk);
    }
    let text = if text.is_empty() {
        status.canonical_reason().unwrap_or("").into()
    } else {
        String::from_utf8_lossy(&text)
    };
    Err(Fault::of_status(status.as_u16(), &headers, &text))
}

pub(super) async fn whole(body: Body) -> Result<Value, Fault> {
    let chunks: Vec<_> = body.try_collect().await?;
    parse(&String::from_utf8_lossy(&chunks.concat()))
}

fn parse(text: &str) -> Result<Value, Fault> {
    // The key is masked later, in whole, so nothing that could be half of it is quoted here.
    verbatim::parse(text).map_err(|error| {
        Fault::transient(format!(
            "sent something that is not JSON: {}",
            clip(&error.to_string(), 200)
        ))
    })
}

/// Servers stream when asked not to, and the reverse, so the first byte decides how it is read.
/// `on_usage` gets the usage so far, which counts even if the reply comes to nothing.
pub(super) async fn assemble(
    body: Body,
    mut assembler: Box<dyn Assembler>,
    on_text: &OnText<'_>,
    on_usage: &(dyn Fn(Usage) + Sync),
) -> Result<Turn, Fault> {
    let mut body =
        body.try_skip_while(|chunk| std::future::ready(Ok(chunk.trim_ascii().is_empty())));
    let first = body.try_next().await?.ok_or_else(Fault::unfinished)?;
    let first = first.slice_ref(first.trim_ascii_start());
    let opening = first[0];
    let body = stream::iter([Ok(first)]).chain(body).boxed();
    let mut push = |event: Value, on_text| {
        // An event that reports an error may report usage too.
        let fault = Fault::inside(&event);
        let pushed = assembler.push(event, on_text);
        on_usage(assembler.usage());
        fault.map_or(pushed, Err)
    };
    match opening {
        b'<' => Err(Fault {
            status: Some(404),
            is_the_servers_word: true,
            ..Fault::permanent("sent a web page, not a model's reply")
        }),
        b'{' | b'[' => {
            let events = match whole(body).await? {
                Value::Array(events) => events,
                event => vec![event],
            };
            for event in events {
                push(event, &|_| {})?;
            }
            assembler.finish(true)
        }
        _ => {
            let broken = Mutex::new(None);
            let bytes = body.scan((), |(), chunk| {
                std::future::ready(chunk.map_err(|fault| *lock(&broken) = Some(fault)).ok())
            });
            // Some servers leave out the blank line after their last event.
            let bytes = bytes
                .chain(stream::iter([Bytes::from_static(b"\n\n")]))
                .map(Ok::<_, std::convert::Infallible>);
            let mut events = std::pin::pin!(SseStream::from_bytes_stream(bytes));
            let mut is_closed = false;
            while !is_closed && let Some(event) = events.next().await {
                let cut_short = |fault| lock(&broken).take().unwrap_or(fault);
                let event = event.map_err(|error| {
                    cut_short(Fault::transient(format!("sent a malformed stream: {error}")))
                })?;
                is_closed = match event.data.as_deref().map_or("", str::trim) {
                    "[DONE]" => true,
                    data if event.event.as_deref() == Some("error") => {
                        let error = parse(data).unwrap_or_else(|_| data.into());
                        let fault = Fault::inside(&error)
                            .or_else(|| Fault::inside(&serde_json::json!({"error": error})));
                        return Err(fault.unwrap_or_else(Fault::unfinished));
                    }
                    // Keep-alives come in many spellings, but none is an object.
                    data if !data.starts_with('{') => false,
                    data => push(parse(data).map_err(cut_short)?, on_text)?,
                };
            }
            assembler.finish(is_closed).map_err(|fault| lock(&broken).take().unwrap_or(fault))
        }
    }
}
