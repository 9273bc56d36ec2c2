//! Refusals that the loop can mend by changing the history. Servers share no code for them, so they
//! are known by their words, here in lower case.

use super::fault::Fault;

/// Our own words for a reply that says so by its ending.
pub(super) const WINDOW_IS_FULL: &str = "stopped its reply at the end of the model's window";

const TOO_LONG: [&str; 20] = [
    WINDOW_IS_FULL,
    // Anthropic, and Bedrock.
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    // OpenAI. Azure, DeepSeek, Mistral, OpenRouter and vLLM copy it.
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "exceed the configured limit",
    // Gemini.
    "exceeds the maximum number of tokens",
    // Ollama.
    "prompt too long",
    "exceeds the context length",
    "longer than the context length",
    // llama.cpp.
    "exceed_context_size",
    "exceeds the available context size",
    "context size has been exceeded",
    "larger than the max context size",
    // vLLM and SGLang.
    "maximum model length",
    "model's context length",
    // xAI and Moonshot.
    "maximum prompt length",
    "exceeded model token limit",
];

impl Fault {
    /// The model's window cannot hold the request.
    pub fn is_over_window(&self) -> bool {
        !self.is_about_the_account() && self.mentions(&TOO_LONG)
    }

    /// The same, or the server takes no body of this size.
    pub fn is_too_long(&self) -> bool {
        self.is_over_window() || self.status == Some(413)
    }

    /// Reasoning was signed for another conversation, model or account.
    pub fn is_about_signed_reasoning(&self) -> bool {
        let is_signature = self.mentions(&["signature"]) && self.mentions(&["thinking", "thought"]);
        !self.is_about_the_account()
            && (is_signature || self.mentions(&["redacted_thinking", "invalid_encrypted_content"]))
    }
}
