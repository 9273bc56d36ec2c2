//! Which imports a core module may have, and the names under which a component gets them.

use wasmparser::{Import, TypeRef};
use wit_parser::Resolve;

use super::adapter;
use super::shape::Shape;
use crate::backend::Unsupported;
use crate::tool::text::clip;

pub(super) const WASI: &str = "wasi_snapshot_preview1";
const PROCESS: &str = "process";
const HYPER_MCP: &str = "hyper-mcp";

/// A function that the host offers.
pub(super) struct HostFunction {
    /// One of `host.wit`, or `None` for a function of the WASI adapter.
    interface: Option<&'static str>,
    pub name: String,
    pub ty: u32,
}

impl HostFunction {
    pub fn module(&self) -> String {
        self.interface.map_or(WASI.into(), |interface| format!("toolcell:module/{interface}"))
    }

    pub fn is_extism(&self) -> bool {
        self.interface.is_some_and(|interface| interface != PROCESS)
    }
}

pub(super) fn needs_adapter(imports: &[HostFunction]) -> bool {
    imports.iter().any(|import| import.interface.is_none())
}

/// `host` is `host.wit`.
pub(super) fn rename(shape: &Shape<'_>, host: &Resolve) -> Result<Vec<HostFunction>, Unsupported> {
    if shape.exports.iter().any(|(name, _)| *name == "handle-http-request") {
        return Err(Unsupported::Spin);
    }
    let wasi = adapter::functions();
    let is_offered = |function: &HostFunction| match function.interface {
        None => wasi.contains(&function.name.as_str()),
        wanted => host.interfaces.iter().any(|(_, interface)| {
            interface.name.as_deref() == wanted && interface.functions.contains_key(&function.name)
        }),
    };
    let offered = |import| host_function(import).filter(is_offered).ok_or_else(|| unknown(import));
    shape.imports.iter().map(offered).collect()
}

fn host_function(import: &Import<'_>) -> Option<HostFunction> {
    let TypeRef::Func(ty) = import.ty else { return None };
    let (interface, name) = match (import.module, import.name) {
        (WASI, name @ "proc_exit") => (PROCESS, name),
        (WASI, name) => return Some(HostFunction { interface: None, name: name.into(), ty }),
        ("extism:host/env", name) => in_extism_env(name),
        ("extism:host/user", name) => (HYPER_MCP, name),
        // As Extism named them before its version 1.
        ("env", name) => in_extism_env(name.strip_prefix("extism_")?),
        _ => return None,
    };
    Some(HostFunction { interface: Some(interface), name: name.replace('_', "-"), ty })
}

fn in_extism_env(name: &str) -> (&'static str, &str) {
    match name {
        "config_get" => ("extism-config", name),
        _ if name.starts_with("http_") => ("extism-http", name),
        _ => ("extism-env", name),
    }
}

fn unknown(import: &Import<'_>) -> Unsupported {
    let (module, name) = (clip(import.module, 100), clip(import.name, 100));
    match import.module {
        "wasi_unstable" => Unsupported::OlderWasi,
        "extism:host/user" => Unsupported::ExtismHostFunction(name.into()),
        _ if module.starts_with("wasi:") => Unsupported::Unwrapped(module.into()),
        _ => Unsupported::HostFunction(format!("{module}.{name}")),
    }
}
