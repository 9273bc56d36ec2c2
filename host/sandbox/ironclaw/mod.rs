//! IronClaw's tools: components that export `near:agent/tool`.

mod host;
pub(crate) mod package;
mod wit;

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Instance, InstancePre, Lift, Lower};

pub(super) use self::host::link;
use self::package::Package;
use self::wit::{ErrorKind, GuestFailure, Request, ResponseV3, ResponseV4};
use super::context::Context;
use super::linked::{Described, Returned};
use crate::backend::Failure;
use crate::json::Json;
use crate::offload;
use crate::tool::manifest::{DeclaredTool, Kind, Manifest, ManifestError, parse_json};
use crate::tool::text::clip;
use crate::tool::{Content, ErrorCode};

const INTERFACE: &str = "near:agent/tool@";

#[derive(Clone, Copy)]
enum Version {
    V3,
    V4,
}

pub(super) struct IronClaw {
    linked: InstancePre<Context>,
    interface: String,
    version: Version,
}

/// Whether this export is IronClaw's interface in a version that this host does not know.
pub(super) fn is_unknown_version(name: &str) -> bool {
    name.starts_with(INTERFACE) && version_of(name).is_none()
}

/// Whether these bytes are a component for any version of IronClaw.
#[cfg(feature = "cli")]
pub(crate) fn is_exported_by(wasm: &[u8]) -> bool {
    super::binary::outer_names(wasm).exports.iter().any(|name| name.starts_with(INTERFACE))
}

fn version_of(export: &str) -> Option<Version> {
    match export.strip_prefix(INTERFACE)?.get(..4)? {
        "0.3." => Some(Version::V3),
        "0.4." => Some(Version::V4),
        _ => None,
    }
}

/// The variable that holds the secret which IronClaw knows by this name.
pub(crate) fn variable_for(secret: &str) -> String {
    secret.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl IronClaw {
    /// `None` for any other component.
    pub fn find(linked: &InstancePre<Context>) -> Option<Self> {
        let shape = linked.component().component_type();
        shape.exports(linked.engine()).find_map(|(name, _)| {
            let version = version_of(name)?;
            Some(Self { linked: linked.clone(), interface: name.into(), version })
        })
    }

    pub async fn describe(
        &self,
        store: &mut Store<Context>,
        package: Package,
    ) -> wasmtime::Result<Described> {
        let instance = self.linked.instantiate_async(&mut *store).await?;
        let mut schema = Value::Null;
        if package.tools.is_empty() || package.tools.iter().any(|tool| tool.input.is_none()) {
            let (text,): (String,) = self.invoke(store, instance, "schema", ()).await?;
            schema = match parse_json("its input schema", &text) {
                Ok(schema) => schema,
                Err(cause) => return Ok(Err(ManifestError::OnlyTool(cause).into())),
            };
        }
        let mut description = String::new();
        if package.tools.is_empty() {
            (description,) = self.invoke(store, instance, "description", ()).await?;
        }
        let described = tokio::task::spawn_blocking(move || {
            let mut manifest = if package.tools.is_empty() {
                let tool = DeclaredTool::foreign("", &description, schema);
                Manifest::of_one_tool(Kind::IronClaw, tool)
            } else {
                package.manifest(&schema)?
            };
            manifest.version = clip(&package.version, 64).into_owned();
            manifest.requested_policy = package.request(&manifest.tools);
            Ok(manifest)
        });
        Ok(described.await?)
    }

    /// `capability` is the id of a package's tool.
    pub async fn call(
        &self,
        store: &mut Store<Context>,
        capability: Option<&str>,
        arguments: &Json,
    ) -> wasmtime::Result<Returned> {
        let instance = self.linked.instantiate_async(&mut *store).await?;
        let context = capability.map(|id| json!({"capability_id": id}).to_string());
        let request = (Request { params: arguments.as_str().into(), context },);
        let output = match self.version {
            Version::V3 => match self.invoke(store, instance, "execute", request).await? {
                (ResponseV3 { error: Some(error), .. },) => {
                    return Ok(Err(Failure::tool_error(error)));
                }
                (ResponseV3 { output, .. },) => output.unwrap_or_default(),
            },
            Version::V4 => match self.invoke(store, instance, "execute", request).await? {
                (ResponseV4::Failure(failed),) => {
                    return Ok(Err(failure(failed, store.data().ledger.has_changed())));
                }
                (ResponseV4::Success(output),) => output,
            },
        };
        Ok(Ok(vec![offload::by_size(output.len(), move || content(output)).await].into()))
    }

    async fn invoke<P, R>(
        &self,
        store: &mut Store<Context>,
        instance: Instance,
        name: &str,
        parameters: P,
    ) -> wasmtime::Result<R>
    where
        P: ComponentNamedList + Lower + 'static,
        R: ComponentNamedList + Lift + 'static,
    {
        let component = self.linked.component();
        let interface = component.get_export_index(None, &self.interface);
        let index = component.get_export_index(interface.as_ref(), name);
        let index = index.ok_or_else(|| wasmtime::format_err!("it does not export `{name}`"))?;
        instance.get_typed_func(&mut *store, index)?.call_async(store, parameters).await
    }
}

/// The interface promises JSON, but some tools return plain text.
fn content(output: String) -> Content {
    match serde_json::from_str::<IgnoredAny>(&output) {
        Ok(_) => Content::Json(output),
        Err(_) => Content::Text(output),
    }
}

fn failure(failed: GuestFailure, has_changed: bool) -> Failure {
    let GuestFailure { kind, code, message } = failed;
    let message = message.or(code.clone()).unwrap_or_else(|| "the tool failed".into());
    let own = code.map(|code| code.replace(['.', '-'], "_"));
    let usable = own.filter(|code| ErrorCode::from_plugin(code.clone()).as_str() == code);
    Failure::Returned {
        code: usable.unwrap_or(kind.code().into()),
        message,
        retryable: kind == ErrorKind::Input && !has_changed,
    }
}
