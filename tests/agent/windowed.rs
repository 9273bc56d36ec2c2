//! A strict server with a small window and a prompt cache, whose model works through many rounds.
//!
//! A token is four bytes of the tools, the system prompt and the messages, as JSON. The model keeps
//! no count: it takes the round from the last result, so it is lost if that one is trimmed.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::model::{Model, Say, Wire, is_streamed, refuse, reply};
use super::replies::{self, SIGNATURE};
use super::strictness;
use crate::support::{Received, Server};

pub const WINDOW: usize = 32_000;
pub const ANSWER: &str = "All rounds are done.";
pub const SUMMARY: &str = "I have been calling repeat, and nothing came of it.";
const RESULT_BYTES: usize = 100_000;

/// A request that was answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Billed {
    pub tokens: usize,
    /// The tokens at its start that the request before had too.
    pub cached: usize,
    pub is_summary: bool,
}

#[derive(Default)]
pub struct Meter {
    pub billed: Vec<Billed>,
    pub refused: usize,
    /// The request for each of these rounds gets no reply, the first time.
    pub stall_at: Vec<usize>,
    pub stalls: usize,
    last_prompt: String,
}

pub struct Windowed {
    pub model: Model,
    pub meter: Arc<Mutex<Meter>>,
}

impl Windowed {
    /// It calls the fixture's `repeat` this often, and then answers.
    pub fn start(wire: Wire, rounds: usize) -> Self {
        let meter = Arc::<Mutex<Meter>>::default();
        let shared = meter.clone();
        let server = Server::start(move |request| {
            respond(wire, rounds, request, &mut shared.lock().unwrap())
        });
        Self { model: Model::on(server, wire), meter }
    }

    pub fn billed(&self) -> Vec<Billed> {
        self.meter.lock().unwrap().billed.clone()
    }
}

fn respond(wire: Wire, rounds: usize, request: &Received, meter: &mut Meter) -> Response {
    let body = request.json();
    let prompt = prompt(&body);
    let tokens = prompt.len().div_ceil(4);
    if tokens > WINDOW {
        meter.refused += 1;
        return (StatusCode::BAD_REQUEST, too_long(wire, tokens).to_string()).into_response();
    }
    let results = match strictness::check(wire, request) {
        Ok(results) => results,
        Err(why) => return refuse(why),
    };
    let done = results.last().map_or(0, |last| last["round ".len()..][..5].parse().unwrap());
    let is_summary = body.get("tools").is_none();
    if !is_summary && meter.stall_at.contains(&(done + 1)) {
        meter.stall_at.retain(|round| *round != done + 1);
        meter.stalls += 1;
        let silence = futures_util::stream::pending::<std::io::Result<String>>();
        return Body::from_stream(silence).into_response();
    }

    let same = prompt.bytes().zip(meter.last_prompt.bytes()).take_while(|(a, b)| a == b).count();
    let has_cache = wire != Wire::Anthropic || body["cache_control"]["type"] == "ephemeral";
    let billed = Billed { tokens, cached: if has_cache { same / 4 } else { 0 }, is_summary };
    meter.billed.push(billed);
    meter.last_prompt = prompt;

    let mut say = Say::default();
    if is_summary {
        say.text = SUMMARY.into();
    } else if done == rounds {
        say.text = ANSWER.into();
    } else {
        let text = format!("round {:05} of many, ", done + 1);
        let arguments = json!({"times": RESULT_BYTES.div_ceil(text.len()), "text": text});
        say.calls.push(("repeat".into(), arguments.to_string()));
    }
    let signature = match body["messages"].as_array() {
        Some(messages) if wire == Wire::Anthropic => {
            strictness::bound_signature(&body, messages.len())
        }
        _ => SIGNATURE.into(),
    };
    let mut events = replies::events(wire, &say, done + 1, is_streamed(request));
    events.iter_mut().for_each(|event| fill_in(event, billed, &signature));
    reply(wire, request, &events)
}

/// In the order in which providers cache it.
fn prompt(body: &Value) -> String {
    let keys =
        ["tools", "system", "instructions", "systemInstruction", "messages", "input", "contents"];
    keys.iter().filter_map(|key| body.get(key)).map(Value::to_string).collect()
}

fn too_long(wire: Wire, tokens: usize) -> Value {
    match wire {
        Wire::Chat => json!({"error": {"type": "invalid_request_error", "message": format!(
            "This model's maximum context length is {WINDOW} tokens. However, you requested {tokens} tokens."
        )}}),
        Wire::Responses => json!({"error": {"code": "context_length_exceeded", "message":
            "Your input exceeds the context window of this model."
        }}),
        Wire::Anthropic => {
            json!({"type": "error", "error": {"type": "invalid_request_error", "message":
                format!("prompt is too long: {tokens} tokens > {WINDOW} maximum")
            }})
        }
        Wire::Gemini => {
            json!([{"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": format!(
                "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({WINDOW})."
            )}}])
        }
    }
}

/// Puts this request's counts and signature in place of the fixed ones.
fn fill_in(value: &mut Value, billed: Billed, signature: &str) {
    let Billed { tokens, cached, .. } = billed;
    if value.get("prompt_tokens").is_some() {
        value["prompt_tokens"] = tokens.into();
        value["prompt_tokens_details"] = json!({"cached_tokens": cached});
    } else if value.get("input_tokens_details").is_some() {
        value["input_tokens"] = tokens.into();
        value["input_tokens_details"]["cached_tokens"] = cached.into();
    } else if value.get("cache_read_input_tokens").is_some() {
        value["input_tokens"] = 0.into();
        value["cache_creation_input_tokens"] = (tokens - cached).into();
        value["cache_read_input_tokens"] = cached.into();
    } else if value.get("promptTokenCount").is_some() {
        value["promptTokenCount"] = tokens.into();
        value["cachedContentTokenCount"] = cached.into();
    } else if value["signature"] == SIGNATURE {
        value["signature"] = signature.into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, billed, signature)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| fill_in(field, billed, signature))
        }
        _ => {}
    }
}
