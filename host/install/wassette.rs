//! Wassette's YAML policies, as ours. A key that cannot be enforced is refused by name.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Table, Value, toml};

use crate::policy::{MIN_SECRET_BYTES, Policy, PolicyError, Variables};

const MAX_BYTES: usize = 1 << 20;
pub(super) const ORDINARY_METHODS: [&str; 7] =
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum WassetteError {
    #[error("{}", .0.cause)]
    Unreadable(PolicyError),
    #[error("there is no such file")]
    Missing,
    #[error("it is not UTF-8 text of at most 1 MiB")]
    NotText,
    #[error(transparent)]
    NotYaml(Box<serde_saphyr::Error>),
    #[error("it is not a policy, which has a `version` and `permissions`")]
    NotAPolicy,
    #[error("`{}` cannot be enforced: {}", .0.path(), .0.inner())]
    Key(serde_path_to_error::Error<serde_json::Error>),
    #[error("its `version` is {0}, and only \"1.0\" is known")]
    Version(String),
    #[error("the `uri` `{0}` does not start with fs://")]
    NotAFolder(String),
    #[error("the pattern in the `uri` `{0}` cannot be enforced; name a whole folder")]
    Pattern(String),
    #[error("the `access` of `{0}` cannot be enforced: a granted folder can always be read")]
    WriteOnly(String),
    #[error("the scheme of the `host` `{0}` cannot be granted; plugins speak only HTTP")]
    Scheme(String),
    #[error(transparent)]
    Path(#[from] std::io::Error),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: serde_json::Value,
    #[serde(default, rename = "$schema")]
    _schema: IgnoredAny,
    #[serde(default, rename = "description")]
    _description: IgnoredAny,
    permissions: Option<Permissions>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Permissions {
    storage: Option<Allow<Storage>>,
    network: Option<Allow<Network>>,
    environment: Option<Allow<Environment>>,
    resources: Option<Resources>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Allow<T> {
    allow: Option<Vec<T>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Storage {
    uri: String,
    access: Vec<Access>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Access {
    Read,
    Write,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Network {
    host: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Environment {
    key: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resources {
    limits: Option<Limits>,
    /// The older spelling of `limits.memory`, which wins over it.
    memory: Option<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limits {
    memory: Option<serde_json::Value>,
}

pub(super) fn read(path: &Path) -> Result<String, WassetteError> {
    Policy::read(path).map_err(WassetteError::Unreadable)?.ok_or(WassetteError::Missing)
}

pub(super) fn text_of(bytes: Vec<u8>) -> Result<String, WassetteError> {
    String::from_utf8(bytes)
        .ok()
        .filter(|text| text.len() <= MAX_BYTES)
        .ok_or(WassetteError::NotText)
}

/// The present `variables` decide which of them count as secrets.
pub(super) fn convert(text: &str, variables: &Variables) -> Result<Table, WassetteError> {
    let Permissions { storage, network, environment, resources } = parse(text)?;
    let mut policy = Table::new();
    if let Some(Resources { limits, memory }) = resources
        && let Some(memory) = limits.and_then(|limits| limits.memory).or(memory)
    {
        // Wassette reads a bare number as mebibytes.
        let size = match memory.as_u64() {
            Some(mebibytes) => format!("{mebibytes}MiB"),
            None => memory.as_str().unwrap_or_default().into(),
        };
        policy.extend(toml! { limits.memory = size });
    }
    let dirs: Vec<_> = allowed(storage).iter().map(folder).collect::<Result<_, _>>()?;
    policy.insert("dirs".into(), dirs.into());

    let mut all_urls = BTreeSet::new();
    for Network { host } in allowed(network) {
        all_urls.extend(urls(&host)?);
    }
    let rule =
        |url: String| table([("url", url.into()), ("methods", ORDINARY_METHODS.to_vec().into())]);
    policy.insert("http".into(), all_urls.into_iter().map(rule).collect::<Vec<_>>().into());

    let mut env = Table::new();
    for Environment { key } in allowed(environment) {
        // Wassette runs a component whose variables are unset.
        let mut entry = table([("value", format!("${{{key}}}").into()), ("optional", true.into())]);
        // Masking a value as short as `1` would corrupt results.
        if variables(&key).is_none_or(|value| value.trim().len() >= MIN_SECRET_BYTES) {
            entry.insert("secret".into(), true.into());
        }
        env.insert(key, entry.into());
    }
    if !env.is_empty() {
        policy.insert("env".into(), env.into());
    }
    Ok(policy)
}

fn parse(text: &str) -> Result<Permissions, WassetteError> {
    let parsed: serde_json::Value =
        serde_saphyr::from_str(text).map_err(|error| WassetteError::NotYaml(error.into()))?;
    if !parsed.is_object() {
        return Err(WassetteError::NotAPolicy);
    }
    let file: File =
        serde_path_to_error::deserialize(without_nulls(parsed)).map_err(WassetteError::Key)?;
    let version = file.version.to_string();
    if version.trim_matches('"') != "1.0" {
        return Err(WassetteError::Version(version));
    }
    Ok(file.permissions.unwrap_or_default())
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Table {
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Wassette writes the keys that are not in use as `null` or `[]`.
fn without_nulls(value: serde_json::Value) -> serde_json::Value {
    let is_unused = |(key, value): &(String, serde_json::Value)| {
        value.is_null() || (key == "deny" && value.as_array().is_some_and(Vec::is_empty))
    };
    match value {
        serde_json::Value::Object(entries) => entries
            .into_iter()
            .filter(|entry| !is_unused(entry))
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        other => other,
    }
}

fn allowed<T>(list: Option<Allow<T>>) -> Vec<T> {
    list.and_then(|list| list.allow).unwrap_or_default()
}

fn folder(Storage { uri, access }: &Storage) -> Result<Table, WassetteError> {
    let path = uri.strip_prefix("fs://").ok_or_else(|| WassetteError::NotAFolder(uri.clone()))?;
    let path = path.strip_suffix("/**").unwrap_or(path);
    if path.contains('*') {
        return Err(WassetteError::Pattern(uri.clone()));
    }
    if !access.contains(&Access::Read) {
        return Err(WassetteError::WriteOnly(uri.clone()));
    }
    let mount = format!("/{}", path.trim_start_matches("./").trim_start_matches('/'));
    let path = std::path::absolute(path)?.display().to_string();
    let write = access.contains(&Access::Write);
    Ok(table([("path", path.into()), ("mount", mount.into()), ("write", write.into())]))
}

fn urls(host: &str) -> Result<Vec<String>, WassetteError> {
    let host = host.trim().trim_end_matches('/');
    match host.split_once("://") {
        None => Ok(vec![format!("https://{host}"), format!("http://{host}")]),
        Some(("http" | "https", _)) => Ok(vec![host.into()]),
        Some(_) => Err(WassetteError::Scheme(host.into())),
    }
}
