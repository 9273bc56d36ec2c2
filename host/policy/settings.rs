//! A policy's variables, filled in from the host's source of secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::{HeaderName, HeaderValue};

use super::http::HttpRule;
use super::redact::{Redactor, SecretTooLong};
use super::target::{Target, UrlError, climbs};
use super::{Policy, Template, Variables, path_secrets, service, url};

/// A shorter value turns up by chance in honest data, which masking it would corrupt.
pub(crate) const MIN_SECRET_BYTES: usize = 6;

/// The one rule for results, logs and keys.
pub(crate) fn is_long_enough_to_mask(value: &str) -> bool {
    value.trim().len() >= MIN_SECRET_BYTES
}

impl Policy {
    /// Every value that is masked in results, messages and logs.
    pub fn secrets(&self, variables: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
        let mut secrets = self.injected_secrets(variables);
        for entry in self.env.iter().filter(|entry| entry.secret) {
            secrets.extend(entry.value.values(variables).map(|(_, value)| value));
            secrets.extend(entry.value.expand(variables).ok());
        }
        secrets
    }

    /// Those that the host adds to requests, and that the guest must never see.
    fn injected_secrets(&self, variables: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
        let mut secrets = Vec::new();
        for template in self.http.iter().flat_map(HttpRule::templates) {
            let values = template.values(variables).map(|(_, value)| value);
            secrets.extend(
                values.filter(|value| template.is_declared_secret || is_long_enough_to_mask(value)),
            );
            if template.is_declared_secret {
                secrets.extend(template.expand(variables).ok());
            }
        }
        secrets
    }

    /// The variables in requests that are not masked, since their values are too short.
    pub fn unmasked_variables<'a>(
        &'a self,
        variables: &'a dyn Fn(&str) -> Option<String>,
    ) -> BTreeSet<&'a str> {
        let templates = self.http.iter().flat_map(HttpRule::templates);
        let values = templates
            .filter(|template| !template.is_declared_secret)
            .flat_map(|template| template.values(variables));
        values.filter(|(_, value)| !is_long_enough_to_mask(value)).map(|(name, _)| name).collect()
    }
}

/// Why a policy's variables cannot be used, in words for the model.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SettingsError {
    #[error("the variable `{0}` is not set; the operator must set it for this tool")]
    Unset(String),
    #[error("the value of `{}` has a line break or control character, so it cannot go in a header", .0.join("`, `"))]
    NotAHeader(Vec<String>),
    #[error(
        "a value in `path_secrets` is empty, or has a dot segment or a backslash, so it cannot go in a path"
    )]
    NotASegment,
    #[error("a `url` in the policy {0}")]
    Url(String),
    #[error(transparent)]
    Secret(#[from] SecretTooLong),
}

/// What the host adds to requests under one rule.
pub(crate) struct Additions {
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub query: Vec<(String, String)>,
    /// What the first segments of the path become. It is empty without `path_secrets`.
    pub segments: Vec<String>,
}

/// The values that a policy's `${NAME}`s have for a call, and the means to keep its secrets.
#[derive(Default)]
pub(crate) struct Settings {
    values: BTreeMap<String, Option<String>>,
    pub env: Vec<(String, String)>,
    /// The policy's rules, with these values in their URLs.
    pub http: Vec<HttpRule>,
    /// The `url` of `[service]`, likewise.
    pub service: Option<Target>,
    /// One for each `[[http]]` rule, in order.
    pub additions: Vec<Additions>,
    /// Every secret: for results, messages and logs.
    pub redactor: Arc<Redactor>,
    /// The secrets that the guest must never see: for replies.
    pub injected: Arc<Redactor>,
}

impl Settings {
    pub fn resolve(policy: &Policy, variables: &Variables) -> Result<Self, SettingsError> {
        let names = policy.templates().flat_map(|(template, _)| template.variables());
        let values: BTreeMap<_, _> =
            names.map(|name| (name.to_owned(), look_up(variables, name))).collect();
        let expand = |template: &Template| {
            let expanded = template.expand(&|name| values.get(name)?.clone());
            expanded.map_err(|name| SettingsError::Unset(name.into()))
        };
        let known = |name: &str| values.get(name)?.clone();
        let (hidden, secrets) = (policy.injected_secrets(&known), policy.secrets(&known));
        let mut env = Vec::new();
        for entry in &policy.env {
            let value = match expand(&entry.value) {
                Err(_) if entry.optional => continue,
                // An empty secret is a missing one, with which a plugin would send a bare `Bearer`.
                Ok(value) if entry.secret && value.is_empty() => continue,
                expanded => expanded?,
            };
            env.push((entry.name.clone(), value));
        }
        let http = rules(&policy.http, &expand)?;
        let additions = http.iter().map(|rule| additions(rule, &expand));
        let service = policy.service_url().map(|(written, _)| {
            url::parse(&expand(written)?).and_then(service::exact).map_err(bad_url(written))
        });
        Ok(Self {
            additions: additions.collect::<Result<_, _>>()?,
            service: service.transpose()?,
            http,
            redactor: Redactor::new(&secrets)?.into(),
            injected: Redactor::new(&hidden)?.into(),
            env,
            values,
        })
    }

    pub fn redacted_variables(&self) -> BTreeMap<String, Option<String>> {
        let redacted = |value: &String| self.redactor.text(value).into_owned();
        self.values
            .iter()
            .map(|(name, value)| (name.clone(), value.as_ref().map(redacted)))
            .collect()
    }

    pub fn has_the_values_of(&self, other: &Self) -> bool {
        self.values == other.values
    }

    /// Whether every variable still has the value that these settings were made from.
    pub fn is_current(&self, variables: &Variables) -> bool {
        self.values.iter().all(|(name, value)| look_up(variables, name) == *value)
    }
}

/// An empty variable counts as unset, as it does for the shell's `${NAME:-default}`.
pub(super) fn look_up(variables: &Variables, name: &str) -> Option<String> {
    variables(name).filter(|value| !value.is_empty())
}

fn bad_url(written: &Template) -> impl Fn(UrlError) -> SettingsError {
    move |fault| SettingsError::Url(url::describe(written, &fault))
}

/// A variable may have changed since the policy was read, and a replay has the recorded values.
fn rules(
    as_read: &[HttpRule],
    expand: &dyn Fn(&Template) -> Result<String, SettingsError>,
) -> Result<Vec<HttpRule>, SettingsError> {
    let mut rules = Vec::new();
    for mut rule in as_read.iter().cloned() {
        if let Some(written) = &rule.url {
            rule.prefix = url::parse(&expand(written)?).map_err(bad_url(written))?;
        }
        let checked = rule.check_url(&rules);
        checked.map_err(|fault| SettingsError::Url(format!("{fault} (line {})", rule.line)))?;
        rules.push(rule);
    }
    Ok(rules)
}

fn additions(
    rule: &HttpRule,
    expand: &dyn Fn(&Template) -> Result<String, SettingsError>,
) -> Result<Additions, SettingsError> {
    let headers = rule.headers.iter().map(|(name, template)| {
        let mut value = HeaderValue::try_from(expand(template)?).map_err(|_| {
            SettingsError::NotAHeader(template.variables().map(Into::into).collect())
        })?;
        value.set_sensitive(true);
        Ok((name.clone(), value))
    });
    let query = rule.query.iter().map(|(name, template)| Ok((name.clone(), expand(template)?)));
    Ok(Additions {
        headers: headers.collect::<Result<_, SettingsError>>()?,
        query: query.collect::<Result<_, SettingsError>>()?,
        segments: segments(rule, expand)?,
    })
}

fn segments(
    rule: &HttpRule,
    expand: &dyn Fn(&Template) -> Result<String, SettingsError>,
) -> Result<Vec<String>, SettingsError> {
    if rule.path_secrets.is_empty() {
        return Ok(Vec::new());
    }
    let mut values = Vec::new();
    for (name, template) in &rule.path_secrets {
        values.push((name.as_str(), expand(template)?));
    }
    let segments = path_secrets::fill(&rule.prefix, &values);
    // The request would leave the path that the rule allows.
    if values.iter().any(|(_, value)| value.is_empty()) || climbs(&segments.join("/")) {
        return Err(SettingsError::NotASegment);
    }
    Ok(segments)
}
