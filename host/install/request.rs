//! What is asked to be added to a policy. A plugin's request is untrusted, so what it may not ask
//! for is taken out.

use std::path::Path;

use toml::{Table, Value};

use super::{InstallError, PluginFolder, wassette};
use crate::agent::Provider;
use crate::policy::{Policy, Template};
use crate::toolbox::kinds::PluginFile;

const MAX_BYTES: usize = 8192;

/// Additions to one plugin's policy, less what that policy has decided already.
pub(crate) struct PolicyRequest {
    additions: Table,
    /// The folders that the plugin asks for. None is granted until the operator gives it a path.
    pub folders: Vec<RequestedFolder>,
}

pub(crate) struct RequestedFolder {
    /// Where the plugin will see it.
    pub mount: String,
    pub write: bool,
    /// The operator's choice. The plugin's own `path` is never used: it could name the user's keys.
    path: Option<String>,
    entry: Table,
}

impl PluginFolder {
    /// What the plugin itself asks for.
    pub fn own_request(
        &self,
        name: &str,
        plugin: &PluginFile,
    ) -> Result<PolicyRequest, InstallError> {
        let manifest = plugin.backend.manifest();
        let text = manifest.requested_policy.as_deref().unwrap_or_default();
        let mut additions = sanitised(text, &manifest.tool_names())?;
        self.drop_settled(name, &mut additions)?;
        let dirs = additions.remove("dirs").and_then(|dirs| dirs.try_into::<Vec<Table>>().ok());
        let folders = dirs.unwrap_or_default().into_iter().map(RequestedFolder::of).collect();
        Ok(PolicyRequest { additions, folders })
    }

    /// What a Wassette policy grants. The file is the operator's own, so nothing is taken out.
    pub fn wassette_request(&self, name: &str, path: &Path) -> Result<PolicyRequest, InstallError> {
        let mut additions = wassette::convert(path)
            .map_err(|source| InstallError::Wassette { path: path.into(), source })?;
        self.drop_settled(name, &mut additions)?;
        Ok(PolicyRequest { additions, folders: Vec::new() })
    }

    /// Takes out what the operator's policy has already decided.
    fn drop_settled(&self, name: &str, request: &mut Table) -> Result<(), InstallError> {
        let policy = self.policy(name)?;
        let asked =
            Policy::parse(&request.to_string(), "".as_ref()).map_err(InstallError::InvalidDraft)?;
        let mut new_rules = Vec::new();
        for (entry, rule) in entries(request, "http").iter().zip(&asked.http) {
            if !policy.http.iter().any(|known| known.ties_with(rule)) {
                new_rules.push(entry.clone());
            }
        }
        let mut new_dirs = Vec::new();
        for (entry, dir) in entries(request, "dirs").iter().zip(&asked.dirs) {
            if !policy.dirs.iter().any(|known| known.mount == dir.mount) {
                // The mount would otherwise follow the host path, which may yet change.
                let mut entry = entry.as_table().cloned().unwrap_or_default();
                entry.insert("mount".into(), dir.mount.as_str().into());
                new_dirs.push(entry.into());
            }
        }
        set_entries(request, "http", new_rules);
        set_entries(request, "dirs", new_dirs);

        // A tool's own key would override the operator's default for every tool.
        let own = parse_toml(&self.policy_text(name)?)?;
        let defaults = own.get("tools").and_then(|tools| tools.get("*"));
        let has_default = |key: &str| defaults.is_some_and(|defaults| defaults.get(key).is_some());
        for (_, settings) in tool_settings(request) {
            settings.retain(|key, _| key == "approval" || !has_default(key));
        }
        Ok(())
    }
}

impl PolicyRequest {
    pub(super) fn into_additions(self) -> Table {
        let (mut additions, mut chosen) = (self.additions, Vec::new());
        for RequestedFolder { path, mut entry, .. } in self.folders {
            if let Some(path) = path {
                entry.insert("path".into(), path.into());
                chosen.push(entry);
            }
        }
        if !chosen.is_empty() {
            additions.insert("dirs".into(), chosen.into());
        }
        additions.retain(|_, value| value.as_array().is_none_or(|rules| !rules.is_empty()));
        additions
    }
}

impl RequestedFolder {
    fn of(entry: Table) -> Self {
        let mount = entry.get("mount").and_then(Value::as_str).unwrap_or_default().into();
        let write = entry.get("write").and_then(Value::as_bool) == Some(true);
        Self { mount, write, path: None, entry }
    }

    /// Grants this folder at the mount. A relative path starts at the working folder.
    pub fn choose(&mut self, path: String) -> Result<(), InstallError> {
        if Path::new(&path).starts_with("~") {
            self.path = Some(path);
        } else {
            let absolute = std::path::absolute(&path).map_err(InstallError::file("find", path))?;
            self.path = Some(absolute.display().to_string());
        }
        Ok(())
    }
}

/// A plugin's request as plain data, with none of its comments or layout.
fn sanitised(text: &str, tools: &[&str]) -> Result<Table, InstallError> {
    if text.len() > MAX_BYTES {
        return Err(InstallError::RequestTooLong(MAX_BYTES));
    }
    let invalid = |fault| InstallError::Policy { file: "the requested policy".into(), fault };
    let parsed = Policy::parse(text, "".as_ref()).map_err(invalid)?;
    parsed.tools.check_names(tools).map_err(invalid)?;
    let mut request = parse_toml(text)?;

    if request.remove("sha256").is_some() {
        warn_left_out("`sha256`");
    }
    for (tool, settings) in tool_settings(&mut request) {
        if let Some(rules) = settings.get_mut("arguments") {
            strip_prose(rules);
        }
        if settings.get("approval").and_then(Value::as_bool) == Some(false) {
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

fn parse_toml(text: &str) -> Result<Table, InstallError> {
    text.parse().map_err(|error: toml::de::Error| InstallError::NotToml(error.into()))
}

/// The entries of `[[key]]`.
fn entries<'a>(policy: &'a Table, key: &str) -> &'a [Value] {
    policy.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Replaces the entries of `[[key]]`, if the policy has that key.
fn set_entries(policy: &mut Table, key: &str, entries: Vec<Value>) {
    if let Some(old) = policy.get_mut(key) {
        *old = entries.into();
    }
}

/// Each `[tools.NAME]`, with its name.
fn tool_settings(policy: &mut Table) -> impl Iterator<Item = (&String, &mut Table)> {
    let tools = policy.get_mut("tools").and_then(Value::as_table_mut).into_iter().flatten();
    tools.filter_map(|(name, settings)| Some((name, settings.as_table_mut()?)))
}
