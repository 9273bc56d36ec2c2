//! Turns a core module into a component, so that it meets the guards that every component meets.
//! Wasmtime's own layer for WASI 0.1 would go around them.

mod adapter;
mod entries;
mod imports;
mod rewrite;
mod shape;

use wasmtime::component::{HasSelf, Linker};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use self::entries::Exported;
pub(super) use self::entries::{Entries, Flavour};
use self::imports::WASI;
use self::shape::Shape;
pub(super) use self::toolcell::module::{extism_config, extism_env, extism_http, hyper_mcp};
use super::context::Context;
use super::features::uncompilable;
use crate::backend::PluginError;

/// Changes with the component that a module becomes, so that no older one is taken from the cache.
pub(super) const FORMAT: u32 = 1;

wasmtime::component::bindgen!({
    path: "host/sandbox/module/host.wit",
    imports: {
        "toolcell:module/extism-http.http-request": async | trappable,
        default: trappable,
    },
});

pub(super) fn link(linker: &mut Linker<Context>) -> wasmtime::Result<()> {
    Imports::add_to_linker::<_, HasSelf<_>>(linker, |context| context)
}

impl toolcell::module::process::Host for Context {
    fn proc_exit(&mut self, status: i32) -> wasmtime::Result<()> {
        Err(wasmtime_wasi::I32Exit(status).into())
    }
}

/// `module` has been validated.
pub(super) fn to_component(module: &[u8]) -> Result<Vec<u8>, PluginError> {
    let shape = Shape::read(module).map_err(uncompilable)?;
    let mut wit = Resolve::default();
    wit.push_str("host.wit", include_str!("host.wit")).map_err(uncompilable)?;
    let imports = imports::rename(&shape, &wit)?;
    let exported = Exported::choose(&shape, &imports)?;
    let shared_memory = shape.memory.filter(|_| imports::needs_adapter(&imports));

    let mut rewritten = rewrite::rewrite(module, &shape, &imports, &exported, shared_memory)
        .map_err(uncompilable)?;
    let package = wit.push_str("entries.wit", &exported.wit()).map_err(uncompilable)?;
    let world = wit.select_world(&[package], None).map_err(uncompilable)?;
    wit_component::embed_component_metadata(&mut rewritten, &wit, world, StringEncoding::UTF8)
        .map_err(uncompilable)?;

    let mut encoder = ComponentEncoder::default().module(&rewritten).map_err(uncompilable)?;
    if let Some(memory) = shared_memory {
        let adapter = adapter::for_memory_of(memory.pages).map_err(uncompilable)?;
        encoder = encoder.adapter(WASI, &adapter).map_err(uncompilable)?;
    }
    encoder.encode().map_err(uncompilable)
}
