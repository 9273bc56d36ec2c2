//! How much of a request each of its parts takes, in bytes.

use serde_json::Value;

use super::{CallResult, Message, Turn};
use crate::tool::{Format, Tool};

/// Providers scale an image to about 1,600 tokens, whatever its own size.
pub(super) const IMAGE_BYTES: usize = 6400;
/// For the role, the ids and the brackets around each message, call and result.
const FRAME_BYTES: usize = 64;

pub(super) fn of_tools(tools: &[Tool]) -> usize {
    Format::OpenAiChat.declare(tools).to_string().len()
}

pub(super) fn of_messages<'a>(messages: impl IntoIterator<Item = &'a Message>) -> usize {
    let size = |message: &Message| match message {
        Message::User(text) => FRAME_BYTES + text.len(),
        Message::Assistant(turn) => of_turn(turn),
        Message::Results(results) => results.iter().map(of_result).sum(),
    };
    messages.into_iter().map(size).sum()
}

fn of_turn(turn: &Turn) -> usize {
    let calls = turn.calls.iter().map(|call| FRAME_BYTES + call.name.len() + call.arguments.len());
    let said = FRAME_BYTES + turn.text.len() + calls.sum::<usize>();
    // `raw` has the reasoning that goes back, and in most formats all the rest too.
    if turn.origin.is_empty() { said } else { said.max(of_strings(&turn.raw)) }
}

fn of_result(result: &CallResult) -> usize {
    FRAME_BYTES + result.text.len() + IMAGE_BYTES * result.images.len()
}

fn of_strings(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(of_strings).sum(),
        Value::Object(fields) => fields.values().map(of_strings).sum(),
        _ => 0,
    }
}
