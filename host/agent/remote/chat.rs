//! Chat Completions, as OpenAI defines it and many servers bend it.

use serde_json::{Map, Value, json};

use super::Provider;
use super::fault::Fault;
use super::wire::{
    Assembler, Echo, OnText, Options, Wire, append, arguments_text, check_parts, data_url, items,
    result_text, text, tokens, window_is_full, with_cache_details,
};
use crate::agent::{Call, CallResult, Ending, Message, Request, ToolChoice, Turn, Usage};
use crate::tool::Format;

pub(super) struct ChatCompletions;

impl Wire for ChatCompletions {
    fn path(&self, _: Options<'_>) -> Vec<String> {
        vec!["chat".into(), "completions".into()]
    }

    fn body(&self, request: Request<'_>, options: Options<'_>) -> Value {
        let mut messages: Vec<_> =
            request.system.iter().map(|text| json!({"role": "system", "content": text})).collect();
        for message in request.messages {
            match message {
                Message::User(text) => messages.push(json!({"role": "user", "content": text})),
                Message::Assistant(turn) => messages.push(assistant(turn, options)),
                Message::Results(all) => messages.extend(results(all, options)),
            }
        }
        let mut body =
            json!({"model": options.model, "messages": messages, "stream": options.stream});
        if options.stream {
            body["stream_options"] = json!({"include_usage": true});
        }
        if !request.tools.is_empty() {
            body["tools"] = Format::OpenAiChat.declare(request.tools);
            body["tool_choice"] = match request.tool_choice {
                ToolChoice::Auto => return body,
                ToolChoice::None => json!("none"),
                ToolChoice::Required => json!("required"),
                ToolChoice::Tool(name) => json!({"type": "function", "function": {"name": name}}),
            };
        }
        body
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Reply>::default()
    }
}

fn assistant(turn: &Turn, options: Options<'_>) -> Value {
    let mut message =
        options.raw(turn).filter(|raw| raw.is_object()).cloned().unwrap_or_else(|| json!({}));
    let extras = message
        .as_object_mut()
        .and_then(|fields| fields.shift_remove("tool_calls"))
        .unwrap_or_default();
    message["role"] = "assistant".into();
    message["content"] = turn.text.as_str().into();
    if options.provider == Provider::DeepSeek {
        append(&mut message["reasoning_content"], "");
    }
    let calls = turn.calls.iter().enumerate().map(|(position, call)| {
        let Echo { name, arguments_text, .. } = Echo::of(call);
        let mut echoed = json!({"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments_text}});
        if let Some(extra) = extras[position].get("extra_content") {
            echoed["extra_content"] = extra.clone();
        }
        echoed
    });
    if !turn.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    message
}

/// A tool's message holds only text, so images follow as the user's.
fn results(results: &[CallResult], options: Options<'_>) -> Vec<Value> {
    let (mut messages, mut pictures) = (Vec::new(), Vec::new());
    for result in results {
        messages.push(
            json!({"role": "tool", "tool_call_id": result.id, "content": result_text(result)}),
        );
        for image in options.images_of(result) {
            pictures.push(json!({"type": "text", "text": format!("An image from the tool call {}:", result.id)}));
            pictures.push(json!({"type": "image_url", "image_url": {"url": data_url(image)}}));
        }
    }
    if !pictures.is_empty() {
        messages.push(json!({"role": "user", "content": pictures}));
    }
    messages
}

#[derive(Default)]
struct Reply {
    text: String,
    refusal: String,
    /// The fields that must go back, such as `reasoning_content`.
    kept: Map<String, Value>,
    details: Vec<Value>,
    calls: Vec<PartialCall>,
    /// The call that the last fragment belonged to.
    current: usize,
    reason: Option<String>,
    is_whole: bool,
    usage: Usage,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    call: Call,
    extra: Map<String, Value>,
}

impl PartialCall {
    fn is_complete(&self) -> bool {
        let arguments = &self.call.arguments;
        arguments.trim_end().ends_with('}')
            && serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok()
    }
}

impl Assembler for Reply {
    fn push(&mut self, event: Value, on_text: &OnText<'_>) -> Result<bool, Fault> {
        let counts = &event["usage"];
        let usage =
            Usage::new(tokens(counts, &["prompt_tokens"]), tokens(counts, &["completion_tokens"]));
        if usage.total() > 0 {
            self.usage = with_cache_details(usage, &counts["prompt_tokens_details"]);
            // DeepSeek's own name for it.
            let hits = tokens(counts, &["prompt_cache_hit_tokens"]);
            self.usage.cached_tokens = self.usage.cached_tokens.max(hits);
        }
        let first = items(&event["choices"])
            .iter()
            .find(|choice| choice["index"].as_u64().unwrap_or(0) == 0);
        let Some(choice) = first else { return Ok(false) };
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            // A cut stays a cut, whatever a later chunk says.
            self.reason = self
                .reason
                .take()
                .filter(|earlier| earlier == "length")
                .or(Some(reason.to_lowercase()));
        }
        self.is_whole = !choice["delta"].is_object();
        let delta = if self.is_whole { &choice["message"] } else { &choice["delta"] };
        // A stream's last chunk may repeat the message that its deltas have built.
        if self.is_whole && !(self.text.is_empty() && self.calls.is_empty()) {
            return Ok(false);
        }

        let listed = items(&delta["content"])
            .iter()
            .filter(|part| part["type"] == "text")
            .map(|part| text(&part["text"]));
        for piece in listed.chain(delta["content"].as_str()).filter(|piece| !piece.is_empty()) {
            self.text += piece;
            on_text(piece);
        }
        self.refusal += text(&delta["refusal"]);
        for key in ["reasoning_content", "reasoning"] {
            if let Some(piece) = delta[key].as_str() {
                append(self.kept.entry(key).or_insert(Value::Null), piece);
            }
        }
        if let Some(extra) = delta.get("extra_content").filter(|extra| !extra.is_null()) {
            self.kept.insert("extra_content".into(), extra.clone());
        }
        for fragment in items(&delta["reasoning_details"]) {
            self.add_detail(fragment);
        }
        for fragment in items(&delta["tool_calls"]) {
            self.add_to_call(fragment);
            check_parts(self.calls.len())?;
        }
        Ok(false)
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(mut self: Box<Self>, is_closed: bool) -> Result<Turn, Fault> {
        let ending = match self.reason.as_deref() {
            _ if !self.refusal.is_empty() => Ending::Refused(self.refusal),
            None if !is_closed => return Err(Fault::unfinished()),
            None if self.is_whole => Ending::Complete,
            None => Ending::without_reason(),
            Some(
                "stop" | "tool_calls" | "function_call" | "end_turn" | "tool_use" | "stop_sequence"
                | "eos" | "eos_token" | "complete" | "completed" | "end" | "tool_call",
            ) => Ending::Complete,
            Some("model_length") => window_is_full(self.usage)?,
            Some("length" | "max_tokens") => Ending::TokenLimit,
            Some(reason @ ("content_filter" | "sensitive")) => Ending::Refused(reason.into()),
            Some(reason)
                if ["error", "abort", "insufficient"].iter().any(|word| reason.contains(word)) =>
            {
                return Err(Fault::ended_with(reason));
            }
            Some(reason) => Ending::Other(reason.into()),
        };
        if !self.details.is_empty() {
            self.kept.insert("reasoning_details".into(), self.details.into());
        }
        self.calls.retain(|partial| partial.call != Call::default());
        // Fragments of parallel calls may start out of order.
        if self.calls.iter().all(|partial| partial.index.is_some()) {
            self.calls.sort_by_key(|partial| partial.index);
        }
        let (calls, extras): (_, Vec<Value>) =
            self.calls.into_iter().map(|partial| (partial.call, partial.extra.into())).unzip();
        self.kept.insert("tool_calls".into(), extras.into());
        Ok(Turn { ending, usage: self.usage, raw: self.kept.into(), ..Turn::new(self.text, calls) })
    }
}

impl Reply {
    /// Text comes in fragments, and its signature in the last. Encrypted entries come whole.
    fn add_detail(&mut self, fragment: &Value) {
        let Some(fields) = fragment.as_object() else { return };
        let continues = |last: &&mut Value| {
            !self.is_whole
                && fragment.get("data").is_none()
                && text(&last["signature"]).is_empty()
                && ["type", "index"].iter().all(|key| last[key] == fragment[key])
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(fragment.clone());
        };
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match (key.as_str(), value) {
                ("text" | "summary", Value::String(piece)) => append(&mut last[key], piece),
                _ => last[key] = value.clone(),
            }
        }
    }

    fn add_to_call(&mut self, fragment: &Value) {
        let function = fragment.get("function").unwrap_or(fragment);
        let id = if fragment["id"].is_number() {
            fragment["id"].to_string()
        } else {
            text(&fragment["id"]).into()
        };
        let (index, name, arguments) = (
            fragment["index"].as_u64(),
            text(&function["name"]),
            arguments_text(&function["arguments"]),
        );
        self.current = self.owner(index, &id, name, &arguments).unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let partial = &mut self.calls[self.current];
        if partial.call.id.is_empty() {
            partial.call.id = id;
        }
        // Some servers repeat the name in each fragment, and a few split it.
        if partial.call.name != name {
            partial.call.name += name;
        }
        // Others send `{}` first, or all the arguments again at the end.
        if arguments.starts_with('{')
            && (partial.call.arguments == "{}"
                || (partial.call.arguments == arguments && partial.is_complete()))
        {
            partial.call.arguments.clear();
        }
        partial.call.arguments += &arguments;
        if let Some(extra) = fragment.get("extra_content").filter(|extra| !extra.is_null()) {
            partial.extra.insert("extra_content".into(), extra.clone());
        }
    }

    /// The call that a fragment continues, or `None` if it starts one.
    fn owner(&self, index: Option<u64>, id: &str, name: &str, arguments: &str) -> Option<usize> {
        if self.is_whole {
            return None;
        }
        let at_index = |partial: &PartialCall| {
            index.is_none() || partial.index.is_none() || partial.index == index
        };
        let by_id = self.calls.iter().rposition(|partial| {
            !id.is_empty() && partial.call.id == id && (at_index(partial) || name.is_empty())
        });
        let by_place = || match self.calls.get(self.current) {
            Some(current) if at_index(current) => Some(self.current),
            _ => self.calls.iter().rposition(at_index),
        };
        let position = by_id.or_else(by_place)?;
        let known = &self.calls[position];
        // Only a fragment with a name can start a call.
        let starts_another = match (name, &*known.call.name) {
            ("", _) | (_, "") => false,
            _ if by_id.is_some()
                && (known.call.arguments == arguments || known.call.arguments == "{}")
                && known.call.name == name =>
            {
                false
            }
            _ if by_id.is_none() && !id.is_empty() && !known.call.id.is_empty() => true,
            (name, known_name) => {
                (name != known_name || arguments.starts_with('{')) && known.is_complete()
            }
        };
        (!starts_another).then_some(position)
    }
}
