//! `toolcell:host/calls`, by which a guest calls other tools.

use std::collections::HashMap;
use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use self::toolcell::host::calls as wit;
use super::context::Context;
use crate::backend::{EndedCall, Failure, SharedCalls};
use crate::policy::calls_remedy;
use crate::tool::text::clip;
use crate::tool::{Content, ErrorCode, ToolError};

wasmtime::component::bindgen!({
    path: "wit/host.wit",
    world: "imports",
    imports: { default: async | trappable },
});

/// No tool's name is longer.
const MAX_NAME_BYTES: usize = 400;
/// What the host keeps for a call that waits, beside its arguments.
const BYTES_PER_CALL: usize = 1024;
/// A guest that goes on after so many would only use up its time.
const MAX_REFUSALS: u32 = 100;

pub(super) struct NestedCalls {
    granted: Option<SharedCalls>,
    /// What each call counts against the guest's memory, until the guest has its outcome.
    charged: HashMap<u32, usize>,
    refusals: u32,
}

impl NestedCalls {
    pub fn new(granted: Option<SharedCalls>) -> Self {
        Self { granted, charged: HashMap::new(), refusals: 0 }
    }
}

impl wit::Host for Context {
    async fn list_tools(&mut self) -> Result<Vec<wit::Tool>> {
        let Some(calls) = &self.calls.granted else { return Ok(Vec::new()) };
        let tools = calls.lock().await.tools().into_iter().map(|tool| wit::Tool {
            name: tool.name,
            description: tool.description,
            input_schema: tool.input_schema,
            output_schema: tool.output_schema,
        });
        Ok(tools.collect())
    }

    async fn start(
        &mut self,
        name: String,
        arguments: String,
    ) -> Result<Result<u32, wit::ToolError>> {
        let redactor = &self.ledger.redactor;
        // A plugin's secrets no more pass to another tool than to the model.
        let name = clip(&redactor.text(&name), MAX_NAME_BYTES).into_owned();
        let arguments = redactor.text(&arguments).into_owned();
        let bytes = arguments.len() + BYTES_PER_CALL;
        self.memory.charge(bytes)?;
        let started = match &self.calls.granted {
            Some(calls) => calls.lock().await.start(&name, arguments),
            None => Err(self.deny_call(&name)),
        };
        let refusal = match started {
            Ok(id) => {
                self.calls.charged.insert(id, bytes);
                return Ok(Ok(id));
            }
            Err(refusal) => refusal,
        };
        self.memory.release(bytes);
        self.calls.refusals += 1;
        if self.calls.refusals > MAX_REFUSALS {
            return Err(
                Failure::Limit { code: refusal.error_code, message: refusal.message }.into()
            );
        }
        Ok(Err(refusal.into()))
    }

    async fn wait(&mut self, timeout_ms: Option<u32>) -> Result<Option<wit::Ended>> {
        let Some(calls) = &self.calls.granted else { return Ok(None) };
        let timeout = timeout_ms.map(|ms| Duration::from_millis(ms.into()));
        let Some(EndedCall { id, outcome }) = calls.lock().await.wait(timeout).await else {
            return Ok(None);
        };
        self.memory.release(self.calls.charged.remove(&id).unwrap_or(0));
        let outcome = outcome.map(|output| output.content.into_iter().map(Into::into).collect());
        Ok(Some(wit::Ended { call: id, outcome: outcome.map_err(Into::into) }))
    }

    async fn cancel(&mut self, call: u32) -> Result<()> {
        if let Some(calls) = &self.calls.granted {
            calls.lock().await.cancel(call);
        }
        Ok(())
    }
}

impl Context {
    fn deny_call(&self, tool: &str) -> ToolError {
        self.ledger.deny(&format!("call the tool `{tool}`"), calls_remedy(&self.policy, tool));
        let message = "this tool may call no other, since its policy has no `[calls]`";
        ToolError::permanent(ErrorCode::PERMISSION_DENIED, message)
    }
}

impl From<Content> for wit::Content {
    fn from(piece: Content) -> Self {
        match piece {
            Content::Blob { media_type, bytes } => Self::Blob(wit::Blob { media_type, bytes }),
            Content::Json(json) => Self::Json(json),
            Content::Text(text) => Self::Text(text),
        }
    }
}

impl From<ToolError> for wit::ToolError {
    fn from(ToolError { error_code, message, retryable }: ToolError) -> Self {
        Self { error_code: error_code.to_string(), message, retryable }
    }
}

pub(super) fn link(linker: &mut Linker<Context>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<Context>>(linker, |context| context)
}
