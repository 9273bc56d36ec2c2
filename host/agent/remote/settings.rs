//! Which provider, at which address, with which key.

use std::time::Duration;

use serde_json::{Map, Value};
use url::Url;

use super::features::Features;
use super::headers::Headers;
use super::provider::OTHER_KEY;
use super::{Provider, RemoteModel};
use crate::agent::ModelError;
use crate::diagnostic::Diagnostic;
use crate::policy::Variables;
use crate::tool::text::with_causes;

/// Settings for a [`RemoteModel`].
#[derive(Default)]
#[must_use]
pub struct RemoteModelBuilder {
    provider: Option<Provider>,
    base_url: Option<String>,
    model: Option<String>,
    key: Option<String>,
    headers: Vec<(String, String)>,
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

    /// Adds a header to every request. The value may hold `${NAME}` and `${NAME:-default}`, and `$$`
    /// for a dollar. `authorization`, `api-key`, `x-api-key` and `x-goog-api-key` replace the key.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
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
        let headers = self.headers(provider, base_url.is_some())?;
        let http = crate::egress::base_client::for_operator(&base, self.authorities.as_deref())
            // A redirect would take the key along.
            .and_then(|client| {
                client
                    .default_headers(headers.map.clone())
                    .redirect(reqwest::redirect::Policy::none())
                    .build()
            })
            .map_err(|error| {
                ModelError::Setting(format!("cannot set up HTTP: {}", with_causes(&error)))
            })?;
        let name =
            self.model.clone().or_else(|| self.variable("TOOLCELL_MODEL")).unwrap_or_default();
        let features = Features::of(provider, &name, !self.whole, &self.params);
        let model = RemoteModel {
            model: name,
            provider,
            base,
            headers,
            http,
            stream: !self.whole,
            params: self.params,
            max_retries: self.max_retries.unwrap_or(4),
            timeout: self.timeout.unwrap_or(Duration::from_mins(10)),
            idle_timeout: self.idle_timeout.unwrap_or(Duration::from_mins(3)),
            features: features.into(),
            has_answered: false.into(),
        };
        if !model.model.is_empty() {
            return Ok(model);
        }
        let known = match model.model_names().await {
            Ok(names) if names.is_empty() => "the server has none".into(),
            Ok(names) => model.without_secrets(&format!("the server has:\n{}", names.join("\n"))),
            Err(fault) => model.explain(&fault),
        };
        Err(wrong_setting(
            format!("no model is named, and {known}"),
            "pass `--model NAME`, or set `TOOLCELL_MODEL`",
        ))
    }

    fn headers(&self, provider: Provider, has_base_url: bool) -> Result<Headers, ModelError> {
        let mut headers = Headers::new(provider, &self.headers, &|name| self.variable(name))?;
        if headers.has_own_key {
            return Ok(headers);
        }
        let variable = provider.key_variable(has_base_url);
        // Ollama's key is for its hosted service.
        let is_local = provider == Provider::Ollama && !has_base_url;
        // A gateway may hold the key itself, and know its callers by some other header.
        let is_optional = provider == Provider::Ollama
            || variable == OTHER_KEY
            || (has_base_url && !self.headers.is_empty());
        match self.key.clone().or_else(|| self.variable(variable).filter(|_| !is_local)) {
            Some(key) => headers.add_key(provider, variable, key)?,
            None if is_optional => {}
            None => {
                return Err(wrong_setting(
                    format!("the provider `{provider}` needs a key, and `{variable}` is not set"),
                    "export it, or put it in a file for `--env-file`",
                ));
            }
        }
        Ok(headers)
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

pub(super) fn wrong_setting(message: impl Into<String>, hint: impl Into<String>) -> ModelError {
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
