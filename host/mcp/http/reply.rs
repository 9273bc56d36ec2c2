//! A reply in the form that its client accepts, with the outbox's parts put in.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method};
use rmcp::model::Extensions;
use sse_stream::SseStream;

use super::connections::InUse;
use crate::json;
use crate::mcp::outbox::Outbox;

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

/// In a request's extensions, if its reply will be one JSON message.
#[derive(Clone)]
struct OnlyJson;

/// Whether the reply to this request can carry no question.
pub(in crate::mcp) fn takes_only_json(extensions: &Extensions) -> bool {
    extensions.get::<Parts>().is_some_and(|head| head.extensions.get::<OnlyJson>().is_some())
}

pub(super) fn is_subscription(head: &Parts) -> bool {
    head.headers.get("mcp-method").is_some_and(|method| method == "subscriptions/listen")
}

/// rmcp serves only a client that names both types, so it is told that of any that can be served.
/// Returns whether the reply must be JSON.
pub(super) fn negotiate(head: &mut Parts) -> bool {
    let lines = head.headers.get_all(ACCEPT).iter().filter_map(|line| line.to_str().ok());
    let entries: Vec<_> =
        lines.flat_map(|line| line.split(',')).map(str::to_ascii_lowercase).collect();
    let names = |range: &str| {
        entries.iter().any(|entry| {
            entry.split(';').next().unwrap_or("").trim() == range && !is_ruled_out(entry)
        })
    };
    let takes_anything = entries.iter().all(|entry| entry.trim().is_empty()) || names("*/*");
    let needs_events = head.method == Method::GET || is_subscription(head);
    let wants_json = !needs_events
        && !names(EVENTS)
        && (takes_anything || names(JSON) || names("application/*"));
    if wants_json || takes_anything || names(EVENTS) {
        head.headers
            .insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    }
    if wants_json {
        head.extensions.insert(OnlyJson);
    }
    wants_json
}

fn is_ruled_out(entry: &str) -> bool {
    let mut weights = entry.split(';').filter_map(|parameter| parameter.trim().strip_prefix("q="));
    weights.any(|weight| weight.parse() == Ok(0.0))
}

fn is_a_stream(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == EVENTS)
}

/// Of a stream of events, the one that answers the request.
pub(super) async fn as_json(response: Response) -> Response {
    if !is_a_stream(&response) {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let mut events = SseStream::new(body);
    while let Some(Ok(event)) = events.next().await {
        let message = event.data.unwrap_or_default();
        if json::fields(&message).is_some_and(|fields| !fields.contains_key("method")) {
            head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
            return Response::from_parts(head, message.into());
        }
    }
    // The request was cancelled, or its session has ended.
    head.status = http::StatusCode::NO_CONTENT;
    head.headers.remove(CONTENT_TYPE);
    Response::from_parts(head, Body::empty())
}

/// Puts the outbox's parts in. rmcp writes each message whole, so no placeholder is split.
pub(super) async fn fill(response: Response, outbox: &Arc<Outbox>, in_use: InUse) -> Response {
    if is_a_stream(&response) {
        let outbox = outbox.clone();
        let pieces =
            move |event| stream::iter(outbox.fill(event, in_use.close())).map(Ok::<_, axum::Error>);
        return response
            .map(|body| Body::from_stream(body.into_data_stream().map_ok(pieces).try_flatten()));
    }
    let (mut head, body) = response.into_parts();
    let message = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let pieces = outbox.fill(message, in_use.close());
    if let [whole] = &pieces[..] {
        return Response::from_parts(head, whole.clone().into());
    }
    head.headers.insert(CONTENT_LENGTH, pieces.iter().map(Bytes::len).sum::<usize>().into());
    Response::from_parts(head, Body::from_stream(stream::iter(pieces).map(Ok::<_, Infallible>)))
}
