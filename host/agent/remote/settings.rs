//! Which provider, at which address, with which key.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use serde_json::{Map, Value};
use url::Url;

use super::wire::Wire;
use super::{RemoteModel, anthropic, chat, gemini, responses};
use crate::agent::ModelError;
use crate::diagnostic::Diagnostic;
use crate::policy::Variables;
use crate::tool::text::{suggestion, with_causes};

/// The key for a server that is no provider's own.
const OTHER_KEY: &str = "TOOLCELL_API_KEY";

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
    key_variable: Option<&'static str>,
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
            Self::OpenAiChat => {
                ("openai-chat", "https://api.openai.com/v1", Some("OPENAI_API_KEY"))
            }
            Self::DeepSeek => ("deepseek", "https://api.deepseek.com/", Some("DEEPSEEK_API_KEY")),
            Self::OpenRouter => {
                ("openrouter", "https://openrouter.ai/api/v1", Some("OPENROUTER_API_KEY"))
            }
            Self::Ollama => ("ollama", "http://127.0.0.1:11434/v1", None),
            Self::OpenAi => ("openai", "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
            Self::Anthropic => {
                ("anthropic", "https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY"))
            }
            Self::Gemini => (
                "gemini",
                "https://generativelanguage.googleapis.com/v1beta",
                Some("GEMINI_API_KEY"),
            ),
        };
        Facts { name, address, key_variable }
    }

    /// The variables that may hold a model's key.
    pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().filter_map(|provider| provider.facts().key_variable).chain([OTHER_KEY])
    }

    pub(super) fn address(self) -> &'static str {
        self.facts().address
    }

    pub(super) fn key_variable(self, has_base_url: bool) -> &'static str {
        self.facts()
            .key_variable
            .filter(|_| self != Self::OpenAiChat || !has_base_url)
            .unwrap_or(OTHER_KEY)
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

/// Settings for a [`RemoteModel`].
#[derive(Default)]
#[must_use]
pub struct RemoteModelBuilder {
    provider: Option<Provider>,
    base_url: Option<String>,
    model: Option<String>,
    key: Option<String>,
    whole: bool,
    params: Map<String, Value>,
    max_retries: Option<usize>,
    timeout: Option<Duration>,
    idle_timeout: Option<Duration>,
    authorities: Option<Vec<u8>>,
    variables: Option<Box<Variables>>,
}

impl RemoteModelBuilder {
    /// By default `TOOLCELL_PROVIDER`, else `openai-chat` if there is a base URL, else the one
    /// provider whose key is set.
    pub fn provider(self, provider: Provider) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// By default `TOOLCELL_BASE_URL`, else the provider's own address.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// By default `TOOLCELL_MODEL`.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// By default the provider's variable, such as `ANTHROPIC_API_KEY`.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Whether replies are streamed. By default they are.
    pub fn stream(self, stream: bool) -> Self {
        Self { whole: !stream, ..self }
    }

    /// Sets a field of every request. Objects are merged, and null takes a field out.
    pub fn param(mut self, key: impl Into<String>, value: Value) -> Self {
        self.params.insert(key.into(), value);
        self
    }

    /// How often a request is sent again after a fault that may pass. By default 4.
    pub fn max_retries(self, retries: usize) -> Self {
        Self { max_retries: Some(retries), ..self }
    }

    /// How long one request may take. By default 10 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// How long a stream may be silent. By default 3 minutes.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        Self { idle_timeout: Some(timeout), ..self }
    }

    /// Certificate authorities, in PEM, to trust beside the system's.
    pub fn trust(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { authorities: Some(pem.into()), ..self }
    }

    /// Where variables are looked up. By default the process's environment.
    pub fn variables(
        self,
        lookup: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { variables: Some(Box::new(lookup)), ..self }
    }

    /// Makes no request, unless no model is named: the error then lists the server's.
    pub async fn build(self) -> Result<RemoteModel, ModelError> {
        let base_url = self.base_url.clone().or_else(|| self.variable("TOOLCELL_BASE_URL"));
        let provider = self.choose_provider(base_url.is_some())?;
        let base = parse_base(base_url.as_deref().unwrap_or(provider.address()), provider)?;
        let variable = provider.key_variable(base_url.is_some());
        let key = self
            .key
            .clone()
            .or_else(|| self.variable(variable).filter(|_| provider != Provider::Ollama));
        if key.is_none() && variable != OTHER_KEY {
            return Err(wrong_setting(
                format!("the provider `{provider}` needs a key, and `{variable}` is not set"),
                "export it, or put it in a file for `--env-file`",
            ));
        }
        let headers = headers(provider, key.as_deref()).ok_or_else(|| {
            ModelError::Setting(format!(
                "the key in `{variable}` has characters that a header cannot hold"
            ))
        })?;
        let http = crate::egress::base_client::for_operator(&base, self.authorities.as_deref())
            // A redirect would take the key along.
            .and_then(|client| {
                client.default_headers(headers).redirect(reqwest::redirect::Policy::none()).build()
            })
            .map_err(|error| {
                ModelError::Setting(format!("cannot set up HTTP: {}", with_causes(&error)))
            })?;
        let model = RemoteModel {
            model: self
                .model
                .clone()
                .or_else(|| self.variable("TOOLCELL_MODEL"))
                .unwrap_or_default(),
            provider,
            base,
            key,
            http,
            stream: !self.whole,
            params: self.params,
            max_retries: self.max_retries.unwrap_or(4),
            timeout: self.timeout.unwrap_or(Duration::from_mins(10)),
            idle_timeout: self.idle_timeout.unwrap_or(Duration::from_mins(3)),
            takes_images: (provider != Provider::DeepSeek).into(),
            has_answered: false.into(),
        };
        if !model.model.is_empty() {
            return Ok(model);
        }
        let known = match model.model_names().await {
            Ok(names) if names.is_empty() => "the server has none".into(),
            Ok(names) => model.without_key(&format!("the server has:\n{}", names.join("\n"))),
            Err(fault) => model.explain(&fault),
        };
        Err(wrong_setting(
            format!("no model is named, and {known}"),
            "pass `--model NAME`, or set `TOOLCELL_MODEL`",
        ))
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value =
            self.variables.as_ref().map_or_else(|| std::env::var(name).ok(), |lookup| lookup(name));
        value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn choose_provider(&self, has_base_url: bool) -> Result<Provider, ModelError> {
        if let Some(provider) = self.provider {
            return Ok(provider);
        }
        if let Some(name) = self.variable("TOOLCELL_PROVIDER") {
            return name.parse();
        }
        if has_base_url {
            return Ok(Provider::OpenAiChat);
        }
        let keyed = [
            Provider::OpenAi,
            Provider::Anthropic,
            Provider::Gemini,
            Provider::DeepSeek,
            Provider::OpenRouter,
        ];
        let keys = |providers: &[Provider]| {
            providers
                .iter()
                .map(|provider| provider.key_variable(false))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let set: Vec<_> = keyed
            .into_iter()
            .filter(|provider| self.variable(provider.key_variable(false)).is_some())
            .collect();
        match set[..] {
            [provider] => Ok(provider),
            [] => Err(wrong_setting(
                "no model provider is set",
                format!(
                    "pass `--provider ollama` or `--base-url URL`, or set one of {}",
                    keys(&keyed)
                ),
            )),
            _ => Err(wrong_setting(
                format!("several keys are set: {}", keys(&set)),
                "choose with `--provider`",
            )),
        }
    }
}

fn wrong_setting(message: impl Into<String>, hint: impl Into<String>) -> ModelError {
    ModelError::setting(Diagnostic::new(message).with_hint(hint))
}

fn parse_base(text: &str, provider: Provider) -> Result<Url, ModelError> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        wrong_setting(
            "the base URL is not an HTTP or HTTPS URL",
            "write `--base-url` as in http://127.0.0.1:8080/v1",
        )
    })?;
    // These providers' own clients take the address without its version.
    let version = match provider {
        Provider::Anthropic | Provider::Ollama => "v1",
        Provider::Gemini => "v1beta",
        _ => return Ok(url),
    };
    let path = url.path().trim_end_matches('/').to_owned();
    if !path.split('/').any(|segment| segment.starts_with("v1")) {
        url.set_path(&format!("{path}/{version}"));
    }
    Ok(url)
}

fn headers(provider: Provider, key: Option<&str>) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    let (name, prefix) = match provider {
        Provider::Anthropic => {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
            ("x-api-key", "")
        }
        Provider::Gemini => ("x-goog-api-key", ""),
        _ => ("authorization", "Bearer "),
    };
    if let Some(key) = key {
        let mut value = HeaderValue::from_str(&format!("{prefix}{key}")).ok()?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Some(headers)
}
