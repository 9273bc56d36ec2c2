//! A policy's variables, filled in from the host's source of secrets.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};

use super::redact::Redactor;
use crate::policy::http::HttpRule;
use crate::policy::{Policy, Template, Variables};

/// What the host adds to requests under one rule.
pub(super) struct Additions {
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub query: Vec<(String, String)>,
}

#[derive(Default)]
pub(crate) struct Settings {
    values: BTreeMap<String, Option<String>>,
    pub(super) env: Vec<(String, String)>,
    /// One for each `[[http]]` rule, in order.
    pub(super) additions: Vec<Additions>,
    /// Every secret: for results, messages and logs.
    pub redactor: Arc<Redactor>,
    /// The secrets that the guest must never see: for replies.
    pub(super) injected: Arc<Redactor>,
}

impl Settings {
    /// The error says, in words for the model, which variable is missing.
    pub fn resolve(policy: &Policy, variables: &Variables) -> Result<Self, String> {
        let injected = || policy.http.iter().flat_map(HttpRule::templates);
        let templates = injected().chain(policy.env.iter().map(|entry| &entry.value));
        let names = templates.flat_map(Template::variables);
        let values: BTreeMap<_, _> =
            names.map(|name| (name.to_owned(), look_up(variables, name))).collect();
        let expand = |template: &Template| {
            template.expand(&|name| values.get(name)?.clone()).map_err(|name| {
                format!("the variable `{name}` is not set; the operator must set it for this tool")
            })
        };
        let values_in = |template: &Template| -> Vec<String> {
            template.variables().filter_map(|name| values.get(name)?.clone()).collect()
        };

        let hidden: Vec<_> = injected().flat_map(values_in).collect();
        let mut secrets = hidden.clone();
        let mut env = Vec::new();
        for entry in &policy.env {
            let value = expand(&entry.value)?;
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

    pub(super) fn redacted_variables(&self) -> BTreeMap<String, Option<String>> {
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
    expand: &dyn Fn(&Template) -> Result<String, String>,
) -> Result<Additions, String> {
    let headers = rule.headers.iter().map(|(name, template)| {
        let mut value = HeaderValue::try_from(expand(template)?).map_err(|_| {
            let variables = template.variables().collect::<Vec<_>>().join("`, `");
            format!("the value of `{variables}` has a line break or control character, so it cannot go in a header")
        })?;
        value.set_sensitive(true);
        Ok((name.clone(), value))
    });
    let query = rule.query.iter().map(|(name, template)| Ok((name.clone(), expand(template)?)));
    Ok(Additions {
        headers: headers.collect::<Result<_, String>>()?,
        query: query.collect::<Result<_, String>>()?,
    })
}
