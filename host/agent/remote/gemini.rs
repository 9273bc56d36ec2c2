//! Gemini's generateContent.

use serde_json::{Value, json};

use super::fault::Fault;
use super::wire::{
    Assembler, Echo, OnText, Options, Wire, append, arguments_text, check_parts, echo_name, items,
    result_text, text, tokens,
};
use crate::agent::{Call, CallResult, Ending, Message, Request, ToolChoice, Turn, Usage};
use crate::tool::Format;

/// What Google says to send with a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
const FILTERS: [&str; 9] = [
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED",
    "SPII",
    "ESCALATION",
    "MODEL_ARMOR",
    "PUP_LIMITED",
];

pub(super) struct GenerateContent;

impl Wire for GenerateContent {
    fn path(&self, options: Options<'_>) -> Vec<String> {
        let method = if options.stream { "streamGenerateContent" } else { "generateContent" };
        vec!["models".into(), format!("{}:{method}", options.model.trim_start_matches("models/"))]
    }

    fn body(&self, request: Request<'_>, options: Options<'_>) -> Value {
        let mut contents: Vec<Value> = Vec::new();
        for message in request.messages {
            let (role, parts) = match message {
                Message::User(text) => ("user", vec![json!({"text": text})]),
                Message::Assistant(turn) => ("model", assistant(turn, options)),
                Message::Results(results) => {
                    let before =
                        contents.last().map_or(&[][..], |content| items(&content["parts"]));
                    let calls = before.iter().filter_map(|part| part.get("functionCall"));
                    (
                        "user",
                        results
                            .iter()
                            .zip(calls)
                            .map(|(result, call)| response(result, call, options))
                            .collect(),
                    )
                }
            };
            contents.push(json!({"role": role, "parts": parts}));
        }
        let mut body = json!({"contents": contents});
        if let Some(system) = request.system {
            body["systemInstruction"] = json!({"parts": [{"text": system}]});
        }
        if !request.tools.is_empty() {
            body["tools"] = Format::Gemini.declare(request.tools);
            body["toolConfig"]["functionCallingConfig"] = match request.tool_choice {
                ToolChoice::Auto => json!({"mode": "AUTO"}),
                ToolChoice::None => json!({"mode": "NONE"}),
                ToolChoice::Required => json!({"mode": "ANY"}),
                ToolChoice::Tool(name) => json!({"mode": "ANY", "allowedFunctionNames": [name]}),
            };
        }
        body
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Reply>::default()
    }
}

fn assistant(turn: &Turn, options: Options<'_>) -> Vec<Value> {
    let mut parts = options.raw(turn).and_then(Value::as_array).cloned().unwrap_or_else(|| {
        let said = (!turn.text.is_empty()).then(|| json!({"text": turn.text}));
        said.into_iter()
            .chain(
                turn.calls
                    .iter()
                    .map(|_| json!({"functionCall": {}, "thoughtSignature": NO_SIGNATURE})),
            )
            .collect()
    });
    let sent = parts.iter_mut().filter_map(|part| part.get_mut("functionCall")?.as_object_mut());
    for (sent, call) in sent.zip(&turn.calls) {
        let Echo { name, arguments, .. } = Echo::of(call);
        sent.extend([("name".into(), name.into()), ("args".into(), arguments)]);
        // Where the service gave no id, results go by order.
        if let Some(id) = sent.get_mut("id") {
            *id = call.id.as_str().into();
        }
    }
    parts
}

fn response(result: &CallResult, call: &Value, options: Options<'_>) -> Value {
    let content = match serde_json::from_str::<Value>(&result.text) {
        Ok(error) if result.is_error => json!({"error": error}),
        _ => json!({"output": result_text(result)}),
    };
    let mut response = json!({"name": echo_name(&result.name), "response": content});
    if let Some(id) = call.get("id") {
        response["id"] = id.clone();
    }
    if let images @ [_, ..] = options.images_of(result) {
        response["parts"] = images
            .iter()
            .map(|image| json!({"inlineData": {"mimeType": image.media_type, "data": image.data}}))
            .collect();
    }
    json!({"functionResponse": response})
}

#[derive(Default)]
struct Reply {
    turn: Turn,
    parts: Vec<Value>,
    reason: String,
    blocked: String,
}

impl Assembler for Reply {
    fn push(&mut self, event: Value, on_text: &OnText<'_>) -> Result<bool, Fault> {
        let (candidate, counts) = (&event["candidates"][0], &event["usageMetadata"]);
        let input = tokens(counts, &["promptTokenCount", "toolUsePromptTokenCount"]);
        let usage =
            Usage::new(input, tokens(counts, &["candidatesTokenCount", "thoughtsTokenCount"]));
        if usage.total() > 0 {
            self.turn.usage =
                Usage { cached_tokens: tokens(counts, &["cachedContentTokenCount"]), ..usage };
        }
        if let Some(reason) = candidate["finishReason"].as_str() {
            self.reason = reason.to_uppercase();
        }
        self.blocked += text(&event["promptFeedback"]["blockReason"]);

        let is_plain = |part: &Value| {
            part.as_object().is_some_and(|fields| fields.len() == 1) && part["text"].is_string()
        };
        for part in items(&candidate["content"]["parts"]).iter().filter(|part| part.is_object()) {
            let (piece, call) = (text(&part["text"]), &part["functionCall"]);
            if call.is_object() {
                self.turn.calls.push(Call::new(
                    text(&call["id"]),
                    text(&call["name"]),
                    arguments_text(&call["args"]),
                ));
            } else if part["thought"] != true && !piece.is_empty() {
                self.turn.text += piece;
                on_text(piece);
            }
            // A signature belongs to its own part, so only bare text is joined.
            match self.parts.last_mut() {
                Some(last) if is_plain(last) && is_plain(part) => append(&mut last["text"], piece),
                _ if is_plain(part) && piece.is_empty() => {}
                _ => self.parts.push(part.clone()),
            }
        }
        check_parts(self.turn.calls.len()).map(|()| false)
    }

    fn usage(&self) -> Usage {
        self.turn.usage
    }

    fn finish(self: Box<Self>, _: bool) -> Result<Turn, Fault> {
        let ending = match &*self.reason {
            _ if !self.blocked.is_empty() => Ending::Refused(self.blocked),
            "" => return Err(Fault::unfinished()),
            "STOP" => Ending::Complete,
            "MAX_TOKENS" | "CONTINUATION" => Ending::TokenLimit,
            reason if reason.starts_with("MALFORMED") => {
                return Err(Fault::ended_with(reason));
            }
            reason if FILTERS.iter().any(|filter| reason.contains(filter)) => {
                Ending::Refused(self.reason)
            }
            _ => Ending::Other(self.reason),
        };
        Ok(Turn { ending, raw: self.parts.into(), ..self.turn })
    }
}
