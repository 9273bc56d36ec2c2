//! A model's turn, as the log stores it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::convert;
use crate::agent;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::log) struct Turn {
    text: String,
    calls: Vec<Call>,
    ending: Ending,
    usage: Usage,
    origin: String,
    raw: Value,
}

impl From<&agent::Turn> for Turn {
    fn from(turn: &agent::Turn) -> Self {
        Self {
            text: turn.text.clone(),
            calls: convert(&turn.calls),
            ending: (&turn.ending).into(),
            usage: (&turn.usage).into(),
            origin: turn.origin.clone(),
            raw: turn.raw.clone(),
        }
    }
}

impl From<Turn> for agent::Turn {
    fn from(turn: Turn) -> Self {
        Self {
            text: turn.text,
            calls: convert(turn.calls),
            ending: turn.ending.into(),
            usage: turn.usage.into(),
            origin: turn.origin,
            raw: turn.raw,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Call {
    id: String,
    name: String,
    arguments: String,
}

impl From<&agent::Call> for Call {
    fn from(call: &agent::Call) -> Self {
        Self { id: call.id.clone(), name: call.name.clone(), arguments: call.arguments.clone() }
    }
}

impl From<Call> for agent::Call {
    fn from(call: Call) -> Self {
        Self { id: call.id, name: call.name, arguments: call.arguments }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    #[default]
    Complete,
    TokenLimit,
    Refused(String),
    Other(String),
}

impl From<&agent::Ending> for Ending {
    fn from(ending: &agent::Ending) -> Self {
        match ending.clone() {
            agent::Ending::Complete => Self::Complete,
            agent::Ending::TokenLimit => Self::TokenLimit,
            agent::Ending::Refused(reason) => Self::Refused(reason),
            agent::Ending::Other(reason) => Self::Other(reason),
        }
    }
}

impl From<Ending> for agent::Ending {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Complete => Self::Complete,
            Ending::TokenLimit => Self::TokenLimit,
            Ending::Refused(reason) => Self::Refused(reason),
            Ending::Other(reason) => Self::Other(reason),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::log) struct Usage {
    input_tokens: u64,
    cached_tokens: u64,
    cache_write_tokens: u64,
    output_tokens: u64,
    estimated: bool,
}

impl From<&agent::Usage> for Usage {
    fn from(usage: &agent::Usage) -> Self {
        Self {
            input_tokens: usage.input_tokens,
            cached_tokens: usage.cached_tokens,
            cache_write_tokens: usage.cache_write_tokens,
            output_tokens: usage.output_tokens,
            estimated: usage.estimated,
        }
    }
}

impl From<Usage> for agent::Usage {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input_tokens,
            cached_tokens: usage.cached_tokens,
            cache_write_tokens: usage.cache_write_tokens,
            output_tokens: usage.output_tokens,
            estimated: usage.estimated,
        }
    }
}
