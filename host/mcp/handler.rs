//! Answers one client's requests, on either transport.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, InitializeRequestParams,
    InitializeResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::account::{self, SignedIn};
use super::call::ClientState;
use super::message::RawArguments;
use super::{Server, results};
use crate::tool::Tool;
use crate::toolbox::{CallOptions, Changes, Toolbox};

/// Some clients read the list only once, so it is worth waiting for.
const FIRST_LOAD_WAIT: Duration =
    Toolbox::FIRST_LOAD_PATIENCE.saturating_add(Duration::from_millis(200));

pub(super) struct Handler {
    server: Arc<Server>,
    /// Set by `initialize`, which starts a session in the older revisions.
    own_client: OnceLock<ClientState>,
    /// The client may have made calls that this process has not seen, or has forgotten.
    is_unknown: bool,
    /// True while the transport has no room for results.
    paused: Option<watch::Receiver<bool>>,
    is_told_of_changes: AtomicBool,
    gone: CancellationToken,
}

impl Handler {
    pub fn new(server: &Arc<Server>) -> Self {
        Self {
            server: server.clone(),
            own_client: OnceLock::new(),
            is_unknown: false,
            paused: None,
            is_told_of_changes: false.into(),
            gone: CancellationToken::new(),
        }
    }

    pub fn for_unknown_client(server: &Arc<Server>) -> Self {
        let mut handler = Self::new(server);
        handler.is_unknown = true;
        handler
    }

    pub fn pausing_while(mut self, paused: watch::Receiver<bool>) -> Self {
        self.paused = Some(paused);
        self
    }

    fn client<'a>(&'a self, signed_in: Option<&'a SignedIn>) -> Result<&'a ClientState, ErrorData> {
        let server = &*self.server;
        let account = match signed_in {
            Some(signed_in) => &signed_in.account,
            None if server.users.is_none() => &server.shared_account,
            None => return Err(results::internal("the request is from no user")),
        };
        if self.is_unknown {
            return Ok(account.unknown_client(server));
        }
        Ok(self.own_client.get().unwrap_or_else(|| account.sessionless_client(server)))
    }

    async fn wait_for_first_load(&self, context: &RequestContext<RoleServer>) {
        let toolbox = &self.server.toolbox;
        if !toolbox.is_loaded() {
            let loaded = tokio::time::timeout(FIRST_LOAD_WAIT, toolbox.loaded());
            context.ct.run_until_cancelled(loaded).await;
        }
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

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let user = SignedIn::of(&context.extensions).map(|it| it.user.name.clone());
        self.own_client.get_or_init(|| self.server.new_client(user));
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.wait_for_first_load(&context).await;
        context.ct.run_until_cancelled(self.server.toolbox.catch_up()).await;
        let signed_in = SignedIn::of(&context.extensions);
        let mut tools = self.client(signed_in)?.session_of(signed_in).tools();
        if self.server.text_only {
            tools = tools.into_iter().map(Tool::without_structured_output).collect();
        }
        let tools: serde_json::Result<_> = tools.iter().map(results::declaration).collect();
        let mut list = ListToolsResult::with_all_items(tools.map_err(results::internal)?);
        if signed_in.is_some() {
            list = list.with_cache_scope(CacheScope::Private);
        }
        Ok(list)
    }

    /// The HTTP transport checks `Mcp-Param-*` headers against this.
    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        let offered = self.server.toolbox.find(name).ok()?;
        results::declaration(&offered.tool).ok()
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _running = self.server.calls.token();
        self.wait_for_first_load(&context).await;
        let arguments = RawArguments::take(&mut request, &context.extensions);
        let mut options = match context.client_info() {
            Some(client) => CallOptions::default().caller(format!("mcp:{}", client.name)),
            None => CallOptions::default().caller("mcp"),
        };
        options.paused.clone_from(&self.paused);
        let signed_in = SignedIn::of(&context.extensions).cloned();
        let client = self.client(signed_in.as_ref())?;
        // rmcp copies this future several times, so its largest part is boxed.
        Box::pin(client.call(&self.server, request, arguments, options, &mut context)).await
    }

    /// Clients of the older revisions are told of changes without asking.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.is_told_of_changes.swap(true, Relaxed) {
            return;
        }
        let mut changes = ListChanges::of(&self.server);
        tokio::spawn(self.gone.clone().run_until_cancelled_owned(async move {
            while changes.next().await {
                if context.peer.notify_tool_list_changed().await.is_err() {
                    break;
                }
            }
        }));
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = ListChanges::of(&self.server);
        let wanted = context.accepted().tools_list_changed == Some(true);
        let signed_in = SignedIn::of(&context.request_context().extensions);
        let tell = async {
            while changes.next().await {
                if wanted && context.sink().notify_tool_list_changed().await.is_err() {
                    break;
                }
            }
        };
        tokio::select! {
            () = tell => {}
            () = context.cancelled() => {}
            () = self.server.draining.cancelled() => {}
            () = account::removal(signed_in.map(|it| &*it.user)) => {}
        }
        Ok(())
    }
}

/// Tells when the tools, or who may use them, have changed.
struct ListChanges {
    tools: Changes,
    users: Option<watch::Receiver<()>>,
}

impl ListChanges {
    fn of(server: &Server) -> Self {
        let users = server.users.as_ref().map(|users| users.changes());
        Self { tools: server.toolbox.changes(), users }
    }

    async fn next(&mut self) -> bool {
        let Some(users) = &mut self.users else { return self.tools.next().await };
        tokio::select! {
            goes_on = self.tools.next() => goes_on,
            changed = users.changed() => changed.is_ok(),
        }
    }
}
