//! What a plugin offers, imports, asks for and is granted. Only its `describe` runs, with no grant.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value;

use super::Toolbox;
use super::file_type::FileType;
use super::folder::check_name;
use super::kinds::{self, PluginFile};
use super::protected::Protected;
use crate::backend::{PluginError, Source};
use crate::diagnostic::Diagnostic;
use crate::policy::http::{HttpRule, rule_for};
use crate::policy::{Limits, Pin, Policy, PolicyError, USE_TMP};
use crate::tool::Effect;
use crate::tool::manifest::{DeclaredTool, Kind};
use crate::tool::text::{clip, size, suggestion};

const HTTP: &str = "send HTTP requests";
const FILES: &str = "use files";
const CALLS: &str = "call other tools";
const SOCKETS: &str = "open raw sockets";
/// The start of an import's name, and what it lets a plugin try.
const ABILITIES: [(&str, &str); 14] = [
    ("wasi:http/outgoing-handler", HTTP),
    ("toolcell:module/extism-http", HTTP),
    ("near:agent/host", HTTP),
    ("wasi:filesystem/", FILES),
    ("wasi:sockets/", SOCKETS),
    ("toolcell:host/calls", CALLS),
    ("wasi:cli/environment", "read settings"),
    ("wasi:config/", "read settings"),
    ("toolcell:module/extism-config", "read settings"),
    ("wasi:clocks/", "read the clock"),
    ("wasi:random/", "get random numbers"),
    ("wasi:cli/stdout", "print"),
    ("wasi:cli/stderr", "print"),
    ("wasi:logging/", "print"),
];

/// A report on one plugin. As JSON it is what `toolcell inspect --json` prints. Much of its text is
/// the plugin's own, and so is untrusted.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The plugin's name.
    pub name: String,
    /// What it was built as, such as `toolcell plugin` or `WASI program`.
    pub kind: String,
    /// SHA-256 of its file.
    pub sha256: String,
    /// The version that it claims, or an empty text.
    pub version: String,
    /// Its tools, before any policy is applied.
    pub tools: Vec<InspectedTool>,
    /// Why each of its other exports is not a tool.
    pub skipped: Vec<String>,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// What those let it try, in plain words.
    pub abilities: Vec<String>,
    /// The policy that it asks for, as TOML.
    pub requested_policy: Option<String>,
    /// What that would allow, a line each.
    pub requested: Vec<String>,
    /// What its policy allows, a line each.
    pub granted: Vec<String>,
    /// What cannot work under that policy, a line each.
    pub will_fail: Vec<String>,
}

/// A tool as its plugin declares it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct InspectedTool {
    /// The name that the plugin gives it.
    pub name: String,
    /// The plugin's description of it.
    pub description: String,
    /// What the plugin says that it does.
    pub effect: Effect,
    /// JSON Schema of the arguments.
    pub input_schema: Arc<Value>,
    /// JSON Schema of the JSON that a call returns.
    pub output_schema: Option<Arc<Value>>,
    /// Sample arguments.
    pub examples: Vec<Value>,
}

/// Why a plugin cannot be inspected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InspectError {
    /// The toolbox has no plugin of that name.
    #[error("{0}")]
    NotFound(Diagnostic),
    /// The file cannot be read, or is not a plugin.
    #[error("{0}")]
    Unusable(Diagnostic),
}

impl InspectError {
    /// What the operator can do about it.
    pub fn hint(&self) -> Option<&str> {
        let (Self::NotFound(diagnostic) | Self::Unusable(diagnostic)) = self;
        diagnostic.hint.as_deref()
    }
}

impl Toolbox {
    /// Reports on one of this toolbox's plugins as it is now, even if its policy keeps it from loading.
    pub async fn inspect(&self, plugin: &str) -> Result<Inspection, InspectError> {
        let folders = &self.0.folders;
        self.check_has_plugin(plugin)?;
        let label = folders.plugin_label(plugin);
        let file =
            self.open_plugin(plugin, &label, folders.source(plugin), &Pin::default()).await?;
        Ok(match self.policy(plugin) {
            Ok(policy) => self.report_on(plugin, &file, &policy),
            Err(fault) => {
                let fault = fault.in_file(&folders.policy_label(plugin));
                let will_fail = vec![format!("everything, until its policy is mended: {fault}")];
                Inspection { will_fail, ..self.report_on(plugin, &file, &Policy::default()) }
            }
        })
    }

    /// Reports on any file. Unless it is one of this toolbox's plugins, it is taken to have no policy.
    pub async fn inspect_file(&self, path: impl AsRef<Path>) -> Result<Inspection, InspectError> {
        let path = path.as_ref();
        let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = FileType::of(path).map_or_else(stem, |(name, _)| name);
        let installed = self.0.folders.plugin_file(&name).and_then(|file| file.canonicalize().ok());
        if check_name(&name).is_ok() && installed.is_some() && installed == path.canonicalize().ok()
        {
            return self.inspect(&name).await;
        }
        let file = self
            .open_plugin(&name, &path.to_string_lossy(), Source::file(path), &Pin::default())
            .await?;
        Ok(self.report_on(&name, &file, &Policy::default()))
    }

    /// Reports on a plugin in memory, which is taken to have no policy.
    pub async fn inspect_bytes(
        &self,
        name: &str,
        wasm: impl Into<Vec<u8>>,
    ) -> Result<Inspection, InspectError> {
        let file = self
            .open_plugin(name, name, Ok(Source::Bytes(wasm.into().into())), &Pin::default())
            .await?;
        Ok(self.report_on(name, &file, &Policy::default()))
    }
}

/// For installing too.
impl Toolbox {
    /// Passes for any plugin with a file, though that may be broken.
    pub(crate) fn check_has_plugin(&self, name: &str) -> Result<(), InspectError> {
        let found = self.0.folders.scan().unwrap_or_default();
        if found.contains(name) {
            return Ok(());
        }
        let folder = match &self.0.folders.plugins {
            Some(folder) => format!(" in `{}`", folder.display()),
            None => String::new(),
        };
        let nearest = suggestion(name, found.iter().map(String::as_str));
        Err(InspectError::NotFound(format!("there is no plugin `{name}`{folder}{nearest}").into()))
    }

    /// Opens a plugin without offering it. An error calls it `label`.
    pub(crate) async fn open_plugin(
        &self,
        name: &str,
        label: &str,
        source: Result<Source, PluginError>,
        pin: &Pin,
    ) -> Result<PluginFile, InspectError> {
        let opened = async { kinds::open(&self.0.runtime, name, source?, pin).await }.await;
        opened.map_err(|fault| {
            InspectError::Unusable(fault.after(&format!("`{label}` cannot be used")))
        })
    }

    /// The plugin's policy as it is now, which is the default one if it has no file.
    pub(crate) fn policy(&self, plugin: &str) -> Result<Policy, PolicyError> {
        self.0.folders.policy(plugin, &*self.0.variables)
    }

    /// Refuses a policy whose folders this toolbox would refuse.
    pub(crate) fn check_dirs(&self, policy: &Policy) -> Result<(), PolicyError> {
        let protected = Protected::new(&self.0.folders, &self.0.runtime, [].iter());
        protected.resolve(&policy.dirs).map(drop)
    }

    pub(crate) fn report_on(&self, name: &str, file: &PluginFile, policy: &Policy) -> Inspection {
        let manifest = file.backend.manifest();
        let abilities = abilities(&manifest.imports);
        let mut will_fail = Vec::new();
        for fault in self.faults_of_every_call(file, policy) {
            will_fail.push(format!("every call: {}", clip(&fault, 500)));
        }
        // An API that the policy has a place for asks for that place, and not for the file's own.
        let service = policy.service_url().map(|(_, base)| base.url.as_str());
        let requested_policy = file.backend.requested_policy(service);
        let mut inspection = Inspection {
            name: name.into(),
            kind: manifest.kind.name().into(),
            sha256: file.digest.clone(),
            version: manifest.version.clone(),
            tools: manifest.tools.iter().map(InspectedTool::of).collect(),
            skipped: manifest.skipped.clone(),
            imports: manifest.imports.clone(),
            abilities: abilities.iter().map(|&ability| ability.into()).collect(),
            requested_policy: requested_policy.clone(),
            requested: Vec::new(),
            granted: policy.allowances(),
            will_fail,
        };
        let request = requested_policy.as_deref().unwrap_or_default();
        inspection.add_request(Policy::parse_requested(request), policy);
        let has_files = !policy.dirs.is_empty() || policy.state.is_some() || policy.has_tmp;
        for (ability, is_granted) in [
            (HTTP, !policy.http.is_empty()),
            (FILES, has_files),
            (SOCKETS, false),
            (CALLS, policy.calls.is_some()),
        ] {
            if !is_granted && abilities.contains(&ability) {
                let attempt =
                    format!("any attempt to {ability}, which it imports but may never use");
                inspection.will_fail.push(attempt);
            }
        }
        inspection
    }

    fn faults_of_every_call(&self, file: &PluginFile, policy: &Policy) -> Vec<String> {
        let mut faults = Vec::new();
        if !policy.pin.allows(&file.digest) {
            faults.push("its policy is pinned to another file".into());
        }
        if let Err(fault) = file.backend.check_policy(policy) {
            faults.push(fault.in_file("its policy"));
        }
        if matches!(file.backend.manifest().kind, Kind::OpenApi | Kind::Mcp)
            && policy.service.is_none()
        {
            faults.push("its policy has no `[service]`".into());
        }
        if let Err(fault) = self.check_dirs(policy) {
            faults.push(fault.cause);
        }
        let needed = policy.env.iter().filter(|entry| !entry.optional).map(|entry| &entry.value);
        let injected = policy.http.iter().flat_map(HttpRule::templates);
        let templates = injected.chain(needed).chain(policy.urls());
        let unset: IndexSet<_> =
            templates.filter_map(|template| template.expand(&*self.0.variables).err()).collect();
        faults.extend(unset.iter().map(|name| format!("the variable {name} is not set")));
        faults
    }
}

impl Inspection {
    /// Adds what a request asks for, and which of that `policy` does not allow.
    pub(crate) fn add_request(&mut self, request: Result<Policy, PolicyError>, policy: &Policy) {
        match request {
            Ok(request) => {
                let unmet = not_granted(&request, policy).into_iter();
                self.will_fail.extend(unmet.map(|what| format!("whatever needs to {what}")));
                self.requested.extend(request.allowances());
            }
            Err(fault) => self.requested.push(fault.in_file("an invalid policy")),
        }
    }
}

impl InspectedTool {
    fn of(tool: &DeclaredTool) -> Self {
        Self {
            name: tool.name.clone(),
            description: tool.description.clone(),
            effect: tool.effect,
            input_schema: tool.input.value.clone(),
            output_schema: tool.output.as_ref().map(|schema| schema.value.clone()),
            examples: tool.examples.clone(),
        }
    }
}

fn abilities(imports: &[String]) -> Vec<&'static str> {
    let mut abilities = Vec::new();
    for (prefix, ability) in ABILITIES {
        if imports.iter().any(|import| import.starts_with(prefix)) && !abilities.contains(&ability)
        {
            abilities.push(ability);
        }
    }
    abilities
}

/// What `request` asks for and `policy` does not allow.
pub(crate) fn not_granted(request: &Policy, policy: &Policy) -> Vec<String> {
    let mut unmet = Vec::new();
    for asked in &request.http {
        if !rule_for(&policy.http, &asked.prefix).is_some_and(|rule| rule_meets(rule, asked)) {
            unmet.push(asked.summary());
        }
    }
    for asked in &request.dirs {
        if !policy.dirs.iter().any(|dir| dir.mount == asked.mount && dir.write >= asked.write) {
            unmet.push(format!(
                "{} in {}",
                if asked.write { "write" } else { "read" },
                asked.mount
            ));
        }
    }
    match (request.state_size(), policy.state_size()) {
        (Some(_), None) => unmet.push("keep state".into()),
        (Some(asked), Some(granted)) if asked > granted => {
            unmet.push(format!("keep more than {} of state", size(granted)));
        }
        _ => {}
    }
    if request.has_tmp && !policy.has_tmp {
        unmet.push(USE_TMP.into());
    }
    for asked in &request.env {
        if !policy.env.iter().any(|entry| entry.name == asked.name) {
            unmet.push(format!("see the setting {}", asked.name));
        }
    }
    if let Some(asked) = &request.calls
        && !policy.calls.as_ref().is_some_and(|granted| granted.covers(asked))
    {
        unmet.push(asked.summary());
    }
    unmet.extend(limits_above(&request.limits, &policy.limits).raised());
    unmet
}

/// Whether `rule` allows and sends all that `asked` does, whatever values it sends.
pub(crate) fn rule_meets(rule: &HttpRule, asked: &HttpRule) -> bool {
    asked.methods.iter().all(|method| rule.methods.contains(method))
        && asked.headers.iter().all(|(name, _)| rule.headers.iter().any(|(own, _)| own == name))
        && asked.query.iter().all(|(name, _)| rule.query.iter().any(|(own, _)| own == name))
        && asked
            .path_secrets
            .iter()
            .all(|(name, _)| rule.path_secrets.iter().any(|(own, _)| own == name))
        && (rule.allows_private() || !asked.allows_private())
        && (rule.labels.sensitive.is_some() || asked.labels.sensitive.is_none())
}

/// The limits of `asked` that are above those `granted`, and zero for the rest.
fn limits_above(asked: &Limits, granted: &Limits) -> Limits {
    fn above<T: PartialOrd + Default>(asked: T, granted: T) -> T {
        if asked > granted { asked } else { T::default() }
    }
    Limits {
        fuel: above(asked.fuel, granted.fuel),
        memory: above(asked.memory, granted.memory),
        timeout: above(asked.timeout, granted.timeout),
        output: above(asked.output, granted.output),
        disk: above(asked.disk, granted.disk),
        http_requests: above(asked.http_requests, granted.http_requests),
        http_bytes: above(asked.http_bytes, granted.http_bytes),
        ..*asked
    }
}
