//! Anthropic's Messages.

use serde_json::{Map, Value, json};

use super::fault::Fault;
use super::wire::{
    Assembler, Echo, OnText, Options, Wire, append, arguments_text, check_parts, items,
    result_text, text, window_is_full,
};
use crate::agent::{Call, CallResult, Ending, Message, Request, ToolChoice, Turn, Usage};
use crate::tool::{Format, is_name_char};

pub(super) struct Messages;

impl Wire for Messages {
    fn path(&self, _: Options<'_>) -> Vec<String> {
        vec!["messages".into()]
    }

    fn body(&self, request: Request<'_>, options: Options<'_>) -> Value {
        let messages = request.messages.iter().map(|message| match message {
            Message::User(text) => json!({"role": "user", "content": text}),
            Message::Assistant(turn) => json!({"role": "assistant", "content": assistant(turn, options)}),
            Message::Results(results) => {
                json!({"role": "user", "content": results.iter().map(|result| tool_result(result, options)).collect::<Value>()})
            }
        });
        let messages: Value = messages.collect();
        let mut body = json!({"model": options.model, "max_tokens": options.features.max_tokens, "messages": messages, "stream": options.stream});
        if let Some(system) = request.system {
            body["system"] = system.into();
        }
        if !request.tools.is_empty() {
            body["tools"] = Format::Anthropic.declare(request.tools);
            body["tool_choice"] = match request.tool_choice {
                ToolChoice::Auto => return body,
                ToolChoice::None => json!({"type": "none"}),
                ToolChoice::Required => json!({"type": "any"}),
                ToolChoice::Tool(name) => json!({"type": "tool", "name": name}),
            };
        }
        body
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Reply>::default()
    }
}

/// Other providers' ids have characters that this one refuses.
fn tool_use_id(id: &str) -> String {
    id.replace(|c| !is_name_char(c), "_")
}

fn assistant(turn: &Turn, options: Options<'_>) -> Vec<Value> {
    let mut blocks = options.raw(turn).and_then(Value::as_array).cloned().unwrap_or_else(|| {
        let calls = turn.calls.iter().map(|_| json!({"type": "tool_use"}));
        [json!({"type": "text", "text": turn.text})].into_iter().chain(calls).collect()
    });
    for (block, call) in
        blocks.iter_mut().filter(|block| block["type"] == "tool_use").zip(&turn.calls)
    {
        let Echo { name, arguments, .. } = Echo::of(call);
        (block["id"], block["name"], block["input"]) =
            (tool_use_id(&call.id).into(), name.into(), arguments);
    }
    // The service sends blank text blocks, and refuses them.
    blocks.retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
    blocks
}

fn tool_result(result: &CallResult, options: Options<'_>) -> Value {
    let content: Value = match options.images_of(result) {
        [] => result_text(result).into(),
        images => {
            let images = images.iter().map(|image| {
                json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}})
            });
            [json!({"type": "text", "text": result_text(result)})]
                .into_iter()
                .chain(images)
                .collect()
        }
    };
    json!({"type": "tool_result", "tool_use_id": tool_use_id(&result.id), "content": content, "is_error": result.is_error})
}

#[derive(Default)]
struct Reply {
    blocks: Vec<Block>,
    reason: String,
    usage: Map<String, Value>,
}

struct Block {
    index: Option<u64>,
    value: Value,
    streamed_input: String,
}

impl Reply {
    fn start(
        &mut self,
        index: Option<u64>,
        block: &Value,
        on_text: &OnText<'_>,
    ) -> Result<(), Fault> {
        if block.is_object() {
            if let Some(text) = block["text"].as_str()
                && !text.is_empty()
            {
                on_text(text);
            }
            self.blocks.push(Block { index, value: block.clone(), streamed_input: String::new() });
        }
        check_parts(self.blocks.len())
    }

    /// Counts are running totals, so the last of each stands.
    fn note(&mut self, reason: &Value, usage: &Value) {
        if let Some(reason) = reason.as_str() {
            self.reason = reason.into();
        }
        let counts =
            usage.as_object().into_iter().flatten().filter(|(_, count)| count.as_u64() > Some(0));
        self.usage.extend(counts.map(|(key, count)| (key.clone(), count.clone())));
    }
}

impl Assembler for Reply {
    fn push(&mut self, event: Value, on_text: &OnText<'_>) -> Result<bool, Fault> {
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        match text(&event["type"]) {
            "content_block_start" => self.start(index, &event["content_block"], on_text)?,
            "content_block_delta" => {
                let block =
                    self.blocks.iter_mut().rfind(|block| index.is_none() || block.index == index);
                let block = block.ok_or_else(|| {
                    Fault::transient("sent a piece of a block that it had not started")
                })?;
                for key in ["text", "thinking", "signature"] {
                    if let Some(piece) = delta[key].as_str() {
                        append(&mut block.value[key], piece);
                    }
                }
                if let Some(piece) = delta["text"].as_str() {
                    on_text(piece);
                }
                block.streamed_input += text(&delta["partial_json"]);
            }
            "message_delta" => self.note(&delta["stop_reason"], &event["usage"]),
            "message_stop" => return Ok(true),
            _ => {
                let message = event.get("message").unwrap_or(&event);
                for block in items(&message["content"]) {
                    self.start(None, block, on_text)?;
                }
                self.note(&message["stop_reason"], &message["usage"]);
            }
        }
        Ok(false)
    }

    fn usage(&self) -> Usage {
        let count = |key| self.usage.get(key).and_then(Value::as_u64).unwrap_or(0);
        let (read, written) =
            (count("cache_read_input_tokens"), count("cache_creation_input_tokens"));
        // Unlike the other formats, this one leaves the cache out of `input_tokens`.
        let input = count("input_tokens").saturating_add(read).saturating_add(written);
        Usage {
            cached_tokens: read,
            cache_write_tokens: written,
            ..Usage::new(input, count("output_tokens"))
        }
    }

    fn finish(self: Box<Self>, is_closed: bool) -> Result<Turn, Fault> {
        let usage = self.usage();
        let ending = match &*self.reason {
            "" if !is_closed => return Err(Fault::unfinished()),
            "" => Ending::without_reason(),
            "end_turn" | "tool_use" | "stop_sequence" => Ending::Complete,
            "max_tokens" => Ending::TokenLimit,
            "refusal" => Ending::Refused(self.reason),
            "model_context_window_exceeded" => window_is_full(usage)?,
            // Its calls may break their schemas, and must not run.
            reason @ "schema_enforcement_failed" => return Err(Fault::ended_with(reason)),
            _ => Ending::Other(self.reason),
        };
        let mut turn = Turn { ending, ..Turn::default() };
        let mut blocks = Vec::new();
        for Block { mut value, streamed_input, .. } in self.blocks {
            let input = if streamed_input.is_empty() {
                arguments_text(&value["input"])
            } else {
                streamed_input
            };
            match text(&value["type"]) {
                "text" => turn.text += text(&value["text"]),
                "tool_use" => {
                    turn.calls.push(Call::new(text(&value["id"]), text(&value["name"]), &input))
                }
                _ => {}
            }
            if let Ok(input) = serde_json::from_str(&input) {
                value["input"] = input;
            }
            blocks.push(value);
        }
        Ok(Turn { usage, raw: blocks.into(), ..turn })
    }
}
