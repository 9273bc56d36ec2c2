//! Refuses what the real services refuse.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::model::{KEY, Wire};
use super::replies::{SIGNATURE, THOUGHT};
use crate::support::Received;

const STALE_THINKING: &str =
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

/// The name of a model that does not need its reasoning back, for other people's agents.
const LENIENT: &str = "lenient";

type Checked<T = ()> = Result<T, String>;

fn need(holds: bool, rule: &str) -> Checked {
    holds.then_some(()).ok_or_else(|| rule.into())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn name(value: &Value) -> Checked {
    let name = value.as_str().unwrap_or("");
    let is_valid = (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    need(is_valid, &format!("bad tool name {value}"))
}

fn arguments(value: &Value) -> Checked {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    need(
        parsed.is_some_and(|value| value.is_object()),
        "arguments must be a string that holds an object",
    )
}

/// The calls that still need a result, and the results so far.
#[derive(Default)]
struct Ledger {
    open: Vec<Value>,
    results: Vec<String>,
}

impl Ledger {
    fn call(&mut self, id: &Value) -> Checked {
        need(
            id.as_str().is_some_and(|id| !id.is_empty()) && !self.open.contains(id),
            "each call needs an id of its own",
        )?;
        self.open.push(id.clone());
        Ok(())
    }

    fn answer(&mut self, id: &Value, content: &Value) -> Checked {
        need(
            !self.open.is_empty() && self.open.remove(0) == *id,
            "a result must answer the next open call",
        )?;
        let text = content
            .as_str()
            .or(content[0]["text"].as_str())
            .map_or_else(|| content.to_string(), Into::into);
        need(!text.is_empty(), "a result must not be empty")?;
        self.results.push(text);
        Ok(())
    }

    fn settled(&self) -> Checked {
        need(self.open.is_empty(), "a call has no result")
    }
}

/// The text of each result in the request, if it is one that the service takes.
pub fn check(wire: Wire, request: &Received) -> Checked<Vec<String>> {
    let (body, mut ledger) = (request.json(), Ledger::default());
    let tools = list(&body["tools"]);
    let bearer = format!("Bearer {KEY}");
    let (header, key, path, tools, schema) = match wire {
        Wire::Chat => ("authorization", &*bearer, "/v1/chat/completions", tools, "parameters"),
        Wire::Responses => ("authorization", &*bearer, "/v1/responses", tools, "parameters"),
        Wire::Anthropic => ("x-api-key", KEY, "/v1/messages", tools, "input_schema"),
        Wire::Gemini => (
            "x-goog-api-key",
            KEY,
            "/v1/models/scripted:",
            list(&body["tools"][0]["functionDeclarations"]),
            "parametersJsonSchema",
        ),
    };
    need(request.header(header) == Some(key), "wrong key")?;
    need(request.uri.path().starts_with(path), "wrong path")?;
    need(tools.len() <= 128 && body["tools"] != serde_json::json!([]), "1 to 128 tools, or none")?;
    need(body.get("tool_choice").is_none() || !tools.is_empty(), "tool_choice needs tools")?;
    for tool in tools.iter().map(|tool| tool.get("function").unwrap_or(tool)) {
        name(&tool["name"])?;
        let is_plain = ["$schema", "anyOf", "oneOf", "allOf"]
            .iter()
            .all(|keyword| tool[schema].get(keyword).is_none());
        need(
            tool[schema]["type"] == "object" && is_plain,
            "a schema's root must be a plain object",
        )?;
    }
    match wire {
        Wire::Chat => chat(&body, &mut ledger),
        Wire::Responses => responses(&body, &mut ledger),
        Wire::Anthropic => need(request.header("anthropic-version").is_some(), "no version")
            .and_then(|()| anthropic(&body, &mut ledger)),
        Wire::Gemini => gemini(&body, &mut ledger),
    }?;
    ledger.settled().map(|()| ledger.results)
}

fn chat(body: &Value, ledger: &mut Ledger) -> Checked {
    need(
        body["stream"] == true || body.get("stream_options").is_none(),
        "stream_options needs a stream",
    )?;
    let mut last_role = &Value::Null;
    for message in list(&body["messages"]) {
        if message["role"] == "tool" {
            ledger.answer(&message["tool_call_id"], &message["content"])?;
        } else {
            ledger.settled()?;
            need(message["role"] != *last_role, "roles must alternate")?;
        }
        for call in list(&message["tool_calls"]) {
            need(
                message["reasoning_content"].is_string() || body["model"] == LENIENT,
                "reasoning_content must be passed back",
            )?;
            name(&call["function"]["name"]).and(arguments(&call["function"]["arguments"]))?;
            ledger.call(&call["id"])?;
        }
        last_role = &message["role"];
    }
    Ok(())
}

fn responses(body: &Value, ledger: &mut Ledger) -> Checked {
    need(
        list(&body["tools"]).iter().all(|tool| tool["strict"] == false),
        "a strict schema must require every property",
    )?;
    let mut has_reasoned = false;
    for item in list(&body["input"]) {
        match item["type"].as_str() {
            Some("reasoning") => {
                need(
                    (body["store"] == false && item["encrypted_content"] == SIGNATURE)
                        || body["model"] == LENIENT,
                    "reasoning is not stored",
                )?;
                has_reasoned = true;
            }
            Some("function_call") => {
                need(
                    has_reasoned || item.get("id").is_none() || body["model"] == LENIENT,
                    "a call came without its reasoning",
                )?;
                name(&item["name"]).and(arguments(&item["arguments"]))?;
                ledger.call(&item["call_id"])?;
            }
            Some("function_call_output") => {
                has_reasoned = false;
                ledger.answer(&item["call_id"], &item["output"])?;
            }
            _ => ledger.settled()?,
        }
    }
    Ok(())
}

/// A signature that holds only after this system prompt, these tools and this many of the messages.
pub fn bound_signature(body: &Value, messages: usize) -> String {
    let mut hasher = DefaultHasher::new();
    (&body["system"], &body["tools"], &list(&body["messages"])[..messages]).hash(&mut hasher);
    format!("{SIGNATURE}{:016x}", hasher.finish())
}

fn anthropic(body: &Value, ledger: &mut Ledger) -> Checked {
    need(body["max_tokens"].is_u64(), "max_tokens is required")?;
    let messages = list(&body["messages"]);
    for (position, message) in messages.iter().enumerate() {
        need(message["role"] == ["user", "assistant"][position % 2], "roles must alternate")?;
        let blocks = list(&message["content"]);
        for block in blocks {
            match block["type"].as_str() {
                Some("text") => need(
                    block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
                    "blank text",
                )?,
                Some("thinking") => {
                    let signatures = [SIGNATURE.into(), bound_signature(body, position)];
                    need(
                        block["thinking"] == THOUGHT && blocks[1]["data"] == SIGNATURE,
                        "thinking must come back unchanged",
                    )?;
                    need(
                        signatures.iter().any(|known| block["signature"] == *known),
                        STALE_THINKING,
                    )?;
                }
                Some("tool_use") => {
                    name(&block["name"])
                        .and(need(block["input"].is_object(), "input must be an object"))?;
                    ledger.call(&block["id"])?;
                }
                Some("tool_result") => {
                    ledger.answer(&block["tool_use_id"], &block["content"])?;
                    let failed = ledger.results.last().unwrap().starts_with(r#"{"error_code""#);
                    need(block["is_error"] == failed, "is_error is wrong")?;
                }
                _ => {}
            }
        }
        if message["role"] == "user" {
            ledger.settled()?;
        }
    }
    Ok(())
}

fn gemini(body: &Value, ledger: &mut Ledger) -> Checked {
    for (position, content) in list(&body["contents"]).iter().enumerate() {
        need(
            content["role"] == ["user", "model"][position % 2]
                && !list(&content["parts"]).is_empty(),
            "roles must alternate",
        )?;
        for part in list(&content["parts"]) {
            if let Some(call) = part.get("functionCall") {
                let signatures = [SIGNATURE, "skip_thought_signature_validator"];
                need(
                    !ledger.open.is_empty()
                        || signatures.iter().any(|known| part["thoughtSignature"] == *known),
                    "missing signature",
                )?;
                name(&call["name"])
                    .and(need(call["args"].is_object(), "args must be an object"))?;
                ledger.open.push(call["name"].clone());
            }
            if let Some(reply) = part.get("functionResponse") {
                ledger.answer(
                    &reply["name"],
                    reply["response"].get("error").unwrap_or(&reply["response"]["output"]),
                )?;
            }
        }
        if content["role"] == "user" {
            ledger.settled()?;
        }
    }
    Ok(())
}
