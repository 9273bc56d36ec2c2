//! OpenAI's Responses, without state on the server.

use serde_json::{Value, json};

use super::fault::Fault;
use super::wire::{
    Assembler, Echo, OnText, Options, Wire, append, arguments_text, check_parts, data_url, items,
    result_text, text, tokens, with_cache_details,
};
use crate::agent::{Call, CallResult, Ending, Message, Request, ToolChoice, Turn, Usage};
use crate::tool::Format;

pub(super) struct Responses;

impl Wire for Responses {
    fn path(&self, _: Options<'_>) -> Vec<String> {
        vec!["responses".into()]
    }

    fn body(&self, request: Request<'_>, options: Options<'_>) -> Value {
        let mut input = Vec::new();
        for message in request.messages {
            match message {
                Message::User(text) => input.push(json!({"role": "user", "content": text})),
                Message::Assistant(turn) => input.extend(assistant(turn, options)),
                Message::Results(results) => {
                    input.extend(results.iter().map(|result| output(result, options)))
                }
            }
        }
        let mut body = json!({
            "model": options.model,
            "input": input,
            "stream": options.stream,
            "store": false,
            "include": ["reasoning.encrypted_content"],
        });
        if let Some(system) = request.system {
            body["instructions"] = system.into();
        }
        if !request.tools.is_empty() {
            body["tools"] = Format::OpenAiResponses.declare(request.tools);
            body["tool_choice"] = match request.tool_choice {
                ToolChoice::Auto => return body,
                ToolChoice::None => json!("none"),
                ToolChoice::Required => json!("required"),
                ToolChoice::Tool(name) => json!({"type": "function", "name": name}),
            };
        }
        body
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Reply>::default()
    }
}

fn is_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

fn assistant(turn: &Turn, options: Options<'_>) -> Vec<Value> {
    let mut sent = options.raw(turn).and_then(Value::as_array).cloned().unwrap_or_else(|| {
        let said =
            (!turn.text.is_empty()).then(|| json!({"role": "assistant", "content": turn.text}));
        said.into_iter()
            .chain(turn.calls.iter().map(|_| json!({"type": "function_call"})))
            .collect()
    });
    for (item, call) in sent.iter_mut().filter(|item| is_call(item)).zip(&turn.calls) {
        let Echo { name, arguments_text, .. } = Echo::of(call);
        (item["call_id"], item["name"], item["arguments"]) =
            (call.id.as_str().into(), name.into(), arguments_text.into());
    }
    // Reasoning that leads to nothing, as in a turn that was cut off, is refused.
    while sent.pop_if(|item| item["type"] == "reasoning").is_some() {}
    sent
}

fn output(result: &CallResult, options: Options<'_>) -> Value {
    let output: Value = match options.images_of(result) {
        [] => result_text(result).into(),
        images => {
            let images = images
                .iter()
                .map(|image| json!({"type": "input_image", "image_url": data_url(image)}));
            [json!({"type": "input_text", "text": result_text(result)})]
                .into_iter()
                .chain(images)
                .collect()
        }
    };
    json!({"type": "function_call_output", "call_id": result.id, "output": output})
}

#[derive(Default)]
struct Reply {
    /// Each with its `output_index`. They count only if the last event does not list them.
    items: Vec<(Value, Value)>,
    streamed_text: String,
    response: Option<Value>,
}

impl Reply {
    fn item(&mut self, id: &Value, index: &Value) -> Option<&mut Value> {
        let by_id = self.items.iter().rposition(|(_, item)| !id.is_null() && item["id"] == *id);
        let position = by_id.or_else(|| {
            self.items
                .iter()
                .rposition(|(known, item)| known == index && (id.is_null() || item["id"].is_null()))
        })?;
        Some(&mut self.items[position].1)
    }
}

impl Assembler for Reply {
    fn push(&mut self, event: Value, on_text: &OnText<'_>) -> Result<bool, Fault> {
        let (index, item) = (&event["output_index"], &event["item"]);
        match text(&event["type"]) {
            "response.output_item.added" if item.is_object() => {
                self.items.push((index.clone(), item.clone()))
            }
            "response.output_item.done" if item.is_object() => {
                match self.item(&item["id"], index) {
                    Some(known) => *known = item.clone(),
                    None => self.items.push((index.clone(), item.clone())),
                }
            }
            "response.function_call_arguments.delta" => {
                if let Some(item) = self.item(&event["item_id"], index) {
                    append(&mut item["arguments"], text(&event["delta"]));
                }
            }
            "response.output_text.delta" => {
                self.streamed_text += text(&event["delta"]);
                on_text(text(&event["delta"]));
            }
            "response.completed" | "response.incomplete" => {
                self.response = Some(event["response"].clone())
            }
            "response.failed" => {
                self.response = Some(event["response"].clone());
                return Err(Fault::transient("reported that the response failed"));
            }
            _ if event["output"].is_array() => self.response = Some(event),
            _ => {}
        }
        check_parts(self.items.len())?;
        Ok(self.response.is_some())
    }

    fn usage(&self) -> Usage {
        let counts = self.response.as_ref().map_or(&Value::Null, |response| &response["usage"]);
        let usage =
            Usage::new(tokens(counts, &["input_tokens"]), tokens(counts, &["output_tokens"]));
        with_cache_details(usage, &counts["input_tokens_details"])
    }

    fn finish(self: Box<Self>, _: bool) -> Result<Turn, Fault> {
        let usage = self.usage();
        let response = self.response.ok_or_else(Fault::unfinished)?;
        let mut output = match items(&response["output"]) {
            [] => self.items.into_iter().map(|(_, item)| item).collect(),
            listed => listed.to_vec(),
        };
        let said = |output: &[Value], key: &str| -> String {
            let parts = output
                .iter()
                .filter(|item| item["type"] == "message")
                .flat_map(|item| items(&item["content"]));
            parts.map(|part| text(&part[key])).collect()
        };
        let (mut answer, refusal) = (said(&output, "text"), said(&output, "refusal"));
        if answer.is_empty() && !self.streamed_text.is_empty() {
            answer = self.streamed_text;
            output.retain(|item| item["type"] != "message");
            output.insert(
                output.iter().position(is_call).unwrap_or(output.len()),
                json!({"role": "assistant", "content": answer}),
            );
        }
        let ending =
            match (text(&response["status"]), text(&response["incomplete_details"]["reason"])) {
                _ if !refusal.is_empty() => Ending::Refused(refusal),
                ("completed" | "", "") => Ending::Complete,
                (_, "max_output_tokens") | ("incomplete", "") => Ending::TokenLimit,
                (_, reason @ "content_filter") => Ending::Refused(reason.into()),
                (status, "") => {
                    return Err(Fault::transient(format!("left the response `{status}`")));
                }
                (_, reason) => Ending::Other(reason.into()),
            };
        let calls = output.iter().filter(|item| is_call(item));
        let calls = calls
            .map(|item| {
                Call::new(
                    text(&item["call_id"]),
                    text(&item["name"]),
                    arguments_text(&item["arguments"]),
                )
            })
            .collect();
        Ok(Turn { ending, usage, raw: output.into(), ..Turn::new(answer, calls) })
    }
}
