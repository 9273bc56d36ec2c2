//! A package's hosts and credentials, as a request for `toolcell grant`.

use indexmap::IndexSet;
use serde::Deserialize;
use toml::{Table, toml};

use super::files::PackageError;
use crate::policy::Policy;
use crate::policy::target::Target;
use crate::sandbox::ironclaw::variable_for;
use crate::tool::text::clip;

pub(super) const MAX_ADDRESSES: usize = 100;

#[derive(Default)]
pub(super) struct Request {
    pub routes: IndexSet<Route>,
    pub credentials: IndexSet<Credential>,
}

/// Requests that IronClaw allows.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Route {
    pub url: String,
    pub methods: Vec<String>,
}

/// A secret that IronClaw adds to those of the allowed requests that start with `url`.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Credential {
    pub url: String,
    pub secret: String,
    pub place: Injection,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Injection {
    Bearer,
    Basic {
        username: Option<String>,
    },
    Header {
        name: String,
        prefix: Option<String>,
    },
    QueryParam {
        name: String,
    },
    #[serde(other)]
    Other,
}

impl Request {
    /// The `[[http]]` rules of a policy.
    pub fn to_rules(&self) -> Result<String, PackageError> {
        if self.routes.len().max(self.credentials.len()) > MAX_ADDRESSES {
            return Err(PackageError::TooManyAddresses(MAX_ADDRESSES));
        }
        self.credentials.iter().for_each(Credential::explain);
        let routes = with_targets(&self.routes, |route| &route.url);
        let credentials = with_targets(&self.credentials, |credential| &credential.url);
        let prefixes = prefixes(&routes, &credentials)?;
        let rules = prefixes.iter().filter_map(|prefix| rule(prefix, &routes, &credentials));
        Ok(rules.collect())
    }
}

fn with_targets<T>(items: &IndexSet<T>, url: fn(&T) -> &String) -> Vec<(Target, &T)> {
    let parsed = items.iter().map(|item| match Target::parse(url(item)) {
        Ok(target) => Some((target, item)),
        Err(fault) => {
            warn_left_out(url(item), &format!("it {fault}"));
            None
        }
    });
    parsed.flatten().collect()
}

/// IronClaw applies every entry that matches a request, and we apply one rule. So there is a rule
/// for each route, and one for each part of a route that a credential goes to.
fn prefixes(
    routes: &[(Target, &Route)],
    credentials: &[(Target, &Credential)],
) -> Result<Vec<Target>, PackageError> {
    let mut prefixes: Vec<Target> = Vec::new();
    for (route, _) in routes {
        let parts = credentials.iter().filter_map(|(audience, _)| common_part(route, audience));
        for prefix in [route.clone()].into_iter().chain(parts) {
            if !prefixes.iter().any(|known| known.is_same_prefix(&prefix)) {
                prefixes.push(prefix);
            }
        }
        if prefixes.len() > MAX_ADDRESSES {
            return Err(PackageError::TooManyAddresses(MAX_ADDRESSES));
        }
    }
    Ok(prefixes)
}

/// The narrower of the hosts with the longer of the paths, if the two overlap.
fn common_part(one: &Target, other: &Target) -> Option<Target> {
    let pairs = [(one, one), (other, other), (one, other), (other, one)];
    let joined = pairs.into_iter().filter_map(|(host, path)| {
        let mut url = host.url.clone();
        url.set_path(path.url.path());
        Target::parse(url.as_str()).ok()
    });
    joined.into_iter().find(|part| one.covers(part) && other.covers(part))
}

/// `None`, with a warning, if a policy cannot have it.
fn rule(
    prefix: &Target,
    routes: &[(Target, &Route)],
    credentials: &[(Target, &Credential)],
) -> Option<String> {
    let allowing = routes.iter().filter(|(route, _)| route.covers(prefix));
    let methods: IndexSet<_> = allowing.flat_map(|(_, route)| route.methods.clone()).collect();
    let (url, methods) = (prefix.url.to_string(), Vec::from_iter(methods));
    let mut rule = toml! { url = url methods = methods };
    for (_, credential) in credentials.iter().filter(|(audience, _)| audience.covers(prefix)) {
        credential.add_to(&mut rule);
    }
    let entries = vec![rule];
    let text = toml! { http = entries }.to_string();
    match Policy::parse_requested(&text) {
        Ok(_) => Some(text),
        Err(fault) => {
            warn_left_out(prefix.url.as_str(), &fault.cause);
            None
        }
    }
}

impl Credential {
    fn add_to(&self, rule: &mut Table) {
        let (key, name, prefix) = match &self.place {
            Injection::Bearer => ("headers", "authorization".into(), "Bearer "),
            Injection::Basic { .. } => ("headers", "authorization".into(), "Basic "),
            Injection::Header { name, prefix } => {
                ("headers", name.to_ascii_lowercase(), prefix.as_deref().unwrap_or_default())
            }
            Injection::QueryParam { name } => ("query", name.clone(), ""),
            Injection::Other => return,
        };
        let value = format!("{}${{{}}}", prefix.replace('$', "$$"), variable_for(&self.secret));
        if let Some(values) = rule.entry(key).or_insert(Table::new().into()).as_table_mut() {
            values.entry(name).or_insert(value.into());
        }
    }

    fn explain(&self) {
        match &self.place {
            Injection::Basic { username } => tracing::info!(
                "set {} to the base64 of `{}:PASSWORD`",
                clip(&variable_for(&self.secret), 100),
                clip(username.as_deref().unwrap_or("USER"), 100),
            ),
            Injection::Other => warn_left_out(
                &self.secret,
                "its `type` is not `bearer`, `basic`, `header` or `query_param`",
            ),
            _ => {}
        }
    }
}

pub(super) fn warn_left_out(what: &str, reason: &str) {
    let hint = tracing::field::display("if the tool needs it, add it to the policy yourself");
    tracing::warn!(hint, "the request leaves out `{}`: {}", clip(what, 200), clip(reason, 300));
}
