//! The backend for WebAssembly: it compiles, caches and runs guests. Only it names wasmtime.

mod binary;
#[cfg(feature = "cli")]
mod build;
mod cache;
mod calls;
#[cfg(feature = "cli")]
pub(crate) mod child;
mod code;
pub(crate) mod compile;
mod component;
mod context;
mod engine;
mod exports;
mod extism;
mod features;
mod fetch;
mod files;
mod functions;
mod http;
mod instance;
#[cfg(feature = "cli")]
pub(crate) mod interpreter;
pub(crate) mod ironclaw;
mod linked;
mod listing;
mod loader;
mod logging;
mod memory;
mod module;
mod program;
pub(crate) mod queue;
mod recorded;
mod runtime;
#[cfg(feature = "cli")]
mod snapshot;
mod stdio;
mod typed;

#[cfg(feature = "cli")]
pub(crate) use build::with_listing;
pub(crate) use component::Component;
pub use runtime::{Runtime, RuntimeBuilder};

/// The fuzz target for what is read or rewritten of a plugin before it is compiled.
#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz_sections(wasm: &[u8]) {
    let _ = binary::check_kind(wasm);
    let _ = binary::largest_code_section(wasm);
    let _ = listing::read(wasm);
    let _ = ironclaw::package::Package::read(wasm);
    let features =
        features::OFF.iter().fold(wasmparser::WasmFeatures::WASM3, |on, (off, _)| on - *off);
    if wasmparser::Parser::is_core_wasm(wasm)
        && wasmparser::Validator::new_with_features(features).validate_all(wasm).is_ok()
    {
        let _ = module::to_component(wasm);
    }
    let docs = typed::docs::Docs::read(wasm);
    for interface in ["", "api"] {
        docs.of(interface, "run");
    }
}
