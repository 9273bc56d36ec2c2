//! Tells the operator of turns that suggest a model or a server is unfit for tools.

use super::{Ending, ToolChoice, Turn};
use crate::tool::text::clip;

/// How models start a call that they write as text.
const CALL_MARKUP: [&str; 7] = [
    "<tool_call",
    "<function",
    "[TOOL_CALLS]",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
    "<invoke ",
];

pub(super) fn warn_of_oddities(turn: &Turn, tool_choice: &ToolChoice) {
    match &turn.ending {
        Ending::Other(reason) => {
            tracing::warn!("the provider's reason for ending the turn: {}", clip(reason, 100))
        }
        Ending::Refused(reason) => {
            tracing::warn!("the provider's reason for refusing: {}", clip(reason, 500))
        }
        _ => {}
    }
    let is_bare_call = || {
        let value = serde_json::from_str::<serde_json::Value>(&turn.text).unwrap_or_default();
        let call = value.get(0).unwrap_or(&value);
        call["name"].is_string() && call.get("arguments").or(call.get("parameters")).is_some()
    };
    if turn.calls.is_empty()
        && (CALL_MARKUP.iter().any(|markup| turn.text.contains(markup)) || is_bare_call())
    {
        tracing::warn!(
            "the reply holds a call written as text, which is not run; the model or its server may lack tool support"
        );
    }
    let obeyed = match tool_choice {
        ToolChoice::Required => !turn.calls.is_empty(),
        ToolChoice::Tool(name) => turn.calls.iter().any(|call| call.name == *name),
        _ => true,
    };
    if !obeyed {
        tracing::warn!("the model ignored the forced tool choice");
    }
}
