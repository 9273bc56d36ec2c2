//! A package's `manifest.toml`, in its versions 2 and 3.

use serde::Deserialize;

use super::files::{PackageError, PackageFiles};
use super::request::{Credential, Injection, Request, Route};
use crate::install::wassette::ORDINARY_METHODS;
use crate::sandbox::ironclaw::package::PackagedTool;
use crate::tool::Effect;

#[derive(Deserialize)]
pub(super) struct Manifest {
    #[serde(default)]
    pub version: String,
    runtime: Option<Runtime>,
    #[serde(default)]
    tools: Vec<Tool>,
    /// Where version 2 has the tools.
    #[serde(default)]
    capability_provider: Provider,
}

#[derive(Deserialize)]
struct Runtime {
    /// Only the kind `wasm` has one.
    module: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider {
    tools: ProvidedTools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProvidedTools {
    capabilities: Vec<Tool>,
}

#[derive(Deserialize)]
struct Tool {
    id: String,
    #[serde(default)]
    description: String,
    effects: Option<Vec<String>>,
    default_permission: Option<String>,
    visibility: Option<String>,
    input_schema_ref: Option<String>,
    prompt_doc_ref: Option<String>,
    #[serde(default, alias = "runtime_credentials")]
    credentials: Vec<ToolCredential>,
    #[serde(default)]
    network_targets: Vec<Service>,
}

#[derive(Deserialize)]
struct ToolCredential {
    handle: String,
    audience: Service,
    #[serde(alias = "target")]
    injection: Injection,
}

#[derive(Deserialize)]
struct Service {
    scheme: Option<String>,
    #[serde(alias = "host_pattern")]
    host: String,
    port: Option<u16>,
}

impl Manifest {
    /// The module's path in the package.
    pub fn module(&self) -> Result<&str, PackageError> {
        let module = self.runtime.as_ref().and_then(|runtime| runtime.module.as_deref());
        module.ok_or(PackageError::NotWasm)
    }

    pub fn tools(&self, files: &PackageFiles) -> Result<Vec<PackagedTool>, PackageError> {
        match self.offered().count() {
            0 => return Err(PackageError::NoTools),
            count => crate::tool::manifest::Manifest::check_tool_count(count)?,
        }
        self.offered().map(|tool| tool.packaged(files)).collect()
    }

    pub fn request(&self) -> Request {
        let mut request = Request::default();
        for tool in self.offered() {
            // A manifest names no methods.
            let methods: &[&str] = match tool.effect() {
                Effect::ReadOnly => &["GET", "HEAD"],
                _ => &ORDINARY_METHODS,
            };
            let audiences = tool.credentials.iter().map(|credential| &credential.audience);
            for service in audiences.chain(&tool.network_targets) {
                let methods = methods.iter().map(|&method| method.into()).collect();
                request.routes.insert(Route { url: service.url(), methods });
            }
            request.credentials.extend(tool.credentials.iter().map(|credential| Credential {
                url: credential.audience.url(),
                secret: credential.handle.clone(),
                place: credential.injection.clone(),
            }));
        }
        request
    }

    fn offered(&self) -> impl Iterator<Item = &Tool> {
        let all = self.tools.iter().chain(&self.capability_provider.tools.capabilities);
        all.filter(|tool| tool.visibility.as_deref().is_none_or(|seen_by| seen_by == "model"))
            .filter(|tool| tool.default_permission.as_deref() != Some("deny"))
    }
}

impl Tool {
    fn packaged(&self, files: &PackageFiles) -> Result<PackagedTool, PackageError> {
        let description = match &self.prompt_doc_ref {
            Some(prompt) if self.description.trim().is_empty() => files.text(prompt)?,
            _ => self.description.clone(),
        };
        let input = self.input_schema_ref.as_ref().map(|schema| files.json(schema)).transpose()?;
        let approval = self.default_permission.as_deref() != Some("allow");
        Ok(PackagedTool {
            id: self.id.clone(),
            description,
            input,
            effect: self.effect(),
            approval,
        })
    }

    /// An effect that is not known here counts as writing.
    fn effect(&self) -> Effect {
        let Some(effects) = &self.effects else { return Effect::Writes };
        let is_among = |effect: &String, names: &[&str]| names.contains(&effect.as_str());
        if effects.iter().any(|effect| is_among(effect, &["delete_filesystem", "financial"])) {
            return Effect::Destructive;
        }
        let reading = ["network", "use_secret", "read_filesystem"];
        if effects.iter().all(|effect| is_among(effect, &reading)) {
            return Effect::ReadOnly;
        }
        Effect::Writes
    }
}

impl Service {
    fn url(&self) -> String {
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}://{}{port}", self.scheme.as_deref().unwrap_or("https"), self.host)
    }
}
