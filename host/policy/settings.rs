//! A policy's variables, filled in from the host's source of secrets.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};

use super::http::HttpRule;
use super::redact::{Redactor, SecretTooLong};
use super::{Policy, Template, Variables};

/// A shorter value turns up by chance in honest data, which masking it would corrupt.
pub(crate) const MIN_SECRET_BYTES: usize = 6;

/// Why a policy's variables cannot be used, in words for the model.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SettingsError {
    #[error("the variable `{0}` is not set; the operator must set it for this tool")]
    Unset(String),
    #[error("the value of `{}` has a line break or control character, so it cannot go in a header", .0.join("`, `"))]
    NotAHeader(Vec<String>),
    #[error(transparent)]
    Secret(#[from] SecretTooLong),
}

/// What the host adds to requests under one rule.
pub(crate) struct Additions {
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub query: Vec<(String, String)>,
}

/// The values that a policy's `${NAME}`s have for a call, and the means to keep its secrets.
#[derive(Default)]
pub(crate) struct Settings {
    values: BTreeMap<String, Option<String>>,
    pub env: Vec<(String, String)>,
    /// One for each `[[http]]` rule, in order.
    pub additions: Vec<Additions>,
    /// Every secret: for results, messages and logs.
    pub redactor: Arc<Redactor>,
    /// The secrets that the guest must never see: for replies.
    pub injected: Arc<Redactor>,
}

impl Settings {
    pub fn resolve(policy: &Policy, variables: &Variables) -> Result<Self, SettingsError> {
        let injected = || policy.http.iter().flat_map(HttpRule::templates);
        let templates = injected().chain(policy.env.iter().map(|entry| &entry.value));
        let names = templates.flat_map(Template::variables);
        let values: BTreeMap<_, _> =
            names.map(|name| (name.to_owned(), look_up(variables, name))).collect();
        let expand = |template: &Template| {
            let expanded = template.expand(&|name| values.get(name)?.clone());
            expanded.map_err(|name| SettingsError::Unset(name.into()))
        };
        let values_in = |template: &Template| -> Vec<String> {
            template.variables().filter_map(|name| values.get(name)?.clone()).collect()
        };

        let hidden: Vec<_> = injected().flat_map(values_in).collect();
        let mut secrets = hidden.clone();
        let mut env = Vec::new();
        for entry in &policy.env {
            let value = match expand(&entry.value) {
                Err(_) if entry.optional => continue,
                // An empty secret is a missing one, with which a plugin would send a bare `Bearer`.
                Ok(value) if entry.secret && value.is_empty() => continue,
                expanded => expanded?,
            };
            if entry.secret {
                secrets.extend(values_in(&entry.value));
                secrets.push(value.clone());
            }
            env.push((entry.name.clone(), value));
        }
        let additions = policy.http.iter().map(|rule| additions(rule, &expand));
        Ok(Self {
            additions: additions.collect::<Result<_, _>>()?,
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

    /// Whether every variable still has the value that these settings were made from.
    pub fn is_current(&self, variables: &Variables) -> bool {
        self.values.iter().all(|(name, value)| look_up(variables, name) == *value)
    }
}

/// An empty variable counts as unset, as it does for the shell's `${NAME:-default}`.
fn look_up(variables: &Variables, name: &str) -> Option<String> {
    variables(name).filter(|value| !value.is_empty())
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
    })
}
