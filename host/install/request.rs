//! What is asked to be added to a policy. A plugin's request is untrusted, so what it may not ask
//! for is taken out.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::difference::widen;
use super::{InstallError, PluginFolder, wassette};
use crate::agent::Provider;
use crate::policy::{Policy, Template};
use crate::tool::manifest::Kind;
use crate::toolbox::kinds::PluginFile;

const MAX_BYTES: usize = 8192;
/// It stands in for the operator's URL while a request is checked, since only that may hold a variable.
const ANY_SERVICE: &str = "https://service.invalid";

/// What is asked of one plugin's policy, which may have some of it already.
pub(crate) struct PolicyRequest {
    asked: Table,
    /// The folders that the plugin asks for. None is granted until the operator gives it a path.
    pub folders: Vec<RequestedFolder>,
    /// The tools that it asks to call, if the policy does not allow that already.
    pub calls: Option<RequestedCalls>,
}

pub(crate) struct RequestedCalls {
    /// What it would allow, for a person.
    pub summary: String,
    /// Through other tools a plugin can do whatever they can, so only a person may set this.
    pub is_agreed: bool,
}

pub(crate) struct RequestedFolder {
    /// Where the plugin will see it.
    pub mount: String,
    pub write: bool,
    /// The operator's choice. The plugin's own `path` is never used: it could name the user's keys.
    /// The folder that the policy has at this mount.
    pub granted: Option<PathBuf>,
    /// The policy allows all that is asked here.
    pub is_settled: bool,
    path: Option<String>,
    entry: Table,
}

impl PluginFolder {
    /// What the plugin asks for, itself and in a policy that was bundled with it. `url` is the
    /// operator's choice of an API's `[service] url`.
    pub fn own_request(
        &self,
        name: &str,
        plugin: &PluginFile,
        url: Option<&str>,
    ) -> Result<PolicyRequest, InstallError> {
        let (manifest, policy) = (plugin.backend.manifest(), self.policy(name)?);
        let known_url = policy.service_url().map(|(written, _)| written.text.as_str());
        if known_url.zip(url).is_some_and(|(known, url)| known != url) {
            return Err(InstallError::ServiceTaken);
        }
        let service = known_url.or(url).filter(|_| manifest.kind == Kind::OpenApi);
        let text = plugin.backend.requested_policy(service.map(|_| ANY_SERVICE));
        let mut asked = sanitised(&text.unwrap_or_default(), &manifest.tool_names())?;
        if let Some(service) = service {
            let rules = asked.get_mut("http").and_then(Value::as_array_mut).into_iter().flatten();
            rules.for_each(|rule| rule["url"] = service.into());
        }
        if let Some(bundled) = self.bundled_request(name, &plugin.digest)? {
            let bundled = sanitised(&bundled.to_string(), &[])?;
            self.explain_secrets(&bundled, &policy);
            let (own, more) = (parse_request(&asked)?, parse_request(&bundled)?);
            let both = widen(&asked.to_string(), &own, bundled, &more)?;
            asked = parse_toml(&both.draft.to_string())?;
        }

        let mut folders = Vec::new();
        for (entry, dir) in entries(&asked, "dirs").iter().zip(parse_request(&asked)?.dirs) {
            let granted = policy.dirs.iter().find(|known| known.mount == dir.mount);
            folders.push(RequestedFolder {
                granted: granted.map(|known| known.path.clone()),
                is_settled: granted.is_some_and(|known| known.write || !dir.write),
                path: None,
                mount: dir.mount,
                write: dir.write,
                entry: entry.as_table().cloned().unwrap_or_default(),
            });
        }
        asked.remove("dirs");
        if let Some(url) = url.filter(|_| known_url.is_none()) {
            asked.insert("service".into(), toml::toml! { url = url }.into());
        }
        let mut calls = parse_request(&asked)?.calls;
        calls.take_if(|asked| policy.calls.as_ref().is_some_and(|granted| granted.covers(asked)));
        let calls =
            calls.map(|asked| RequestedCalls { summary: asked.summary(), is_agreed: false });
        Ok(PolicyRequest { asked, folders, calls })
    }

    /// What a Wassette policy grants. The file is the operator's own, so nothing is taken out.
    pub fn wassette_request(&self, name: &str, path: &Path) -> Result<PolicyRequest, InstallError> {
        let asked = self.convert_file(path)?;
        self.explain_secrets(&asked, &self.policy(name)?);
        Ok(PolicyRequest { asked, folders: Vec::new(), calls: None })
    }

    /// Wassette does not say which variables are secrets, so the operator hears of each guess.
    fn explain_secrets(&self, converted: &Table, policy: &Policy) {
        for (name, entry) in converted.get("env").and_then(Value::as_table).into_iter().flatten() {
            if policy.env.iter().any(|known| known.name == *name) {
                continue;
            }
            if entry.get("secret").is_none() {
                tracing::warn!("{name} is too short to be a secret, so it will not be masked");
            } else if (self.variables)(name).is_none() {
                tracing::info!(
                    "{name} is not set, and is taken for a secret; if it will hold a value as \
                     short as `1`, remove its `secret = true`"
                );
            }
        }
    }

    pub(super) fn convert_file(&self, path: &Path) -> Result<Table, InstallError> {
        wassette::read(path)
            .and_then(|text| wassette::convert(&text, &*self.variables))
            .map_err(|source| InstallError::Wassette { path: path.into(), source })
    }
}

impl PolicyRequest {
    /// Whether the plugin asks for a folder, to write in one, or to call tools, and the operator has
    /// not agreed.
    pub fn withholds_something(&self) -> bool {
        self.folders.iter().any(|folder| !folder.is_settled && folder.path.is_none())
            || self.calls.as_ref().is_some_and(|calls| !calls.is_agreed)
    }

    /// The request as a policy, with the folders that the operator has chosen.
    pub(super) fn into_table(self) -> Table {
        let (mut asked, mut chosen) = (self.asked, Vec::new());
        if !self.calls.is_some_and(|calls| calls.is_agreed) {
            asked.remove("calls");
        }
        for RequestedFolder { path, mount, mut entry, .. } in self.folders {
            if let Some(path) = path {
                entry.insert("path".into(), path.into());
                // The mount would otherwise follow the path.
                entry.insert("mount".into(), mount.into());
                chosen.push(entry);
            }
        }
        if !chosen.is_empty() {
            asked.insert("dirs".into(), chosen.into());
        }
        asked
    }
}

impl RequestedFolder {
    /// Grants this folder at the mount. A relative path starts at the working folder.
    pub fn choose(&mut self, path: String) -> Result<(), InstallError> {
        let mut chosen = PathBuf::from(&path);
        if !chosen.starts_with("~") {
            chosen = std::path::absolute(&path).map_err(InstallError::file("find", path))?;
        }
        if self.granted.as_ref().is_some_and(|granted| !is_same_folder(granted, &chosen)) {
            return Err(InstallError::MountTaken(self.mount.clone()));
        }
        self.path = Some(chosen.display().to_string());
        Ok(())
    }
}

/// Whether two paths, which may start with `~`, lead to one place.
pub(super) fn is_same_folder(one: &Path, other: &Path) -> bool {
    let resolved = |path: &Path| match path.strip_prefix("~") {
        Ok(in_home) => dirs::home_dir()?.join(in_home).canonicalize().ok(),
        Err(_) => path.canonicalize().ok(),
    };
    one == other || resolved(one).is_some_and(|one| Some(one) == resolved(other))
}

fn parse_request(request: &Table) -> Result<Policy, InstallError> {
    Policy::parse(&request.to_string(), "".as_ref()).map_err(InstallError::InvalidDraft)
}

/// Parses a request of a plugin that has these tools.
pub(super) fn checked(text: &str, tools: &[&str]) -> Result<Policy, InstallError> {
    if text.len() > MAX_BYTES {
        return Err(InstallError::RequestTooLong(MAX_BYTES));
    }
    let invalid = |fault| InstallError::Policy { file: "the requested policy".into(), fault };
    let parsed = Policy::parse_requested(text).map_err(invalid)?;
    parsed.tools.check_names(tools).map_err(invalid)?;
    Ok(parsed)
}

/// A plugin's request as plain data, with none of its comments or layout.
fn sanitised(text: &str, tools: &[&str]) -> Result<Table, InstallError> {
    let parsed = checked(text, tools)?;
    let mut request = parse_toml(text)?;

    if request.remove("sha256").is_some() {
        warn_left_out("`sha256`");
    }
    for (tool, settings) in tool_settings(&mut request) {
        if let Some(rules) = settings.get_mut("arguments") {
            strip_prose(rules);
        }
        // Any value but `true` could be lower than the operator's default, or than a destructive tool's.
        if settings.get("approval").is_some_and(|approval| approval.as_bool() != Some(true)) {
            settings.remove("approval");
            warn_left_out(&format!("`approval` for `{tool}`"));
        }
        if settings.remove("description").is_some() {
            warn_left_out(&format!("`description` for `{tool}`"));
        }
    }
    let mut rules = Vec::new();
    for (entry, rule) in entries(&request, "http").iter().zip(&parsed.http) {
        match rule.templates().find_map(host_variable) {
            Some(variable) => warn_left_out(&format!("use of {variable}")),
            None => rules.push(entry.clone()),
        }
    }
    set_entries(&mut request, "http", rules);
    for entry in &parsed.env {
        if let Some(variable) = host_variable(&entry.value)
            && let Some(env) = request.get_mut("env").and_then(Value::as_table_mut)
        {
            env.remove(&entry.name);
            warn_left_out(&format!("use of {variable}"));
        }
    }
    Ok(request)
}

fn warn_left_out(what: &str) {
    tracing::warn!("the request's {what} is left out: only you may set that");
}

/// The model is shown a tool's argument rules, so their notes would be a description too.
fn strip_prose(schema: &mut Value) {
    match schema {
        Value::Table(keywords) => {
            keywords.retain(|key, value| {
                !(value.is_str() && ["description", "title", "$comment"].contains(&key))
            });
            keywords.iter_mut().for_each(|(_, value)| strip_prose(value));
        }
        Value::Array(items) => items.iter_mut().for_each(strip_prose),
        _ => {}
    }
}

/// The first of a value's variables that is toolcell's own, or a model's key.
fn host_variable(template: &Template) -> Option<&str> {
    template.variables().find(|name| {
        // Windows reads variables in any case.
        let name = name.to_ascii_uppercase();
        name.starts_with("TOOLCELL_") || Provider::key_variables().any(|key| key == name)
    })
}

pub(super) fn parse_toml(text: &str) -> Result<Table, InstallError> {
    text.parse().map_err(|error: toml::de::Error| InstallError::NotToml(error.into()))
}

/// The entries of `[[key]]`.
pub(super) fn entries<'a>(policy: &'a Table, key: &str) -> &'a [Value] {
    policy.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Replaces the entries of `[[key]]`, if the policy has that key.
fn set_entries(policy: &mut Table, key: &str, entries: Vec<Value>) {
    if let Some(old) = policy.get_mut(key) {
        *old = entries.into();
    }
}

/// Each `[tools.NAME]`, with its name.
pub(super) fn tool_settings(policy: &mut Table) -> impl Iterator<Item = (&String, &mut Table)> {
    let tools = policy.get_mut("tools").and_then(Value::as_table_mut).into_iter().flatten();
    tools.filter_map(|(name, settings)| Some((name, settings.as_table_mut()?)))
}
