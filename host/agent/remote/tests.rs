//! Streams as real servers bend them.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::agent::{Call, ToolChoice};

fn assemble(provider: Provider, packets: Vec<Bytes>) -> Result<Turn, Fault> {
    let body = stream::iter(packets).map(Ok).boxed();
    reply::assemble(body, provider.wire().assembler(), &|_| {}, &|_| {}).now_or_never().unwrap()
}

fn frames(events: &[Value]) -> String {
    events.iter().map(|event| format!(": keep-alive\r\n\r\ndata: {event}\r\n\r\n")).collect()
}

fn chat_stream(deltas: &[Value]) -> String {
    let chunks: Vec<_> =
        deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect();
    frames(&chunks) + &frames(&[json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})])
}

fn chat_turn(deltas: &[Value]) -> Turn {
    assemble(Provider::OpenRouter, vec![chat_stream(deltas).into()]).unwrap()
}

/// Each fragment is an index, an id, a name and arguments.
fn calls_from(fragments: Value) -> Vec<Call> {
    let delta = |part: &Value| json!({"tool_calls": [{"index": part[0], "id": part[1], "function": {"name": part[2], "arguments": part[3]}}]});
    chat_turn(&fragments.as_array().unwrap().iter().map(delta).collect::<Vec<_>>()).calls
}

#[test]
fn fragments_find_their_calls_however_they_are_labelled() {
    let (x, y) = (r#"{"x":1}"#, r#"{"y":2}"#);
    let labelled = [
        (
            "no index",
            json!([
                [null, "a", "f", "{\"x\""],
                [null, "b", "g", "{\"y\""],
                [null, "a", null, ":1}"],
                [null, "b", null, ":2}"]
            ]),
        ),
        (
            "one index for all",
            json!([
                [0, "a", "f", "{\"x\""],
                [0, null, null, ":1}"],
                [0, "b", "g", "{\"y\""],
                [0, "", "", ":2}"]
            ]),
        ),
        (
            "interleaved, from 1",
            json!([
                [2, "b", "g", "{\"y\""],
                [1, "a", "f", "{\"x\""],
                [2, null, null, ":2}"],
                [1, null, null, ":1}"]
            ]),
        ),
        (
            "labels repeated",
            json!([
                [0, "a", "f", "{\"x\""],
                [0, "a", "f", ":1}"],
                [1, "b", "g", ""],
                [1, "b", "g", y]
            ]),
        ),
        (
            "a new id for each fragment",
            json!([[0, "a", "f", "{\"x\""], [0, "z", null, ":1}"], [1, "b", "g", y]]),
        ),
        ("arguments as objects", json!([[0, "a", "f", {"x": 1}], [1, "b", "g", {"y": 2}]])),
        (
            "a placeholder first, and all again last",
            json!([[0, "a", "f", "{}"], [0, null, null, x], [1, "b", "g", y], [1, "b", "g", y]]),
        ),
        (
            "the name and id late",
            json!([
                [0, null, null, "{\"x\""],
                [0, "a", "f", ":1}"],
                [1, "b", "g", y],
                [2, null, null, null]
            ]),
        ),
    ];
    for (deviation, fragments) in labelled {
        assert_eq!(
            calls_from(fragments),
            [Call::new("a", "f", x), Call::new("b", "g", y)],
            "{deviation}"
        );
    }
    for id in ["", "same"] {
        for indexes in [json!([null, null]), json!([0, 0]), json!([0, 1])] {
            let calls = calls_from(json!([[indexes[0], id, "f", x], [indexes[1], id, "f", y]]));
            assert_eq!(calls, [Call::new(id, "f", x), Call::new(id, "f", y)], "{id:?} {indexes}");
        }
    }
}

#[test]
fn reasoning_and_signatures_go_back_as_they_came() {
    let detail = |text, signature: Option<&str>| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let encrypted = json!({"type": "reasoning.encrypted", "index": 0, "data": "opaque"});
    let extra = json!({"google": {"thought_signature": "signed"}});
    let mut turn = chat_turn(&[
        json!({"reasoning_content": "", "reasoning_details": [detail("One ", None)]}),
        json!({"reasoning_details": [detail("two", None), detail("", Some("sig")), encrypted, encrypted]}),
        json!({"content": [{"type": "thinking", "text": "hidden"}, {"type": "text", "text": "Hi"}]}),
        json!({"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{oops"}, "extra_content": extra}]}),
    ]);
    turn.origin = "openrouter".into();
    let request = Request {
        system: None,
        messages: &[Message::Assistant(turn)],
        tools: &[],
        tool_choice: &ToolChoice::Auto,
    };
    let echo = |provider: Provider| {
        provider.wire().body(
            request,
            Options {
                provider,
                model: "m",
                stream: false,
                features: Features::of(provider, "m", false, &Map::new()),
            },
        )["messages"][0]
            .take()
    };
    let mut call =
        json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    assert_eq!(
        echo(Provider::Ollama),
        json!({"role": "assistant", "content": "Hi", "tool_calls": [call]})
    );
    call["extra_content"] = extra;
    let details = json!([detail("One two", Some("sig")), encrypted, encrypted]);
    assert_eq!(
        echo(Provider::OpenRouter),
        json!({"role": "assistant", "content": "Hi", "reasoning_content": "", "reasoning_details": details, "tool_calls": [call]})
    );
}

#[test]
fn a_wait_is_read_in_each_spelling() {
    let wait = |name, value: &str, body: Value| {
        let headers = http::HeaderMap::from_iter([(
            http::HeaderName::from_static(name),
            value.parse().unwrap(),
        )]);
        Fault::of_status(429, &headers, &body.to_string()).retry_after
    };
    assert_eq!(wait("retry-after-ms", "250", json!({})), Some(Duration::from_millis(250)));
    assert_eq!(wait("retry-after", "1.5", json!({})), Some(Duration::from_millis(1500)));
    assert_eq!(
        wait("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT", json!({})),
        Some(Duration::ZERO)
    );
    assert_eq!(
        wait("retry-after", "-1", json!([{"error": {"details": [{}, {"retryDelay": "7s"}]}}])),
        Some(Duration::from_secs(7))
    );
    assert_eq!(wait("retry-after", "1e999", json!({})), None);
}

/// A stream of each format that says `Zoë 中🦀` and calls `f` with `{"é":1}`.
fn samples() -> [(Provider, String); 4] {
    let (said, arguments) = ("Zoë 中🦀", r#"{"é":1}"#);
    let call =
        json!({"type": "function_call", "id": "i", "call_id": "a", "name": "f", "arguments": ""});
    let responses = frames(&[
        json!({"type": "response.output_text.delta", "delta": said}),
        json!({"type": "response.output_item.added", "output_index": 1, "item": call}),
        json!({"type": "response.function_call_arguments.delta", "item_id": "i", "delta": arguments}),
        json!({"type": "response.completed", "response": {"status": "completed", "output": []}}),
    ]);
    let anthropic = frames(&[
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "ping"}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"text": said}}),
        json!({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "a", "name": "f", "input": {}}}),
        json!({"type": "content_block_delta", "index": 1, "delta": {"partial_json": arguments}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ]);
    let parts =
        json!([{"text": said}, {"functionCall": {"id": "a", "name": "f", "args": {"é": 1}}}]);
    let gemini =
        frames(&[json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})]);
    let chat = chat_stream(&[
        json!({"content": said}),
        json!({"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": arguments}}]}),
    ]);
    [
        (Provider::Ollama, format!("\u{feff}{chat}data: [DONE]")),
        (Provider::OpenAi, responses),
        (Provider::Anthropic, anthropic),
        (Provider::Gemini, format!("\r\n{}", gemini.trim_end())),
    ]
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = "type|choices|delta|message|content|tool_calls|function|index|id|output|item|response|content_block|candidates|parts|\
                 functionCall|reasoning_details|text|tool_use|function_call|content_block_start|content_block_delta|\
                 response.completed|response.output_item.added|response.function_call_arguments.delta|finishReason|STOP";
    let leaf = prop_oneof![
        Just(Value::Null),
        (0..2u64).prop_map(Value::from),
        words.prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 60, 5, move |inner| {
        let list = prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from);
        prop_oneof![1 => list, 3 => prop::collection::vec((words, inner), 0..8).prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(crate::util::seeded(256))]

    #[test]
    fn any_split_into_packets_gives_the_same_turn(sizes in prop::collection::vec(0..12usize, 0..400)) {
        for (provider, text) in samples() {
            let mut rest = Bytes::from(text);
            let whole = assemble(provider, vec![rest.clone()]).unwrap();
            prop_assert_eq!((&*whole.text, &whole.calls[..]), ("Zoë 中🦀", &[Call::new("a", "f", r#"{"é":1}"#)][..]));
            let mut packets: Vec<_> = sizes.iter().map(|&size| rest.split_to(size.min(rest.len()))).collect();
            packets.push(rest);
            prop_assert_eq!(assemble(provider, packets), Ok(whole));
        }
    }

    #[test]
    fn whatever_is_assembled_from_nonsense_can_be_sent_back(events in prop::collection::vec(any_json(), 0..4)) {
        for (provider, text) in samples() {
            let Ok(mut turn) = assemble(provider, vec![frames(&events).into(), text.trim_start_matches('\u{feff}').to_owned().into()]) else { continue };
            turn.origin = provider.to_string();
            let request = Request { system: None, messages: &[Message::Assistant(turn)], tools: &[], tool_choice: &ToolChoice::Auto };
            let body = provider.wire().body(request, Options { provider, model: "m", stream: true, features: Features::of(provider, "m", true, &Map::new()) });
            prop_assert!(body.is_object());
        }
    }
}
