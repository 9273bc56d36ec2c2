//! Why the compiler refused a file: it is invalid, or it needs what this host leaves off.

use wasmparser::{Parser, Validator, WasmFeatures};

use crate::backend::{PluginError, Unsupported};
use crate::tool::text::clip;

/// Most advisories are in these features, and no supported toolchain needs them.
pub(super) const OFF: [(WasmFeatures, Unsupported); 5] = [
    (WasmFeatures::EXCEPTIONS.union(WasmFeatures::LEGACY_EXCEPTIONS), Unsupported::Exceptions),
    (WasmFeatures::THREADS, Unsupported::Feature("threads")),
    (WasmFeatures::MEMORY64, Unsupported::Feature("64-bit memory (memory64)")),
    (
        WasmFeatures::GC.union(WasmFeatures::FUNCTION_REFERENCES),
        Unsupported::Feature("garbage collection (gc) or typed function references"),
    ),
    (WasmFeatures::CM_ASYNC, Unsupported::Async),
];

pub(super) fn explain(wasm: &[u8], refusal: &wasmtime::Error) -> PluginError {
    let validate = |features| Validator::new_with_features(features).validate_all(wasm).map(drop);
    if let Err(fault) = validate(WasmFeatures::all()) {
        let what = if Parser::is_core_wasm(wasm) { "module" } else { "component" };
        return PluginError::Invalid { what, cause: clip(&fault.to_string(), 500).into_owned() };
    }
    match OFF.into_iter().find(|(feature, _)| validate(WasmFeatures::all() - *feature).is_err()) {
        Some((_, needed)) => needed.into(),
        None => uncompilable(refusal),
    }
}

/// For a valid file that needs none of the features that are off.
pub(super) fn uncompilable(cause: impl std::fmt::Display) -> PluginError {
    PluginError::Uncompilable(clip(&format!("{cause:#}"), 500).into_owned())
}
