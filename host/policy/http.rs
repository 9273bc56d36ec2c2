//! `[[http]]`: which requests a plugin may send, and what the host adds to them.

use std::collections::HashSet;

use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderName, Method};

use super::reader::{Item, Result};
use super::target::{Target, UrlError};
use super::template::Template;
use super::{Labels, Variables, path_secrets, quoted, url};
use crate::tool::text::suggestion;

const METHODS: &[&str] = &[
    "GET",
    "HEAD",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "OPTIONS",
    "QUERY",
    "PROPFIND",
    "PROPPATCH",
    "MKCOL",
    "COPY",
    "MOVE",
    "LOCK",
    "UNLOCK",
    "REPORT",
    "SEARCH",
    "PURGE",
];
/// These decide where a request goes or where it ends.
pub(crate) const FRAMING_HEADERS: &[&str] =
    &["host", "content-length", "transfer-encoding", "connection", "upgrade"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HttpRule {
    pub line: usize,
    /// Its host may be `*` or start with `*.`.
    pub prefix: Target,
    /// What `prefix` is made from, if it has a variable.
    pub url: Option<Template>,
    pub methods: Vec<Method>,
    pub headers: Vec<(HeaderName, Template)>,
    pub query: Vec<(String, Template)>,
    pub path_secrets: Vec<(String, Template)>,
    pub private: bool,
    pub secrets_over_http: bool,
    pub labels: Labels,
}

pub(crate) fn only_reads(method: &Method) -> bool {
    method == Method::GET || method == Method::HEAD
}

/// The one rule that applies: the most specific host, then the longest path.
pub(crate) fn rule_for<'a>(rules: &'a [HttpRule], target: &Target) -> Option<&'a HttpRule> {
    rules.iter().filter(|rule| rule.prefix.covers(target)).max_by_key(|rule| rule.specificity())
}

/// The change to the policy that would allow a request, or `None` if no policy can.
pub(crate) fn remedy(
    rules: &[HttpRule],
    method: &Method,
    target: &Target,
    private: bool,
) -> Option<String> {
    if !METHODS.contains(&method.as_str()) || target.host().contains(['*', '$']) {
        return None;
    }
    // The new rule will shadow the one that applies now, so it takes over that rule's settings.
    let current = rule_for(rules, target);
    let mut rule = current.cloned().unwrap_or_else(|| HttpRule {
        line: 0,
        prefix: target.clone(),
        url: None,
        methods: Vec::new(),
        headers: Vec::new(),
        query: Vec::new(),
        path_secrets: Vec::new(),
        private: false,
        secrets_over_http: false,
        labels: Labels::default(),
    });
    // The plugin chose the rest of the path, and must not choose where a secret goes.
    if rule.path_secrets.is_empty() && !(rule.url.is_some() && rule.prefix.is_same_prefix(target)) {
        (rule.prefix, rule.url) = (target.clone(), None);
    }
    rule.private |= private && !rule.allows_private();
    if !rule.methods.contains(method) {
        rule.methods.push(method.clone());
    }
    Some(match current.filter(|current| current.ties_with(&rule)) {
        Some(tied) => format!("replace the rule at line {} with:\n{}", tied.line, rule.to_lines()),
        None => format!("add:\n{}", rule.to_lines()),
    })
}

impl HttpRule {
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let headers = self.headers.iter().map(|(_, value)| value);
        headers.chain(self.query.iter().chain(&self.path_secrets).map(|(_, value)| value))
    }

    pub fn has_secret(&self) -> bool {
        self.templates().flat_map(Template::variables).next().is_some()
    }

    /// Whether the host signs in for the plugin, though the key may be written into the policy.
    pub fn sends_credentials(&self) -> bool {
        self.has_secret()
            || self.templates().any(|template| template.is_declared_secret)
            || self.headers.iter().any(|(name, _)| [AUTHORIZATION, COOKIE].contains(name))
    }

    /// The change to the policy that would let the host of `target`, which it covers, receive private data.
    pub fn receiving_remedy(&self, target: &Target) -> Option<String> {
        let mut rule = self.clone();
        rule.labels.may_receive = true;
        if self.prefix.wildcard_suffix().is_none() {
            return Some(format!(
                "replace the rule at line {} with:\n{}",
                self.line,
                rule.to_lines()
            ));
        }
        if target.host().contains(['*', '$']) {
            return None;
        }
        rule.prefix.url.set_host(Some(target.host())).ok()?;
        rule.url = None;
        Some(format!("add:\n{}", rule.to_lines()))
    }

    /// Refuses a URL that its secrets may not go to, or that one of the `earlier` rules has.
    pub(super) fn check_url(&self, earlier: &[Self]) -> std::result::Result<(), UrlError> {
        if self.has_secret() && self.prefix.wildcard_suffix().is_some() {
            return Err(UrlError::SecretToAnyHost);
        }
        if self.labels.may_receive && self.prefix.wildcard_suffix().is_some() {
            return Err(UrlError::AnyHostReceives);
        }
        let is_in_clear = self.prefix.url.scheme() != "https" && !self.prefix.is_loopback();
        if self.has_secret() && is_in_clear && !self.secrets_over_http {
            return Err(UrlError::SecretInClear);
        }
        match earlier.iter().find(|other| other.ties_with(self)) {
            Some(tied) => Err(UrlError::Tie(tied.line)),
            None => Ok(()),
        }
    }

    /// A rule that names an address or `localhost` grants that address.
    pub fn allows_private(&self) -> bool {
        self.private || self.prefix.address().is_some() || self.prefix.is_loopback()
    }

    pub fn summary(&self) -> String {
        let methods: Vec<_> = self.methods.iter().map(Method::as_str).collect();
        let place = match &self.url {
            Some(written) if url::is_unset(&self.prefix) => written.text.clone(),
            Some(written) => format!("{} (from {})", self.written_url(), written.text),
            None => self.written_url(),
        };
        let mut summary = format!("send {} to {place}", methods.join(", "));
        if self.private {
            summary += ", private addresses included";
        }
        let secrets: Vec<_> = self.templates().flat_map(Template::variables).collect();
        if !secrets.is_empty() {
            summary += &format!(", with the secret {}", secrets.join(", "));
        }
        if self.secrets_over_http {
            summary += ", over plain HTTP too";
        }
        summary + self.labels.summary()
    }

    /// The URL with `{NAME}` for each secret in its path.
    pub fn written_url(&self) -> String {
        let mut url = self.prefix.without_query().to_owned();
        for (name, _) in &self.path_secrets {
            url = url.replace(&path_secrets::placeholder(name), &format!("{{{name}}}"));
        }
        url
    }

    fn specificity(&self) -> (usize, usize) {
        (self.prefix.wildcard_suffix().map_or(usize::MAX, str::len), self.prefix.segments.len())
    }

    pub fn ties_with(&self, other: &Self) -> bool {
        self.prefix.is_same_prefix(&other.prefix)
    }

    fn to_lines(&self) -> String {
        // Paths are compared decoded, and a bare `*` in one is refused as a mistaken wildcard.
        let literal = || self.written_url().replace('*', "%2A");
        let url = self.url.as_ref().map_or_else(literal, |written| written.text.clone());
        let methods: Vec<_> = self.methods.iter().map(|method| quoted(method.as_str())).collect();
        let mut lines = vec![
            "[[http]]".to_owned(),
            format!("url = {}", quoted(&url)),
            format!("methods = [{}]", methods.join(", ")),
        ];
        let headers = self.headers.iter().map(|(name, value)| ("headers", name.as_str(), value));
        let query = self.query.iter().map(|(name, value)| ("query", name.as_str(), value));
        let in_path =
            self.path_secrets.iter().map(|(name, value)| ("path_secrets", name.as_str(), value));
        for (table, name, value) in headers.chain(query).chain(in_path) {
            let mut text = quoted(&value.text);
            if value.is_declared_secret {
                text = format!("{{ value = {text}, secret = true }}");
            }
            lines.push(format!("{table}.{} = {text}", quoted(name)));
        }
        if self.private {
            lines.push("private = true".into());
        }
        if self.secrets_over_http {
            lines.push("secrets_over_http = true".into());
        }
        lines.extend(self.labels.lines());
        lines.join("\n")
    }
}

pub(super) fn read(list: Item<'_>, variables: &Variables) -> Result<Vec<HttpRule>> {
    let keys = [
        "url",
        "methods",
        "headers",
        "query",
        "path_secrets",
        "private",
        "secrets_over_http",
        "sensitive",
        "may_receive",
    ];
    let mut rules: Vec<HttpRule> = Vec::new();
    for item in list.list()? {
        let table = item.table(&keys)?;
        let url = table.require("url")?;
        let (written, prefix) = url::read(url, variables)?;
        let rule = HttpRule {
            line: item.line(),
            url: written.variables().next().map(|_| written.clone()),
            methods: table.read("methods", methods)?.unwrap_or(vec![Method::GET, Method::HEAD]),
            headers: table.read("headers", headers)?.unwrap_or_default(),
            query: table.read("query", query)?.unwrap_or_default(),
            path_secrets: table
                .read("path_secrets", |item| path_secrets::read(item, &prefix))?
                .unwrap_or_default(),
            private: table.flag("private")?.unwrap_or(false),
            secrets_over_http: table.flag("secrets_over_http")?.unwrap_or(false),
            labels: Labels::read(&table)?,
            prefix,
        };
        rule.check_url(&rules).map_err(|fault| url.fault(url::describe(&written, &fault)))?;
        rules.push(rule);
    }
    Ok(rules)
}

fn methods(list: Item<'_>) -> Result<Vec<Method>> {
    let method = |item: Item<'_>| {
        let name = item.string()?.trim().to_ascii_uppercase();
        if name == "CONNECT" || name == "TRACE" {
            return Err(item.fault(format!("cannot allow {name}")));
        }
        name.parse().ok().filter(|_| METHODS.contains(&name.as_str())).ok_or_else(|| {
            let advice = suggestion(&name, METHODS.iter().copied());
            item.fault(format!("has the unknown method `{name}`{advice}"))
        })
    };
    list.list()?.map(method).collect()
}

fn headers(table: Item<'_>) -> Result<Vec<(HeaderName, Template)>> {
    let header = |item: Item<'_>| {
        let name =
            item.key.parse::<HeaderName>().map_err(|_| item.fault("is not a header name"))?;
        if FRAMING_HEADERS.contains(&name.as_str()) {
            return Err(item.fault("is a header that only the host may set"));
        }
        let value = Template::read_injected(item)?;
        if value.text.contains(char::is_control) {
            return Err(item.fault("has a control character, which a header cannot hold"));
        }
        Ok((name, value))
    };
    let headers: Vec<_> = table.entries()?.map(header).collect::<Result<_>>()?;
    let mut names = HashSet::new();
    match headers.iter().find(|(name, _)| !names.insert(name.clone())) {
        Some((name, _)) => Err(table.fault(format!("sets `{name}` twice"))),
        None => Ok(headers),
    }
}

fn query(table: Item<'_>) -> Result<Vec<(String, Template)>> {
    table.entries()?.map(|item| Ok((item.key.to_owned(), Template::read_injected(item)?))).collect()
}
