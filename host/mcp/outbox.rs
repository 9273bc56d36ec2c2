//! Carries the large and the exact parts of a message past rmcp.
//!
//! rmcp holds JSON as a `Value`, which rounds numbers and is many times its size, and it keeps copies
//! of what it has sent. So it gets a placeholder, for which the transport puts in the real text.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use memchr::memmem::Finder;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::json::{self, numbers};
use crate::offload::SMALL_BYTES;
use crate::room::{Reservation, Room};
use crate::tool::text::size;
use crate::toolbox::User;
use crate::util::lock;

/// The most that such parts may add up to until their clients have read them.
const MAX_UNREAD_BYTES: usize = 128 << 20;
/// A larger part counts as this, so that under a raised `[limits] output` a reply still fits.
const MAX_COUNTED_BYTES: usize = MAX_UNREAD_BYTES / 4;
const MAX_VALUE_BYTES: usize = 4096;
/// A client that has lost its connection has this long to come back for a reply.
const KEEP_TIME: Duration = Duration::from_mins(1);
const ID_CHARS: usize = 32;

pub(super) struct Outbox {
    /// What each placeholder starts with. No client or plugin ever sees it.
    mark: String,
    finder: Finder<'static>,
    room: Arc<Room>,
    waiting: Mutex<HashMap<String, Part>>,
}

struct Part {
    json: String,
    place: Reservation,
    since: Instant,
}

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        self.json.as_bytes()
    }
}

impl Outbox {
    pub fn new() -> Self {
        let mark = random_id();
        let finder = Finder::new(&format!("\"{mark}")).into_owned();
        Self { mark, finder, room: Room::new(MAX_UNREAD_BYTES), waiting: Mutex::default() }
    }

    pub fn of(self: &Arc<Self>, user: Option<&User>) -> UserOutbox {
        UserOutbox { outbox: self.clone(), user: user.map(|user| user.name.clone()) }
    }

    fn put(&self, mut json: String, user: Option<&str>) -> String {
        json.shrink_to_fit();
        let place = self.room.take(user, json.len().min(MAX_COUNTED_BYTES));
        let part = Part { place, json, since: Instant::now() };
        let id = random_id();
        let placeholder = format!("{}{id}", self.mark);
        let mut waiting = lock(&self.waiting);
        waiting
            .retain(|_, part| !part.place.lost.is_cancelled() && part.since.elapsed() < KEEP_TIME);
        waiting.insert(id, part);
        placeholder
    }

    /// The pieces to send for a message, which may be wrapped in an event. `connection` is cancelled
    /// if they are still held when newer ones need the room.
    pub fn fill(&self, message: Bytes, connection: &CancellationToken) -> Vec<Bytes> {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        for start in self.finder.find_iter(&message) {
            let id = start + self.finder.needle().len();
            let part = message
                .get(id..id + ID_CHARS)
                .and_then(|id| lock(&self.waiting).remove(&*String::from_utf8_lossy(id)));
            let Some(mut part) = part.filter(|part| !part.place.lost.is_cancelled()) else {
                return without_content(&message);
            };
            part.place.hand_over(connection);
            let (before, after) =
                if part.json.starts_with('"') { ("", "\"") } else { ("{", "\":0}") };
            pieces.extend([message.slice(copied..start - before.len()), Bytes::from_owner(part)]);
            copied = id + ID_CHARS + after.len();
        }
        pieces.push(message.slice(copied..));
        pieces
    }
}

/// Puts parts in for one user, or for nobody. Whoever has the most unread gives way.
pub(super) struct UserOutbox {
    outbox: Arc<Outbox>,
    user: Option<String>,
}

impl UserOutbox {
    /// The text, or a placeholder for it.
    pub fn text(&self, text: String) -> String {
        if text.len() <= SMALL_BYTES { text } else { self.put(json::quoted(&text)) }
    }

    /// A JSON object as a value, or a placeholder for it, which rmcp wants to be an object too.
    pub fn object(&self, json: &str) -> Value {
        if json.len() <= MAX_VALUE_BYTES && numbers::fit_a_value(json) {
            return json.parse().unwrap_or_default();
        }
        // In JSON a line end can only be white space, and both transports frame by lines.
        json!({self.put(json.replace(['\n', '\r'], " ")): 0})
    }

    fn put(&self, json: String) -> String {
        self.outbox.put(json, self.user.as_deref())
    }
}

fn random_id() -> String {
    hex::encode(rand::random::<[u8; ID_CHARS / 2]>())
}

/// For a message that has lost a part: an error in place of a reply, and nothing in place of a question.
fn without_content(message: &Bytes) -> Vec<Bytes> {
    let (Some(start), Some(end)) = (memchr::memchr(b'{', message), memchr::memrchr(b'}', message))
    else {
        return Vec::new();
    };
    let reply: Value = serde_json::from_slice(&message[start..=end]).unwrap_or_default();
    if reply.get("result").is_none() {
        return Vec::new();
    }
    let limit = size(MAX_UNREAD_BYTES as u64);
    let cause = format!(
        "the call may have run, but its reply is no longer kept: it was sent before, or unread replies reached the limit of {limit}"
    );
    let error =
        json!({"jsonrpc": "2.0", "id": reply["id"], "error": super::results::internal(cause)});
    vec![message.slice(..start), error.to_string().into(), message.slice(end + 1..)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_unread_parts_push_out_their_own() {
        let outbox = Outbox::new();
        let put = |user| {
            Bytes::from(json::quoted(&outbox.put(json::quoted(&"x".repeat(12 << 20)), Some(user))))
        };
        let (his, hers) = (put("bob"), [(); 14].map(|()| put("alice")));
        let pieces =
            |message: &Bytes| outbox.fill(message.clone(), &CancellationToken::new()).len();
        assert_eq!((pieces(&his), pieces(&hers[0])), (3, 0));
    }

    #[test]
    fn a_part_is_sent_once_as_it_was_written_and_then_an_error_takes_its_place() {
        let outbox = Arc::new(Outbox::new());
        let reply =
            json!({"id": 7, "result": outbox.of(None).object("{\"n\":\n89014103211118510720}")});
        let event = Bytes::from(format!("data: {reply}\n\n"));
        let sent = || {
            String::from_utf8(outbox.fill(event.clone(), &CancellationToken::new()).concat())
                .unwrap()
        };
        assert_eq!(sent(), "data: {\"id\":7,\"result\":{\"n\": 89014103211118510720}}\n\n");
        let again: Value = sent().strip_prefix("data: ").unwrap().parse().unwrap();
        assert_eq!((&again["id"], &again["error"]["code"]), (&json!(7), &json!(-32603)));
    }
}
