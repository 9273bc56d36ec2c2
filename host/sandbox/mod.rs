//! The backend for WebAssembly: it compiles, caches and runs guests. Only it names wasmtime.

mod binary;
mod cache;
pub(crate) mod compile;
mod component;
mod context;
mod engine;
mod exports;
mod files;
mod http;
mod instance;
mod linked;
mod memory;
pub(crate) mod queue;
mod recorded;
mod runtime;
mod stdio;
mod typed;

pub(crate) use component::Component;
pub use runtime::{Runtime, RuntimeBuilder};

/// The fuzz target for what is read of a component before it is compiled.
#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz_sections(wasm: &[u8]) {
    let _ = binary::check_kind(wasm);
    let docs = typed::docs::Docs::read(wasm);
    for interface in ["", "api"] {
        docs.of(interface, "run");
    }
}
