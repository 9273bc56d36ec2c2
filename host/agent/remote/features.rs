//! The parts of a request that can be done without, when a server refuses them.

use serde_json::{Map, Value};

use super::Provider;
use super::fault::{Fault, Kind};

/// Thinking is on by default, and counts towards the limit. A whole reply must come before the timeout.
const STREAMED_MAX_TOKENS: u32 = 32_000;
const WHOLE_MAX_TOKENS: u32 = 16_000;
/// What older models and small windows allow.
const MODEST_MAX_TOKENS: u32 = 8192;

#[derive(Clone, Copy)]
pub(super) struct Features {
    pub images: bool,
    /// The prompt cache is asked for. Most providers need no asking.
    pub caching: bool,
    /// For Anthropic, which requires the field, unless the operator sets it.
    pub max_tokens: u32,
    pub tool_choice: bool,
}

impl Features {
    /// What the operator has set in `params` is theirs, and is never given up.
    pub fn of(provider: Provider, model: &str, stream: bool, params: &Map<String, Value>) -> Self {
        let is_anthropic = provider == Provider::Anthropic;
        let is_claude =
            is_anthropic || (provider == Provider::OpenRouter && model.contains("anthropic/"));
        let max_tokens = match stream {
            _ if !is_anthropic || params.contains_key("max_tokens") => MODEST_MAX_TOKENS,
            true => STREAMED_MAX_TOKENS,
            false => WHOLE_MAX_TOKENS,
        };
        let caching = is_claude && !params.contains_key("cache_control");
        Self { images: true, caching, max_tokens, tool_choice: true }
    }

    /// Gives up the one that the server seems to refuse, and says what changes.
    pub fn give_up_one(&mut self, fault: &Fault) -> Option<String> {
        if fault.kind == Kind::Unreachable || fault.is_about_the_account() {
            return None;
        }
        let is_refusal = fault.kind != Kind::Transient;
        if is_refusal
            && self.tool_choice
            && fault.mentions(&[
                "tool_choice",
                "tool choice",
                "function_calling_config",
                "forced function",
            ])
        {
            self.tool_choice = false;
            return Some("the model chooses its own tools for this round".into());
        }
        if is_refusal && self.caching && fault.mentions(&["cache_control"]) {
            self.caching = false;
            return Some("the prompt cache is not asked for from here on".into());
        }
        if is_refusal
            && self.max_tokens > MODEST_MAX_TOKENS
            && fault.mentions(&[
                "max_tokens",
                "maximum tokens",
                "output tokens",
                "in the completion",
                "in the output",
            ])
        {
            self.max_tokens = MODEST_MAX_TOKENS;
            return Some(format!("`max_tokens` is {MODEST_MAX_TOKENS} from here on"));
        }
        // No listing tells which models take images, and refusals have no common wording.
        if self.images && fault.may_concern_images() {
            self.images = false;
            return Some("images are sent as notes from here on".into());
        }
        None
    }
}
