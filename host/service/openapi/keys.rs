//! An API's security schemes, as a request for `toolcell grant`. A key is never an argument.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml::{Table, toml};

use super::api::{Api, Found};
use super::document::{follow, members};
use super::parameter::Location;
use crate::policy::Policy;

const MAX_SCHEMES: usize = 64;
const MAX_NAME_BYTES: usize = 100;

/// Where a request carries a key.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Key {
    pub place: Location,
    pub name: String,
    /// What stands before the key, such as `Bearer `.
    prefix: String,
    /// The end of its variable's name.
    label: String,
}

/// By the name of the scheme.
pub(super) type Keys<'a> = IndexMap<&'a str, Key>;

pub(super) fn all(document: &Value) -> Keys<'_> {
    let schemes = members(&document["components"]["securitySchemes"]).take(MAX_SCHEMES);
    let with_key =
        |(name, scheme)| Some((String::as_str(name), key(follow(document, scheme).ok()?)?));
    schemes.filter_map(with_key).collect()
}

fn key(scheme: &Value) -> Option<Key> {
    let key = |place, name: &str, prefix: &str, label: &str| {
        Some(Key { place, name: name.into(), prefix: prefix.into(), label: label.into() })
    };
    let word = |field: &str| scheme[field].as_str().unwrap_or_default().to_ascii_lowercase();
    match (&*word("type"), &*word("scheme")) {
        ("http", "basic") => key(Location::Header, "authorization", "Basic ", "BASIC_AUTH"),
        ("http", "bearer") | ("oauth2" | "openidconnect", _) => {
            key(Location::Header, "authorization", "Bearer ", "TOKEN")
        }
        ("apikey", _) => {
            let name = scheme["name"].as_str().filter(|name| name.len() <= MAX_NAME_BYTES)?;
            let lower = name.to_ascii_lowercase();
            let label = lower.strip_prefix("x-").unwrap_or(&lower);
            match &*word("in") {
                "header" => key(Location::Header, &lower, "", label),
                "query" => key(Location::Query, name, "", label),
                "cookie" => key(Location::Header, "cookie", &format!("{name}="), label),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The keys of each operation's first way to sign in. If none has one, the first scheme's.
pub(super) fn needed(document: &Value, operations: &[Found<'_>], keys: Keys<'_>) -> Vec<Key> {
    let mut needed = IndexSet::new();
    for operation in operations {
        let ways = operation.own.get("security").unwrap_or(&document["security"]);
        let schemes =
            members(&ways[0]).take(MAX_SCHEMES).filter(|(name, _)| name.len() <= MAX_NAME_BYTES);
        needed.extend(schemes.filter_map(|(name, _)| keys.get_index_of(name.as_str())));
    }
    if needed.is_empty() && !keys.is_empty() {
        needed.insert(0);
    }
    needed.into_iter().map(|index| keys[index].clone()).collect()
}

/// One rule for all of the API at `url`, or `None` if a plugin cannot request that.
pub(super) fn request(api: &Api, plugin: &str, url: &str) -> Option<String> {
    let methods: IndexSet<_> = api.usable().map(|entry| entry.method.as_str()).collect();
    let methods = Vec::from_iter(methods);
    let mut rule = toml! { url = url methods = methods };
    for key in &api.keys {
        let table = if key.place == Location::Query { "query" } else { "headers" };
        let value = format!("{}${{{}}}", key.prefix.replace('$', "$$"), variable(plugin, key));
        let values = rule.entry(table).or_insert(Table::new().into()).as_table_mut()?;
        values.entry(&key.name).or_insert(value.into());
    }
    let rules = vec![rule];
    Some(toml! { http = rules }.to_string()).filter(|text| Policy::parse_requested(text).is_ok())
}

/// It starts with the plugin's name, which the operator chose, and not with what the file says.
fn variable(plugin: &str, key: &Key) -> String {
    let name = format!("{plugin}_{}", key.label).to_ascii_uppercase();
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
