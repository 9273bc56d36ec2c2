//! Puts replies on a call's tape, and plays them back in place of the network.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};

use super::{Body, HttpError};
use crate::activity::Tape;

type Reply = Result<http::Response<Body>, HttpError>;

/// The errors that the log's format has a name for. Any other is kept as `terminated`.
const ERROR_NAMES: [(&str, HttpError); 8] = [
    ("dns", HttpError::Dns),
    ("certificate", HttpError::Certificate),
    ("refused", HttpError::Refused),
    ("private", HttpError::PrivateAddress),
    ("timeout", HttpError::Timeout),
    ("incomplete", HttpError::Incomplete),
    ("too_large", HttpError::TooLarge),
    ("compressed", HttpError::Compressed),
];

fn name_of(error: HttpError) -> String {
    let known = ERROR_NAMES.into_iter().find(|(_, known)| *known == error);
    known.map_or("terminated", |(name, _)| name).into()
}

fn error_named(name: &str) -> HttpError {
    let known = ERROR_NAMES.into_iter().find(|(known, _)| *known == name);
    known.map_or(HttpError::Terminated, |(_, error)| error)
}

/// Returns the same reply, whose body is kept under `index` as the tool reads it.
pub(super) fn record(tape: &Arc<Tape>, index: usize, reply: Reply) -> Reply {
    let on_error = tape.clone();
    let keep_error = move |error: &HttpError| {
        on_error.edit_exchange(index, |exchange| exchange.error = Some(name_of(*error)));
    };
    let reply = reply.inspect_err(&keep_error)?;
    tape.edit_exchange(index, |exchange| {
        exchange.status = Some(reply.status().as_u16());
        for (name, value) in reply.headers() {
            let value = String::from_utf8_lossy(value.as_bytes());
            exchange.headers.push((name.to_string(), value.into_owned()));
        }
    });
    let tape = tape.clone();
    let keep_data = move |frame: &Frame<Bytes>| {
        let Some(data) = frame.data_ref() else { return };
        tape.edit_exchange(index, |exchange| {
            exchange.pieces.push(data.len());
            exchange.body.extend_from_slice(data);
        });
    };
    Ok(reply.map(|body| body.inspect_frame(keep_data).inspect_err(keep_error).boxed_unsync()))
}

/// The recorded reply to this request. One that was never recorded is refused.
pub(super) fn play(tape: &Tape, request: &str, body: &[u8]) -> Reply {
    let recorded = tape.take_exchange(request, body).ok_or(HttpError::Refused)?;
    let error = recorded.error.as_deref().map(error_named);
    let Some(status) = recorded.status else { return Err(error.unwrap_or(HttpError::Terminated)) };
    let mut reply = http::Response::builder().status(status);
    for (name, value) in recorded.headers {
        reply = reply.header(name, value);
    }
    let mut rest = Bytes::from(recorded.body);
    let mut frames = Vec::new();
    for size in recorded.pieces {
        frames.push(Ok(Frame::data(rest.split_to(size.min(rest.len())))));
    }
    frames.extend(error.map(Err));
    reply
        .body(StreamBody::new(stream::iter(frames)).boxed_unsync())
        .map_err(|_| HttpError::Protocol)
}
