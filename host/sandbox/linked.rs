//! A linked component, ready to instantiate, and its kind, which says how it is called.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use wasmtime::component::{Component, InstancePre};

use super::binary::OUR_INTERFACE;
use super::context::Context;
use super::engine::Engine;
use super::exports::OwnInterface;
use super::extism::Extism;
use super::ironclaw::IronClaw;
use super::module::{Entries, Flavour};
use super::program::Program;
use super::typed::Typed;
use crate::backend::{Failure, PluginError, Unsupported};
use crate::json::Json;
use crate::offload;
use crate::tool::manifest::Manifest;
use crate::tool::text::clip;
use crate::tool::{ErrorCode, Output, ToolError};

/// What the guest returned, before any check.
pub(super) type Returned = Result<Output, Failure>;
/// What the guest said of itself, before any check.
pub(super) type Described = Result<Manifest, PluginError>;

pub(super) struct Code {
    pub exports: Exports,
    pub imports: Vec<String>,
}

pub(super) enum Exports {
    Plugin(OwnInterface),
    Typed(Arc<Typed>),
    Program(Program),
    Extism(Extism),
    IronClaw(IronClaw),
}

impl Code {
    pub fn link(engine: &Engine, component: &Component) -> Result<Self, PluginError> {
        let shape = component.component_type();
        let exports =
            |start| shape.exports(&engine.wasmtime).any(|(name, _)| name.starts_with(start));
        let is_handler = exports("wasi:http/incoming-handler") && !exports(OUR_INTERFACE);
        let linked = engine.linker.instantiate_pre(component).map_err(|error| {
            if is_handler {
                return Unsupported::HttpHandler.into();
            }
            PluginError::UnknownImport(cause(&error))
        })?;
        let exports = if exports(OUR_INTERFACE) {
            let plugin = OwnInterface::new(linked);
            Exports::Plugin(plugin.map_err(|error| PluginError::WrongExport(cause(&error)))?)
        } else {
            Exports::of_other(linked, is_handler)?
        };
        let imports = listed_imports(shape.imports(&engine.wasmtime).map(|(name, _)| name));
        Ok(Self { exports, imports })
    }
}

/// As many of a component's imports as its manifest keeps.
pub(super) fn listed_imports<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.take(256).map(|name| clip(name, 100).into_owned()).collect()
}

impl Exports {
    /// For a component that knows nothing of toolcell.
    fn of_other(linked: InstancePre<Context>, is_handler: bool) -> Result<Self, Unsupported> {
        if let Some(entries) = Entries::find(&linked) {
            return Ok(match entries.flavour {
                Flavour::Program => Self::Program(Program::Module(entries)),
                Flavour::Extism => Self::Extism(Extism::new(entries)),
            });
        }
        if let Some(tool) = IronClaw::find(&linked) {
            return Ok(Self::IronClaw(tool));
        }
        let (program, typed) = (Program::find(&linked), Typed::new(linked));
        match program {
            Some(program) if typed.is_empty() => Ok(Self::Program(program)),
            None if typed.is_empty() && is_handler => Err(Unsupported::HttpHandler),
            _ => Ok(Self::Typed(typed.into())),
        }
    }
}

/// Reads the arguments of a tool whose schema is the host's own.
pub(super) async fn read_arguments<T>(arguments: &Json) -> Result<T, ToolError>
where
    T: DeserializeOwned + Send + 'static,
{
    let json = arguments.clone();
    let parsed = offload::by_size(json.len(), move || serde_json::from_str(json.as_str())).await;
    parsed.map_err(|error| ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, error.to_string()))
}

fn cause(error: &wasmtime::Error) -> String {
    clip(&format!("{error:#}"), 500).into_owned()
}
