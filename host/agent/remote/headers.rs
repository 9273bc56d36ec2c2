//! The headers that go with every request, and the secrets in them.

use http::{HeaderMap, HeaderName, HeaderValue};

use super::Provider;
use super::settings::wrong_setting;
use crate::agent::ModelError;
use crate::policy::Template;

const KEY_HEADERS: [&str; 4] = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];
const FRAMING_HEADERS: [&str; 3] = ["content-length", "content-type", "transfer-encoding"];
/// Words in a header's name that make even a literal value a secret.
const SECRET_WORDS: [&str; 5] = ["auth", "key", "token", "secret", "cookie"];

#[derive(Default)]
pub(super) struct Headers {
    pub map: HeaderMap,
    /// What no message or log may show.
    pub secrets: Vec<String>,
    /// The operator gave a header that stands in for the provider's key.
    pub has_own_key: bool,
}

impl Headers {
    /// The provider's fixed headers and the operator's, without the provider's key.
    pub fn new(
        provider: Provider,
        given: &[(String, String)],
        variables: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let mut headers = Self::default();
        for (name, value) in given {
            headers.add(name.trim(), value.trim(), variables)?;
        }
        if provider == Provider::Anthropic {
            headers
                .map
                .entry("anthropic-version")
                .or_insert(HeaderValue::from_static("2023-06-01"));
        }
        Ok(headers)
    }

    pub fn add_key(
        &mut self,
        provider: Provider,
        variable: &str,
        key: String,
    ) -> Result<(), ModelError> {
        let (name, prefix) = match provider {
            Provider::Anthropic => ("x-api-key", ""),
            Provider::Gemini => ("x-goog-api-key", ""),
            _ => ("authorization", "Bearer "),
        };
        let value = sensitive(&format!("{prefix}{key}"), &format!("the key in `{variable}`"))?;
        self.map.insert(name, value);
        self.secrets.push(key);
        Ok(())
    }

    /// No error quotes the value, nor a name that may be a misplaced one.
    fn add(
        &mut self,
        name: &str,
        value: &str,
        variables: &dyn Fn(&str) -> Option<String>,
    ) -> Result<(), ModelError> {
        let name: HeaderName = name.parse().map_err(|_| {
            wrong_setting("a header's name is not valid", "write it as in 'api-key: ${MY_KEY}'")
        })?;
        let subject = format!("the header `{name}`");
        if FRAMING_HEADERS.contains(&name.as_str()) {
            return Err(ModelError::setting(format!(
                "{subject} is set for each request, and cannot be given"
            )));
        }
        let template = Template::new(value)
            .map_err(|stray| ModelError::setting(format!("{subject} {stray}")))?;
        let value = template.expand(variables).map_err(|unset| {
            wrong_setting(
                format!("{subject} needs `{unset}`, which is not set"),
                "export it, or put it in a file for `--env-file`",
            )
        })?;
        if value.is_empty() {
            return Err(wrong_setting(
                format!("{subject} has no value"),
                "put a variable in single quotes, so that the shell leaves it alone",
            ));
        }
        self.secrets.extend(template.values(variables).map(|(_, value)| value));
        if SECRET_WORDS.iter().any(|word| name.as_str().contains(word)) {
            self.secrets.extend(credentials(&value).map(Into::into));
        }
        self.has_own_key |= KEY_HEADERS.contains(&name.as_str());
        self.map.append(name, sensitive(&value, &subject)?);
        Ok(())
    }
}

/// The value without a scheme, as in `Bearer KEY`, and each part of it, as in `a=KEY; b=KEY`.
fn credentials(value: &str) -> impl Iterator<Item = &str> {
    let is_scheme = |word: &str| word.len() <= 10 && word.chars().all(|c| c.is_ascii_alphabetic());
    let after_scheme = value.split_once(' ').filter(|(first, _)| is_scheme(first));
    let whole = after_scheme.map_or(value, |(_, rest)| rest);
    // Base64 may end in `=`.
    let parts = whole.split([' ', ';', ',']).map(|part| part.trim_end_matches('='));
    let parts = parts.map(|part| part.split_once('=').map_or(part, |(_, value)| value));
    [value, whole].into_iter().chain(parts.map(|part| part.trim_matches('"')))
}

fn sensitive(text: &str, subject: &str) -> Result<HeaderValue, ModelError> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        ModelError::setting(format!("{subject} has characters that a header cannot hold"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}
