//! A package's `NAME.capabilities.json`, which is all that the older packages have.

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::request::{Credential, Injection, MAX_ADDRESSES, Route};
use crate::install::wassette::ORDINARY_METHODS;

#[derive(Deserialize)]
pub(super) struct Capabilities {
    #[serde(default)]
    pub version: String,
    http: Option<Http>,
    /// Some files have their content under this key.
    capabilities: Option<Box<Self>>,
}

#[derive(Deserialize)]
pub(super) struct Http {
    #[serde(default)]
    allowlist: Vec<Endpoint>,
    #[serde(default)]
    credentials: IndexMap<String, Mapping>,
}

#[derive(Deserialize)]
struct Endpoint {
    host: String,
    path_prefix: Option<String>,
    /// None means all.
    #[serde(default)]
    methods: Vec<String>,
}

#[derive(Deserialize)]
struct Mapping {
    secret_name: String,
    location: Injection,
    #[serde(default)]
    host_patterns: Vec<String>,
    /// None means all.
    #[serde(default)]
    path_patterns: Vec<String>,
    #[serde(default)]
    optional: bool,
}

impl Capabilities {
    pub fn http(&self) -> Option<&Http> {
        self.http.as_ref().or_else(|| self.capabilities.as_ref()?.http.as_ref())
    }
}

impl Http {
    pub fn routes(&self) -> IndexSet<Route> {
        let route = |Endpoint { host, path_prefix, methods }: &Endpoint| Route {
            url: url(host, path_prefix.as_deref().unwrap_or_default()),
            methods: match methods.as_slice() {
                [] => ORDINARY_METHODS.map(Into::into).into(),
                named => named.iter().map(|method| method.to_ascii_uppercase()).collect(),
            },
        };
        self.allowlist.iter().map(route).collect()
    }

    /// Stops once there are too many, since each mapping multiplies its hosts by its paths.
    pub fn credentials(&self) -> IndexSet<Credential> {
        self.credentials.values().flat_map(Mapping::credentials).take(MAX_ADDRESSES + 1).collect()
    }
}

impl Mapping {
    fn credentials(&self) -> impl Iterator<Item = Credential> {
        // In a rule it would be required: no call starts while a rule's variable is unset.
        if self.optional {
            super::request::warn_left_out(&self.secret_name, "it is optional");
        }
        let hosts = self.host_patterns.iter().filter(|_| !self.optional);
        let whole_host = self.path_patterns.is_empty().then_some("");
        hosts.flat_map(move |host| {
            let paths = self.path_patterns.iter().map(String::as_str).chain(whole_host);
            paths.map(|path| Credential {
                url: url(host, path),
                secret: self.secret_name.clone(),
                place: self.location.clone(),
            })
        })
    }
}

fn url(host: &str, path: &str) -> String {
    format!("https://{host}/{}", path.trim_start_matches('/'))
}
