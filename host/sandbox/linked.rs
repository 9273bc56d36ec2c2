//! A linked component, ready to instantiate, and the two ways of calling one.

use std::sync::Arc;

use wasmtime::Store;
use wasmtime::component::Component;

use super::binary::OUR_INTERFACE;
use super::context::Context;
use super::engine::Engine;
use super::exports::OwnInterface;
use super::typed::Typed;
use crate::backend::{Failure, PluginError};
use crate::json::Json;
use crate::tool::Output;
use crate::tool::text::clip;

/// What the guest returned, before any check.
pub(super) type Returned = Result<Output, Failure>;

pub(super) struct Code {
    pub exports: Exports,
    pub imports: Vec<String>,
}

pub(super) enum Exports {
    Plugin(OwnInterface),
    Typed(Arc<Typed>),
}

impl Code {
    pub fn link(engine: &Engine, component: &Component) -> Result<Self, PluginError> {
        let cause = |error: wasmtime::Error| clip(&format!("{error:#}"), 500).into_owned();
        let linked = engine
            .linker
            .instantiate_pre(component)
            .map_err(|error| PluginError::UnknownImport(cause(error)))?;
        let shape = component.component_type();
        let exports =
            if shape.exports(&engine.wasmtime).any(|(name, _)| name.starts_with(OUR_INTERFACE)) {
                let plugin = OwnInterface::new(linked);
                Exports::Plugin(plugin.map_err(|error| PluginError::WrongExport(cause(error)))?)
            } else {
                Exports::Typed(Typed::new(linked).into())
            };
        let imports =
            shape.imports(&engine.wasmtime).take(256).map(|(name, _)| clip(name, 100).into_owned());
        Ok(Self { exports, imports: imports.collect() })
    }

    pub async fn call(
        &self,
        store: &mut Store<Context>,
        tool: &str,
        arguments: &Json,
        context: &str,
    ) -> wasmtime::Result<Returned> {
        match &self.exports {
            Exports::Plugin(plugin) => plugin.call(store, tool, arguments.as_str(), context).await,
            Exports::Typed(typed) => Box::pin(typed.call(store, tool, arguments)).await,
        }
    }
}
