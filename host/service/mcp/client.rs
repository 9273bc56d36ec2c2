//! The client's side of MCP, over either transport.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Access;
use super::http::{self as over_http, Endpoint};
use super::message::{self, Outcome, not_mcp};
use super::stdio::Pipes;
use crate::backend::mcp::{MAX_LISTING_BYTES, max_result_bytes};
use crate::json::{Json, quoted};
use crate::offload;
use crate::policy::{Masked, Redactor, Settings};
use crate::service::error::ServiceError;
use crate::tool::manifest::DeclaredTool;

/// The last revision that starts with `initialize`. A server may answer with an earlier one.
const WITH_GREETING: &str = "2025-11-25";
/// Each of its requests says all that a greeting did.
const STATELESS: &str = "2026-07-28";
const MAX_PAGES: usize = 100;

enum Transport {
    Http(Endpoint),
    Stdio(Pipes),
}

/// A server that has been greeted.
pub(super) struct Client {
    transport: Transport,
    /// What it was connected with.
    settings: Arc<Settings>,
    is_stateless: bool,
    last_id: AtomicU64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Greeting {
    protocol_version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

impl Client {
    pub async fn connect(access: &mut Access) -> Result<Self, ServiceError> {
        let limit = max_result_bytes(access.policy.limits.output).max(MAX_LISTING_BYTES);
        let transport = match (access.policy.command(), &access.settings.service) {
            (Some(command), _) => Transport::Stdio(Pipes::start(command, &access.settings, limit)?),
            (None, Some(service)) => Transport::Http(Endpoint::new(service.url.as_str(), limit)),
            (None, None) => return Err(ServiceError::NoService),
        };
        let settings = access.settings.clone();
        let mut client = Self { transport, settings, is_stateless: false, last_id: 0.into() };
        // The older way goes first, since many servers never answer a method that they do not know.
        match client.greet(access).await {
            Err(refusal @ (ServiceError::Rpc { .. } | ServiceError::Status { .. })) => {
                client.is_stateless = true;
                let discovery = client.request(access, "server/discover", "", HeaderMap::new());
                discovery.await.map_err(|_| refusal)?;
            }
            greeted => greeted?,
        }
        Ok(client)
    }

    async fn greet(&self, access: &mut Access) -> Result<(), ServiceError> {
        let params = format!(
            r#""protocolVersion":"{WITH_GREETING}","capabilities":{{}},"clientInfo":{}"#,
            client_info()
        );
        let result = self.request(access, "initialize", &params, HeaderMap::new()).await?;
        let Greeting { protocol_version } = serde_json::from_str(&result).map_err(not_mcp)?;
        match &self.transport {
            Transport::Http(endpoint) => {
                endpoint.agree_on(&protocol_version)?;
                endpoint.notify(&mut access.egress, message::INITIALIZED.into()).await
            }
            Transport::Stdio(pipes) => pipes.notify(message::INITIALIZED.into()).await,
        }
    }

    /// Every tool that the server lists, with secrets masked.
    pub async fn list_tools(&self, access: &mut Access) -> Result<Vec<Value>, ServiceError> {
        let (mut tools, mut params, mut bytes) = (Vec::new(), String::new(), 0);
        for _ in 0..MAX_PAGES {
            let result = self.request(access, "tools/list", &params, HeaderMap::new()).await?;
            bytes += result.len() as u64;
            if bytes > MAX_LISTING_BYTES {
                return Err(not_mcp("its list of tools is over the limit of 4 MiB"));
            }
            let redactor = access.ledger.redactor.clone();
            let page = offload::by_size(result.len(), move || page(&result, &redactor)).await?;
            tools.extend(page.tools);
            match page.next_cursor.filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => params = format!(r#""cursor":{}"#, quoted(&cursor)),
                None => return Ok(tools),
            }
        }
        Err(not_mcp(format!("its list of tools has more than {MAX_PAGES} pages")))
    }

    pub async fn call_tool(
        &self,
        access: &mut Access,
        tool: &DeclaredTool,
        arguments: &Json,
    ) -> Outcome {
        let params = format!(r#""name":{},"arguments":{arguments}"#, quoted(tool.own_id()));
        let mut headers = HeaderMap::new();
        if self.is_stateless && matches!(self.transport, Transport::Http(_)) {
            headers = over_http::routing_headers(tool, arguments);
        }
        self.request(access, "tools/call", &params, headers).await
    }

    async fn request(
        &self,
        access: &mut Access,
        method: &'static str,
        params: &str,
        mut headers: HeaderMap,
    ) -> Outcome {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let text = if self.is_stateless {
            headers.extend(over_http::stateless_headers(STATELESS, method));
            let comma = if params.is_empty() { "" } else { "," };
            message::request(id, method, &format!(r#"{params}{comma}"_meta":{}"#, meta()))
        } else {
            message::request(id, method, params)
        };
        match &self.transport {
            Transport::Http(endpoint) => {
                // Without a session, closing the connection is what cancels.
                let must_cancel = method == "tools/call" && !self.is_stateless;
                endpoint.request(&mut access.egress, id, text, headers, must_cancel).await
            }
            Transport::Stdio(pipes) => pipes.request(&access.ledger, id, text).await,
        }
    }

    /// False once a variable has changed, as when a secret is rotated.
    pub fn is_for(&self, access: &Access) -> bool {
        self.settings.has_the_values_of(&access.settings)
    }

    /// Whether its process has ended, or its session has.
    pub fn is_closed(&self) -> bool {
        match &self.transport {
            Transport::Http(endpoint) => endpoint.has_lost_its_session(),
            Transport::Stdio(pipes) => pipes.has_ended(),
        }
    }

    pub fn may_be_stuck(&self) -> bool {
        matches!(&self.transport, Transport::Stdio(pipes) if pipes.may_be_stuck())
    }

    /// How often the server has said that its tools have changed.
    pub fn changes(&self) -> u64 {
        match &self.transport {
            Transport::Http(endpoint) => endpoint.changes(),
            Transport::Stdio(pipes) => pipes.changes(),
        }
    }
}

fn page(result: &str, redactor: &Redactor) -> Result<Page, ServiceError> {
    match redactor.json(result) {
        Masked::Json(masked) => serde_json::from_str(&masked).map_err(not_mcp),
        Masked::Text(_) => Err(not_mcp("its list of tools holds a secret")),
    }
}

fn client_info() -> Value {
    json!({"name": "toolcell", "version": env!("CARGO_PKG_VERSION")})
}

fn meta() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientInfo": client_info(),
        "io.modelcontextprotocol/clientCapabilities": {},
    })
}
