//! An MCP server as a backend. Its file pins the tools, and its policy says where it is.

mod access;
mod client;
mod http;
mod message;
mod pinned;
mod process;
mod recording;
mod stdio;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use self::access::Access;
use self::client::Client;
use self::pinned::Comparison;
pub(crate) use self::pinned::Pinned;
use super::error::ServiceError;
use crate::backend::{Backend, Failure, Invocation, mcp};
use crate::json::Json;
use crate::offload;
use crate::policy::Policy;
use crate::tool::manifest::{DeclaredTool, Manifest};
use crate::tool::{Output, ToolError};

/// How long a process that has left a call unanswered gets to show that it is not stuck.
const MAX_PATIENCE: Duration = Duration::from_secs(2);

/// Asks the server that the policy names for its tools, and returns the text of its file.
#[cfg(feature = "cli")]
pub(crate) async fn fetch_listing(grants: crate::backend::Grants) -> Result<String, ToolError> {
    let mut access = Access::new(grants);
    let listing = async { Client::connect(&mut access).await?.list_tools(&mut access).await }.await;
    let tools = listing.map_err(|error| access.error(&error.harmless(), false))?;
    Ok(format!("{:#}\n", serde_json::json!({"tools": tools})))
}

pub(crate) struct Server {
    plugin: String,
    manifest: Arc<Manifest>,
    /// Made on first use. A process ends with it.
    connection: Mutex<Option<Connection>>,
}

struct Connection {
    client: Arc<Client>,
    comparison: Comparison,
}

#[async_trait::async_trait]
impl Backend for Server {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// So that a process does not outlive the policy that allowed it.
    fn under(&self, _: &Policy) -> Option<Arc<dyn Backend>> {
        Some(Arc::new(Self::new(&self.plugin, self.manifest.clone())))
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Output, Failure> {
        let tool = self.manifest.tools.iter().find(|tool| tool.name == call.tool);
        let tool = tool.expect("the toolbox calls only the manifest's tools");
        let patience = MAX_PATIENCE.min(Duration::from_millis(call.timeout_ms / 4));
        let tape = call.grants.tape.clone();
        let mut access = Access::new(call.grants);
        access.admit(tool.own_id(), call.arguments).await.map_err(|error| error.failure(false))?;

        let ledger = access.ledger.clone();
        let calling = self.call(&mut access, tool, call.arguments, patience);
        let result = match tape {
            Some(tape) => recording::through(&tape, &ledger, tool, call.arguments, calling).await?,
            None => calling.await?,
        };
        offload::by_size(result.len(), move || mcp::output(result.as_bytes())).await
    }
}

impl Server {
    pub fn new(plugin: &str, manifest: Arc<Manifest>) -> Self {
        Self { plugin: plugin.into(), manifest, connection: Mutex::default() }
    }

    /// The `result` of a `tools/call`, as JSON.
    async fn call(
        &self,
        access: &mut Access,
        tool: &DeclaredTool,
        arguments: &Json,
        patience: Duration,
    ) -> Result<String, ToolError> {
        let mut may_renew = true;
        loop {
            let client = self.client_for(access, tool, patience).await;
            let client = client.map_err(|error| access.error(&error.harmless(), false))?;
            if access.is_change {
                access.ledger.note_change();
            }
            match client.call_tool(access, tool, arguments).await {
                // The server has not read the call.
                Err(ServiceError::SessionLost) if may_renew => may_renew = false,
                // A JSON-RPC error means the same, whatever the tool may change.
                Err(error) if !access.is_change && !matches!(error, ServiceError::Rpc { .. }) => {
                    return Err(access.error(&error.harmless(), false));
                }
                result => return result.map_err(|error| access.error(&error, true)),
            }
        }
    }

    /// A client of a server that has lately listed this tool as it is pinned.
    async fn client_for(
        &self,
        access: &mut Access,
        tool: &DeclaredTool,
        patience: Duration,
    ) -> Result<Arc<Client>, ServiceError> {
        let mut kept = self.connection.lock().await;
        kept.take_if(|known| known.client.is_closed() || !known.client.is_for(access));
        if let Some(known) = kept.as_mut().filter(|known| !known.is_current()) {
            let patience = if known.client.may_be_stuck() { patience } else { Duration::MAX };
            let comparing = Comparison::make(&known.client, access, &self.manifest);
            match tokio::time::timeout(patience, comparing).await {
                Ok(Ok(comparison)) => known.comparison = comparison,
                // A new connection either mends it, or tells what is wrong.
                _ => *kept = None,
            }
        }
        let known = match &mut *kept {
            Some(known) => known,
            None => {
                let client = Client::connect(access).await?;
                let comparison = Comparison::make(&client, access, &self.manifest).await?;
                kept.insert(Connection { client: Arc::new(client), comparison })
            }
        };
        match known.comparison.difference(tool) {
            Some(how) => Err(ServiceError::NotAsPinned { how, plugin: self.plugin.clone() }),
            None => Ok(known.client.clone()),
        }
    }
}

impl Connection {
    fn is_current(&self) -> bool {
        self.comparison.is_current(&self.client) && !self.client.may_be_stuck()
    }
}
