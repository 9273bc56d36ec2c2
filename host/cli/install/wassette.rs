//! Wassette's YAML policies, as ours. A key that cannot be enforced is refused by name.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Table, Value, toml};

use crate::policy::Policy;

const ORDINARY_METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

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
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limits {
    memory: Option<serde_json::Value>,
}

pub(super) fn convert(path: &Path) -> Result<Table> {
    let text = Policy::read(path)
        .map_err(|fault| anyhow::anyhow!(fault.cause))?
        .context("there is no such file")?;
    let parsed: serde_json::Value = serde_saphyr::from_str(&text)?;
    ensure!(parsed.is_object(), "it is not a policy, which has a `version` and `permissions`");
    let file: File = serde_path_to_error::deserialize(without_nulls(parsed)).map_err(|fault| {
        anyhow::anyhow!("`{}` cannot be enforced: {}", fault.path(), fault.inner())
    })?;
    ensure!(
        file.version.to_string().trim_matches('"') == "1.0",
        "its `version` is {}, and only \"1.0\" is known",
        file.version
    );
    let Permissions { storage, network, environment, resources } =
        file.permissions.unwrap_or_default();

    let mut policy = Table::new();
    if let Some(memory) = resources.and_then(|resources| resources.limits?.memory) {
        // Wassette reads a bare number as mebibytes.
        let size = memory.as_u64().map_or_else(
            || memory.as_str().unwrap_or_default().into(),
            |mebibytes| format!("{mebibytes}MiB"),
        );
        policy.extend(toml! { limits.memory = size });
    }
    let dirs: Vec<_> = allowed(storage).iter().map(folder).collect::<Result<_>>()?;
    let mut urls: Vec<_> =
        allowed(network).iter().map(|rule| urls(&rule.host)).collect::<Result<Vec<_>>>()?.concat();
    urls.sort();
    urls.dedup();
    let rules = urls.into_iter().map(|url| {
        Table::from_iter([
            ("url".into(), url.into()),
            ("methods".into(), ORDINARY_METHODS.to_vec().into()),
        ])
    });
    policy.extend([
        ("dirs".to_owned(), Value::from(dirs)),
        ("http".to_owned(), rules.collect::<Vec<_>>().into()),
    ]);
    let secrets = allowed(environment).into_iter().map(|Environment { key }| {
        // Wassette runs a component whose variables are unset.
        let value = format!("${{{key}:-}}");
        (
            key,
            toml! { value = value
            secret = true }
            .into(),
        )
    });
    policy.extend(
        Some(secrets.collect::<Table>())
            .filter(|env| !env.is_empty())
            .map(|env| ("env".to_owned(), env.into())),
    );
    Ok(policy)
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

fn folder(Storage { uri, access }: &Storage) -> Result<Table> {
    let path = uri
        .strip_prefix("fs://")
        .with_context(|| format!("the `uri` `{uri}` does not start with fs://"))?;
    let path = path.strip_suffix("/**").unwrap_or(path);
    ensure!(
        !path.contains('*'),
        "the pattern in the `uri` `{uri}` cannot be enforced; name a whole folder"
    );
    ensure!(
        access.contains(&Access::Read),
        "the `access` of `{uri}` cannot be enforced: a granted folder can always be read"
    );
    let mount = format!("/{}", path.trim_start_matches("./").trim_start_matches('/'));
    let (path, write) =
        (std::path::absolute(path)?.display().to_string(), access.contains(&Access::Write));
    Ok(toml! { path = path
    mount = mount
    write = write })
}

fn urls(host: &str) -> Result<Vec<String>> {
    let host = host.trim().trim_end_matches('/');
    match host.split_once("://") {
        None => Ok(vec![format!("https://{host}"), format!("http://{host}")]),
        Some(("http" | "https", _)) => Ok(vec![host.into()]),
        Some(_) => {
            bail!("the scheme of the `host` `{host}` cannot be granted; plugins speak only HTTP")
        }
    }
}
