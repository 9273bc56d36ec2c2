//! An Extism plugin for mcp.run, and for hyper-mcp's first version.
#![expect(missing_docs, reason = "the kit's macro drops them")]

use extism_pdk::{FnResult, plugin_fn};
use serde_json::Value;

#[plugin_fn]
pub fn describe() -> FnResult<String> {
    Ok(kinds::extism::tools())
}

#[plugin_fn]
pub fn call(input: Value) -> FnResult<String> {
    Ok(kinds::extism::call(&input["params"]))
}
