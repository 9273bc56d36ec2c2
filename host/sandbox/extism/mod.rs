//! Extism plugins: plain ones, whose functions are their tools, and those that list MCP tools.

mod blocks;
mod host;
mod protocol;

use serde::Deserialize;
use serde_json::json;
use wasmtime::Store;

pub(super) use self::host::Kernel;
use self::protocol::Protocol;
use super::context::Context;
use super::linked::{Described, Returned, read_arguments};
use super::module::Entries;
use crate::backend::{Failure, mcp};
use crate::json::Json;
use crate::offload;
use crate::tool::Content;
use crate::tool::manifest::{DeclaredTool, Kind, MAX_TOOLS, Manifest, ManifestError};

/// Enough of an error that a secret across the cut is past the part that is shown.
const MAX_ERROR_BYTES: usize = 1 << 20;

pub(super) struct Extism {
    entries: Entries,
    /// `None` for a plain plugin.
    protocol: Option<Protocol>,
}

#[derive(Deserialize)]
struct PlainArguments {
    #[serde(default)]
    input: String,
}

impl Extism {
    pub fn new(entries: Entries) -> Self {
        Self { protocol: Protocol::of(&entries), entries }
    }

    pub async fn describe(&self, store: &mut Store<Context>) -> wasmtime::Result<Described> {
        let Some(protocol) = self.protocol else { return Ok(self.plain_manifest()) };
        let (function, request) = protocol.list_request();
        let listing = self.run(store, function, request, mcp::MAX_LISTING_BYTES).await?;
        Ok(offload::by_size(listing.len(), move || protocol::manifest(&listing)).await)
    }

    fn plain_manifest(&self) -> Described {
        if self.entries.all.len() > MAX_TOOLS {
            return Err(ManifestError::TooManyFunctions.into());
        }
        let input = json!({
            "type": "object",
            "properties": {"input": {"type": "string", "description": "The function's input."}},
            "additionalProperties": false,
        });
        let tools = self.entries.all.iter().map(|entry| {
            let description = format!("The function `{}`.", entry.name);
            DeclaredTool::foreign(&entry.name, &description, input.clone())
        });
        Ok(Manifest { kind: Kind::Extism, tools: tools.collect(), ..Manifest::default() })
    }

    /// `tool` is the name that the plugin knows.
    pub async fn call(
        &self,
        store: &mut Store<Context>,
        tool: &str,
        arguments: &Json,
        call_id: &str,
    ) -> wasmtime::Result<Returned> {
        let limit = store.data().policy.limits.output;
        let Some(protocol) = self.protocol else {
            let PlainArguments { input } =
                read_arguments(arguments).await.map_err(Failure::from)?;
            let output = self.run(store, tool, &input, limit).await?;
            return Ok(Ok(vec![Content::of_bytes(output)].into()));
        };
        let (function, request) = protocol.call_request(tool, arguments, call_id);
        let result = self.run(store, function, &request, mcp::max_result_bytes(limit)).await?;
        Ok(offload::by_size(result.len(), move || mcp::output(&result)).await)
    }

    /// The output of one function, of at most `limit` bytes. The error may be a [`Failure`].
    async fn run(
        &self,
        store: &mut Store<Context>,
        function: &str,
        input: &str,
        limit: u64,
    ) -> wasmtime::Result<Vec<u8>> {
        let Context { extism, memory, .. } = store.data_mut();
        extism.set_input(input.as_bytes(), memory)?;
        let status = self.entries.run(store, function).await?;
        let Context { extism, policy, .. } = store.data();
        let failure = match (extism.error(), status) {
            ([], 0) if extism.output().len() as u64 <= limit => return Ok(extism.output().into()),
            ([], 0) => Failure::output_too_large(policy.limits.output),
            ([], _) => Failure::tool_error(format!("the function failed with status {status}")),
            (error, _) => {
                let start = &error[..error.len().min(MAX_ERROR_BYTES)];
                Failure::tool_error(String::from_utf8_lossy(start).into())
            }
        };
        Err(failure.into())
    }
}
