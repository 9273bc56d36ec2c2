//! What the wire formats have in common.

use serde_json::{Value, json};

use super::Provider;
use super::fault::Fault;
use super::features::Features;
use super::refusals::WINDOW_IS_FULL;
use crate::agent::{Call, CallResult, Ending, Image, Request, Turn, Usage};
use crate::json::verbatim;
use crate::tool::is_name_char;

/// The most calls, blocks or items in one reply. Finding one's place among them is linear.
const MAX_PARTS: usize = 4096;

pub(super) type OnText<'a> = dyn Fn(&str) + Send + Sync + 'a;

#[derive(Clone, Copy)]
pub(super) struct Options<'a> {
    pub provider: Provider,
    pub model: &'a str,
    pub stream: bool,
    pub features: Features,
}

impl Options<'_> {
    /// The turn as it was sent, if this provider sent it.
    pub fn raw(self, turn: &Turn) -> Option<&Value> {
        (turn.origin == self.provider.to_string()).then_some(&turn.raw)
    }

    pub fn images_of(self, result: &CallResult) -> &[Image] {
        if self.features.images { &result.images } else { &[] }
    }
}

pub(super) trait Wire: Sync {
    /// The segments after the base URL.
    fn path(&self, options: Options<'_>) -> Vec<String>;
    fn body(&self, request: Request<'_>, options: Options<'_>) -> Value;
    fn assembler(&self) -> Box<dyn Assembler>;
}

/// Builds a turn from a stream's events. A whole reply is one event.
pub(super) trait Assembler: Send {
    /// Returns whether this was the stream's last event.
    fn push(&mut self, event: Value, on_text: &OnText<'_>) -> Result<bool, Fault>;
    /// What the server has reported so far.
    fn usage(&self) -> Usage;
    /// `is_closed` tells that the reply was seen to end, and did not just break off.
    fn finish(self: Box<Self>, is_closed: bool) -> Result<Turn, Fault>;
}

pub(super) fn check_parts(count: usize) -> Result<(), Fault> {
    if count > MAX_PARTS {
        return Err(Fault::permanent(format!("sent a reply with more than {MAX_PARTS} parts")));
    }
    Ok(())
}

/// For a reply that stopped since it and the request had filled the model's window.
pub(super) fn window_is_full(usage: Usage) -> Result<Ending, Fault> {
    // Trimming helps only if the request took most of it.
    if usage.output_tokens < usage.input_tokens / 2 {
        return Err(Fault::permanent(WINDOW_IS_FULL));
    }
    Ok(Ending::TokenLimit)
}

/// A call in a form that every provider takes back, whatever the model wrote. The result tells the
/// model what was wrong with it.
pub(super) struct Echo {
    pub name: String,
    pub arguments: Value,
    pub arguments_text: String,
}

impl Echo {
    pub fn of(call: &Call) -> Self {
        let parsed = verbatim::parse(&call.arguments).ok().filter(Value::is_object);
        let arguments_text = if parsed.is_some() { call.arguments.clone() } else { "{}".into() };
        Self {
            name: echo_name(&call.name),
            arguments: parsed.unwrap_or_else(|| json!({})),
            arguments_text,
        }
    }
}

pub(super) fn echo_name(name: &str) -> String {
    let prefix =
        if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { "" } else { "_" };
    prefix
        .chars()
        .chain(name.chars().map(|c| if is_name_char(c) { c } else { '_' }))
        .take(64)
        .collect()
}

/// Arguments as text, whether they came as text or as a value.
pub(super) fn arguments_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => verbatim::to_string(value),
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The sum of these counts, where they are given.
pub(super) fn tokens(usage: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| usage[key].as_u64()).fold(0, u64::saturating_add)
}

/// Usage with what OpenAI's `details` of the input say of the cache.
pub(super) fn with_cache_details(usage: Usage, details: &Value) -> Usage {
    Usage {
        cached_tokens: tokens(details, &["cached_tokens"]),
        cache_write_tokens: tokens(details, &["cache_write_tokens"]),
        ..usage
    }
}

/// Adds a streamed piece to a text field.
pub(super) fn append(field: &mut Value, piece: &str) {
    match field {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}

/// Some providers refuse an empty result.
pub(super) fn result_text(result: &CallResult) -> &str {
    if result.text.trim().is_empty() { "(no output)" } else { &result.text }
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.data)
}
