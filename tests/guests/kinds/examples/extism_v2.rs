//! An Extism plugin for hyper-mcp's second version.
#![expect(missing_docs, reason = "the kit's macro drops them")]

use extism_pdk::{FnResult, plugin_fn};
use serde_json::Value;

#[plugin_fn]
pub fn list_tools(input: Value) -> FnResult<String> {
    assert!(input["context"]["id"].is_string());
    Ok(kinds::extism::tools())
}

#[plugin_fn]
pub fn call_tool(input: Value) -> FnResult<String> {
    assert!(input["context"]["id"].is_string());
    Ok(kinds::extism::call(&input["request"]))
}
