//! The functions that an Extism plugin imports.

use indexmap::IndexMap;
use serde::Deserialize;
use wasmtime::Result;

use super::blocks::{Blocks, Variables};
use crate::egress::FetchError;
use crate::sandbox::context::Context;
use crate::sandbox::fetch::{Reply, Request};
use crate::sandbox::memory::{MemoryBudget, OutOfMemory};
use crate::sandbox::module::{extism_config, extism_env, extism_http, hyper_mcp};

/// What Extism calls the level `trace`, at which a plugin leaves no line out.
const LOG_EVERYTHING: i32 = 0;

/// What the host keeps for one call of an Extism plugin.
#[derive(Default)]
pub(in crate::sandbox) struct Kernel {
    blocks: Blocks,
    variables: Variables,
    input: u64,
    /// An offset and a length.
    output: (u64, u64),
    error: u64,
    /// Of the last reply.
    status: u16,
    headers_json: String,
}

impl Kernel {
    pub(super) fn set_input(
        &mut self,
        input: &[u8],
        budget: &mut MemoryBudget,
    ) -> Result<(), OutOfMemory> {
        self.input = self.blocks.copy_in(input, budget)?;
        Ok(())
    }

    pub(super) fn output(&self) -> &[u8] {
        self.blocks.slice(self.output.0, self.output.1)
    }

    /// Empty unless the plugin has set one.
    pub(super) fn error(&self) -> &[u8] {
        self.blocks.get(self.error)
    }
}

#[derive(Deserialize)]
struct HttpRequest {
    url: String,
    method: Option<String>,
    #[serde(alias = "header")]
    headers: Option<IndexMap<String, String>>,
}

impl Context {
    /// The host frees what it is passed, as Extism does.
    fn take_block(&mut self, offset: u64) -> Vec<u8> {
        self.extism.blocks.take(offset, &mut self.memory)
    }

    fn new_block(&mut self, bytes: &[u8]) -> Result<u64> {
        Ok(self.extism.blocks.copy_in(bytes, &mut self.memory)?)
    }

    fn log_block(&mut self, level: &str, message: u64) -> Result<()> {
        let message = self.take_block(message);
        self.log(level, &message);
        Ok(())
    }

    async fn fetch_blocks(&mut self, request: u64, body: u64) -> Result<Reply, FetchError> {
        let (request, body) = (self.take_block(request), self.take_block(body));
        FetchError::check_head(request.len())?;
        let HttpRequest { url, method, headers } =
            serde_json::from_slice(&request).map_err(FetchError::invalid)?;
        let (method, headers) = (method.unwrap_or("GET".into()), headers.unwrap_or_default());
        self.fetch(Request { method, url, headers, body: body.into(), timeout: None }).await
    }
}

impl extism_env::Host for Context {
    fn alloc(&mut self, length: u64) -> Result<u64> {
        // Extism returns 0, but no kit looks at that, and the call would go on to a wrong result.
        Ok(self.extism.blocks.alloc(length, &mut self.memory)?)
    }

    fn free(&mut self, offset: u64) -> Result<()> {
        // Extism still reads an output or an error that was freed, and plugins rely on that.
        let Kernel { blocks, output, error, .. } = &self.extism;
        if offset != *error && Some(offset) != blocks.start_of(output.0) {
            self.take_block(offset);
        }
        Ok(())
    }

    fn length(&mut self, offset: u64) -> Result<u64> {
        Ok(self.extism.blocks.get(offset).len() as u64)
    }

    fn length_unsafe(&mut self, offset: u64) -> Result<u64> {
        self.length(offset)
    }

    fn load_u8(&mut self, offset: u64) -> Result<u8> {
        Ok(u8::from_le_bytes(self.extism.blocks.load(offset)))
    }

    fn load_u64(&mut self, offset: u64) -> Result<u64> {
        Ok(u64::from_le_bytes(self.extism.blocks.load(offset)))
    }

    fn store_u8(&mut self, offset: u64, value: u8) -> Result<()> {
        self.extism.blocks.store(offset, &[value]);
        Ok(())
    }

    fn store_u64(&mut self, offset: u64, value: u64) -> Result<()> {
        self.extism.blocks.store(offset, &value.to_le_bytes());
        Ok(())
    }

    fn input_offset(&mut self) -> Result<u64> {
        Ok(self.extism.input)
    }

    fn input_length(&mut self) -> Result<u64> {
        self.length(self.extism.input)
    }

    fn input_load_u8(&mut self, position: u64) -> Result<u8> {
        self.load_u8(self.extism.input.saturating_add(position))
    }

    fn input_load_u64(&mut self, position: u64) -> Result<u64> {
        self.load_u64(self.extism.input.saturating_add(position))
    }

    fn output_set(&mut self, offset: u64, length: u64) -> Result<()> {
        self.extism.output = (offset, length);
        Ok(())
    }

    fn error_set(&mut self, offset: u64) -> Result<()> {
        self.extism.error = offset;
        Ok(())
    }

    fn error_get(&mut self) -> Result<u64> {
        Ok(self.extism.error)
    }

    fn var_get(&mut self, key: u64) -> Result<u64> {
        let key = self.take_block(key);
        let Kernel { blocks, variables, .. } = &mut self.extism;
        Ok(blocks.copy_in(variables.get(&key), &mut self.memory)?)
    }

    fn var_set(&mut self, key: u64, value: u64) -> Result<()> {
        let (key, value) = (self.take_block(key), self.take_block(value));
        Ok(self.extism.variables.set(key, value, &mut self.memory)?)
    }

    fn get_log_level(&mut self) -> Result<i32> {
        Ok(LOG_EVERYTHING)
    }

    fn log_trace(&mut self, message: u64) -> Result<()> {
        self.log_block("trace", message)
    }

    fn log_debug(&mut self, message: u64) -> Result<()> {
        self.log_block("debug", message)
    }

    fn log_info(&mut self, message: u64) -> Result<()> {
        self.log_block("info", message)
    }

    fn log_warn(&mut self, message: u64) -> Result<()> {
        self.log_block("warn", message)
    }

    fn log_error(&mut self, message: u64) -> Result<()> {
        self.log_block("error", message)
    }
}

impl extism_config::Host for Context {
    fn config_get(&mut self, key: u64) -> Result<u64> {
        let (key, settings) = (self.take_block(key), self.settings.clone());
        let entry = settings.env.iter().find(|(name, _)| name.as_bytes() == key);
        self.new_block(entry.map_or(&[], |(_, value)| value.as_bytes()))
    }
}

impl extism_http::Host for Context {
    /// Extism has no way to tell a plugin that a request failed, so that ends the call.
    async fn http_request(&mut self, request: u64, body: u64) -> Result<u64> {
        let fetched = self.fetch_blocks(request, body).await;
        let reply = fetched.map_err(|error| self.failure_of(&error))?;
        (self.extism.status, self.extism.headers_json) = (reply.status, reply.headers_json);
        Ok(self.extism.blocks.adopt(reply.body, &mut self.memory)?)
    }

    fn http_status_code(&mut self) -> Result<u16> {
        Ok(self.extism.status)
    }

    fn http_headers(&mut self) -> Result<u64> {
        let Kernel { blocks, headers_json, .. } = &mut self.extism;
        Ok(blocks.copy_in(headers_json.as_bytes(), &mut self.memory)?)
    }
}

/// A plugin does not reach the client, its model or its person. Notifications are dropped.
impl hyper_mcp::Host for Context {
    fn create_elicitation(&mut self, request: u64) -> Result<u64> {
        self.take_block(request);
        self.ledger.deny("ask the user a question", None);
        self.new_block(br#"{"action":"decline"}"#)
    }

    fn create_message(&mut self, _request: u64) -> Result<u64> {
        self.ledger.deny("ask the model a question", None);
        Err(wasmtime::format_err!("sampling is not offered"))
    }

    fn list_roots(&mut self) -> Result<u64> {
        self.new_block(br#"{"roots":[]}"#)
    }

    fn notify_logging_message(&mut self, message: u64) -> Result<()> {
        self.log_block("log", message)
    }

    fn notify_progress(&mut self, progress: u64) -> Result<()> {
        self.take_block(progress);
        Ok(())
    }

    fn notify_resource_updated(&mut self, resource: u64) -> Result<()> {
        self.take_block(resource);
        Ok(())
    }

    fn notify_prompt_list_changed(&mut self) -> Result<()> {
        Ok(())
    }

    fn notify_resource_list_changed(&mut self) -> Result<()> {
        Ok(())
    }

    fn notify_tool_list_changed(&mut self) -> Result<()> {
        Ok(())
    }
}
