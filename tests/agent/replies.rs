//! A turn as each service sends it. Every one reasons first, and signs its reasoning.

use serde_json::{Value, json};

use super::model::{Say, Wire};

pub const THOUGHT: &str = "Let me think.";
pub const SIGNATURE: &str = "c2lnbmVk";

/// A stream's events, or a whole reply as one.
pub fn events(wire: Wire, say: &Say, turn: usize, stream: bool) -> Vec<Value> {
    let calls: Vec<_> = say
        .calls
        .iter()
        .enumerate()
        .map(|(n, (name, arguments))| (format!("call_{turn}_{n}"), &**name, &**arguments))
        .collect();
    let build = match wire {
        Wire::Chat => chat,
        Wire::Responses => responses,
        Wire::Anthropic => anthropic,
        Wire::Gemini => gemini,
    };
    let (whole, events) = build(say, &calls);
    if stream { events } else { vec![whole] }
}

pub fn stream(wire: Wire, events: &[Value]) -> String {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\r\n\r\n"),
    };
    events.iter().map(frame).collect::<String>()
        + if wire == Wire::Chat { "data: [DONE]\n\n" } else { "" }
}

type Calls<'a> = [(String, &'a str, &'a str)];

fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}

fn parsed(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or_else(|_| json!({}))
}

fn chat(say: &Say, calls: &Calls) -> (Value, Vec<Value>) {
    let reason = if say.cut_off {
        "length"
    } else if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
    let wrap = |object, choices, usage| json!({"id": "c", "object": object, "created": 1, "model": "scripted", "choices": choices, "usage": usage});
    let chunk = |delta, reason: Option<&str>| {
        wrap(
            "chat.completion.chunk",
            json!([{"index": 0, "delta": delta, "finish_reason": reason}]),
            Value::Null,
        )
    };
    let mut events: Vec<_> = halves(THOUGHT)
        .map(|half| chunk(json!({"role": "assistant", "reasoning_content": half}), None))
        .collect();
    events.extend(halves(&say.text).map(|half| chunk(json!({"content": half}), None)));
    let mut message = json!({"role": "assistant", "content": say.text, "reasoning_content": THOUGHT, "tool_calls": []});
    for (index, (id, name, arguments)) in calls.iter().enumerate() {
        let fragment = |call: Value| chunk(json!({"tool_calls": [call]}), None);
        events.push(fragment(json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}})));
        events.extend(
            halves(arguments)
                .map(|half| fragment(json!({"index": index, "function": {"arguments": half}}))),
        );
        message["tool_calls"].as_array_mut().unwrap().push(json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}));
    }
    events.extend([
        chunk(json!({}), Some(reason)),
        wrap("chat.completion.chunk", json!([]), usage.clone()),
    ]);
    (
        wrap(
            "chat.completion",
            json!([{"index": 0, "message": message, "finish_reason": reason}]),
            usage,
        ),
        events,
    )
}

fn responses(say: &Say, calls: &Calls) -> (Value, Vec<Value>) {
    let mut output = vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}),
    ];
    if !say.text.is_empty() {
        let content = json!([{"type": "output_text", "text": say.text, "annotations": []}]);
        output.push(json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}));
    }
    output.extend(calls.iter().map(|(id, name, arguments)| {
        json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments, "status": "completed"})
    }));
    let mut events = Vec::new();
    for (index, item) in output.iter().enumerate() {
        let mut started = item.clone();
        started.get_mut("arguments").into_iter().for_each(|arguments| *arguments = json!(""));
        started.get_mut("content").into_iter().for_each(|content| *content = json!([]));
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": started}),
        );
        events.extend(halves(item["content"][0]["text"].as_str().unwrap_or("")).map(|half| {
            json!({"type": "response.output_text.delta", "output_index": index, "item_id": item["id"], "content_index": 0, "delta": half, "logprobs": []})
        }));
        events.extend(halves(item["arguments"].as_str().unwrap_or("")).map(|half| {
            json!({"type": "response.function_call_arguments.delta", "output_index": index, "item_id": item["id"], "delta": half})
        }));
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let status = if say.cut_off { "incomplete" } else { "completed" };
    let response = json!({
        "id": "resp_1", "object": "response", "created_at": 1, "model": "scripted", "status": status, "output": output,
        "error": null, "incomplete_details": say.cut_off.then(|| json!({"reason": "max_output_tokens"})),
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "usage": {
            "input_tokens": 100, "output_tokens": 10, "total_tokens": 110,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 4},
        },
    });
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    events
        .iter_mut()
        .enumerate()
        .for_each(|(number, event)| event["sequence_number"] = number.into());
    (response, events)
}

fn anthropic(say: &Say, calls: &Calls) -> (Value, Vec<Value>) {
    let pieces = |kind: &str, key: &str, text: &str| {
        halves(text).map(|half| json!({"type": kind, key: half})).collect::<Vec<_>>()
    };
    let redacted = json!({"type": "redacted_thinking", "data": SIGNATURE});
    // Each block whole, as it starts, and its deltas.
    let mut blocks = vec![
        (
            json!({"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}),
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            [
                pieces("thinking_delta", "thinking", THOUGHT),
                vec![json!({"type": "signature_delta", "signature": SIGNATURE})],
            ]
            .concat(),
        ),
        (redacted.clone(), redacted, Vec::new()),
        (
            json!({"type": "text", "text": say.text}),
            json!({"type": "text", "text": ""}),
            pieces("text_delta", "text", &say.text),
        ),
    ];
    blocks.extend(calls.iter().map(|(id, name, arguments)| {
        let block = |input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
        (
            block(parsed(arguments)),
            block(json!({})),
            pieces("input_json_delta", "partial_json", arguments),
        )
    }));
    let reason = if say.cut_off {
        "max_tokens"
    } else if calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    let message = |content: Vec<Value>, reason: Option<&str>, output| {
        let usage =
            json!({"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": output});
        json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": content, "stop_reason": reason, "usage": usage})
    };
    let mut events =
        vec![json!({"type": "message_start", "message": message(Vec::new(), None, 1)})];
    for (index, (_, start, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}}));
    events.push(json!({"type": "message_stop"}));
    (message(blocks.into_iter().map(|(whole, ..)| whole).collect(), Some(reason), 10), events)
}

fn gemini(say: &Say, calls: &Calls) -> (Value, Vec<Value>) {
    let mut parts = vec![json!({"text": THOUGHT, "thought": true})];
    parts.extend(halves(&say.text).map(|half| json!({"text": half})));
    let signed = parts.len();
    parts.extend(calls.iter().map(
        |(_, name, arguments)| json!({"functionCall": {"name": name, "args": parsed(arguments)}}),
    ));
    if calls.is_empty() {
        parts.push(json!({"text": ""}));
    }
    parts[signed]["thoughtSignature"] = SIGNATURE.into();
    let reply = |parts: &[Value], is_last: bool| {
        let mut reply = json!({"candidates": [{"content": {"role": "model", "parts": parts}}], "usageMetadata": {"promptTokenCount": 100}});
        if is_last {
            reply["candidates"][0]["finishReason"] =
                if say.cut_off { "MAX_TOKENS" } else { "STOP" }.into();
            reply["usageMetadata"] = json!({"promptTokenCount": 100, "candidatesTokenCount": 6, "thoughtsTokenCount": 4});
        }
        reply
    };
    (
        reply(&parts, true),
        (0..parts.len()).map(|at| reply(&parts[at..=at], at + 1 == parts.len())).collect(),
    )
}

/// A whole reply with one call, whose arguments stay as they are written here.
pub fn whole_call(wire: Wire, tool: &str, arguments: &str) -> String {
    let stand_in = r#"{"as":"written"}"#;
    let say = Say { calls: vec![(tool.into(), stand_in.into())], ..Say::default() };
    let reply = events(wire, &say, 1, false)[0].to_string();
    reply
        .replace(stand_in, arguments)
        .replace(&json!(stand_in).to_string(), &json!(arguments).to_string())
}
