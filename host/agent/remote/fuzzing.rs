//! The fuzz target for a model's replies.

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};

use super::features::Features;
use super::wire::Options;
use super::{Provider, reply};
use crate::agent::{Message, Request, ToolChoice};

/// Reads the input in each format, in packets. Whatever comes of it must be fit to send back.
pub(crate) fn fuzz_events(input: &[u8]) {
    for provider in [Provider::Ollama, Provider::OpenAi, Provider::Anthropic, Provider::Gemini] {
        let packets: Vec<_> =
            input.chunks(input.len() % 97 + 16).map(Bytes::copy_from_slice).collect();
        let reading = reply::assemble(
            stream::iter(packets).map(Ok).boxed(),
            provider.wire().assembler(),
            &|_| {},
            &|_| {},
        );
        let Ok(mut turn) = reading.now_or_never().expect("every packet is there") else { continue };
        turn.origin = provider.to_string();
        let messages = &[Message::Assistant(turn)];
        let request =
            Request { system: None, messages, tools: &[], tool_choice: &ToolChoice::Auto };
        let features = Features::of(provider, "m", true, &serde_json::Map::new());
        provider.wire().body(request, Options { provider, model: "m", stream: true, features });
    }
}
