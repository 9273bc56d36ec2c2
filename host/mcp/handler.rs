//! Answers one client's requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::stdio::Precedent;
use super::{Server, approval, results};
use crate::tool::{Content, Format, Pager};
use crate::toolbox::{CallOptions, Toolbox};

/// Some clients read the list only once, so it is worth waiting for.
const FIRST_LOAD_WAIT: Duration =
    Toolbox::FIRST_LOAD_PATIENCE.saturating_add(Duration::from_millis(200));

pub(super) struct Handler {
    server: Arc<Server>,
    gone: CancellationToken,
    is_initialized: AtomicBool,
    precedent: Option<Arc<ArcSwapOption<Precedent>>>,
}

impl Handler {
    pub fn new(server: &Arc<Server>) -> Self {
        Self {
            server: server.clone(),
            gone: CancellationToken::new(),
            is_initialized: false.into(),
            precedent: None,
        }
    }

    pub fn setting(mut self, precedent: Arc<ArcSwapOption<Precedent>>) -> Self {
        self.precedent = Some(precedent);
        self
    }

    async fn first_load(&self) {
        let _ = tokio::time::timeout(FIRST_LOAD_WAIT, self.server.toolbox.loaded()).await;
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        self.gone.cancel();
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("toolcell", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.first_load().await;
        let Server { toolbox, pager, .. } = &*self.server;
        let mut tools = toolbox.tools();
        tools.extend((toolbox.largest_result() > pager.limit() as u64).then(Pager::tool));
        let tools =
            serde_json::from_value(Format::Mcp.declare(&tools)).map_err(results::internal)?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    /// The HTTP transport checks `Mcp-Param-*` headers against this.
    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        serde_json::from_value(self.server.toolbox.find(name).ok()?.tool.declaration(Format::Mcp))
            .ok()
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Server { toolbox, pager, calls, .. } = &*self.server;
        let _running = calls.token();
        let arguments = Value::Object(request.arguments.take().unwrap_or_default());
        let client = context.client_info().map(|client| client.name);
        let options = CallOptions::default()
            .caller(client.map_or_else(|| "mcp".into(), |name| format!("mcp:{name}")));
        if let (Some(precedent), Ok(Value::Object(meta))) =
            (&self.precedent, serde_json::to_value(&context.meta))
        {
            precedent.store(Some(
                Precedent {
                    meta,
                    is_current: approval::is_current(&context),
                    options: options.clone(),
                }
                .into(),
            ));
        }
        if request.name == Pager::TOOL {
            let page = pager.read(&arguments).map(|text| vec![Content::Text(text)].into());
            return results::complete(
                toolbox.report_unrun(Pager::TOOL, arguments, page, &options),
                false,
                pager,
            );
        }
        let entry = match toolbox.find(&request.name) {
            Ok(entry) => Ok(entry),
            Err(_) => {
                context.ct.run_until_cancelled(self.first_load()).await;
                toolbox.find(&request.name)
            }
        };

        let asks = entry.as_ref().is_ok_and(|entry| entry.asks());
        let report = if asks && approval::can_ask(&context) {
            match Box::pin(approval::call(&self.server, request, arguments, options, &context))
                .await?
            {
                approval::Step::Finished(report) => *report,
                approval::Step::Ask(question) => return Ok(question.into()),
            }
        } else {
            toolbox.call_with(&request.name, arguments, options.cancel(context.ct)).await
        };
        results::of(report, entry.as_deref().ok(), pager)
    }

    /// Clients of the older revisions are told of changes without asking.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.is_initialized.swap(true, Relaxed) {
            return;
        }
        let mut changes = self.server.toolbox.changes();
        tokio::spawn(self.gone.clone().run_until_cancelled_owned(async move {
            while changes.next().await && context.peer.notify_tool_list_changed().await.is_ok() {}
        }));
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.server.toolbox.changes();
        let wanted = context.accepted().tools_list_changed == Some(true);
        let tell = async {
            while changes.next().await
                && (!wanted || context.sink().notify_tool_list_changed().await.is_ok())
            {
            }
        };
        tokio::select! {
            () = tell => {}
            () = context.cancelled() => {}
            () = self.server.draining.cancelled() => {}
        }
        Ok(())
    }
}
