//! The services that are known by name.

use std::fmt;
use std::str::FromStr;

use super::settings::wrong_setting;
use super::wire::Wire;
use super::{anthropic, chat, gemini, responses};
use crate::agent::ModelError;
use crate::tool::text::suggestion;

/// The key for a server that is no provider's own.
pub(super) const OTHER_KEY: &str = "TOOLCELL_API_KEY";

/// A service, which settles the wire format, the default address and the key's variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Provider {
    /// Chat Completions, at OpenAI or any compatible server.
    OpenAiChat,
    /// DeepSeek's Chat Completions.
    DeepSeek,
    /// OpenRouter's Chat Completions.
    OpenRouter,
    /// Ollama's Chat Completions.
    Ollama,
    /// OpenAI's Responses.
    OpenAi,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's generateContent.
    Gemini,
}

/// What is fixed for each provider.
struct Facts {
    name: &'static str,
    address: &'static str,
    key_variable: &'static str,
}

impl Provider {
    const ALL: [Self; 7] = [
        Self::OpenAiChat,
        Self::DeepSeek,
        Self::OpenRouter,
        Self::Ollama,
        Self::OpenAi,
        Self::Anthropic,
        Self::Gemini,
    ];

    /// Its name, address and own key.
    fn facts(self) -> Facts {
        let (name, address, key_variable) = match self {
            Self::OpenAiChat => ("openai-chat", "https://api.openai.com/v1", "OPENAI_API_KEY"),
            Self::DeepSeek => ("deepseek", "https://api.deepseek.com/", "DEEPSEEK_API_KEY"),
            Self::OpenRouter => {
                ("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY")
            }
            Self::Ollama => ("ollama", "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY"),
            Self::OpenAi => ("openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
            Self::Anthropic => ("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
            Self::Gemini => {
                ("gemini", "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY")
            }
        };
        Facts { name, address, key_variable }
    }

    /// The variables that may hold a model's key.
    pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().map(|provider| provider.facts().key_variable).chain([OTHER_KEY])
    }

    pub(super) fn address(self) -> &'static str {
        self.facts().address
    }

    pub(super) fn key_variable(self, has_base_url: bool) -> &'static str {
        if self == Self::OpenAiChat && has_base_url { OTHER_KEY } else { self.facts().key_variable }
    }

    pub(super) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::OpenAi => &responses::Responses,
            Self::Anthropic => &anthropic::Messages,
            Self::Gemini => &gemini::GenerateContent,
            _ => &chat::ChatCompletions,
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.facts().name)
    }
}

impl FromStr for Provider {
    type Err = ModelError;

    fn from_str(name: &str) -> Result<Self, ModelError> {
        let names = Self::ALL.map(|provider| provider.facts().name);
        Self::ALL
            .into_iter()
            .find(|provider| provider.facts().name.eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                let message = format!("there is no provider `{name}`{}", suggestion(name, names));
                wrong_setting(message, format!("use one of {}", names.join(", ")))
            })
    }
}
