//! Offers a toolbox over the Model Context Protocol.

mod account;
mod approval;
mod call;
mod handler;
mod http;
mod message;
mod metrics;
mod outbox;
mod parked;
mod results;
mod stdio;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::account::Account;
use self::call::ClientState;
pub use self::http::HttpOptions;
#[cfg(feature = "cli")]
pub(crate) use self::http::sign_in;
use self::http::sign_in::Directory;
pub use self::metrics::Metrics;
use self::outbox::Outbox;
use crate::tool::Pager;
use crate::toolbox::Toolbox;
use crate::toolbox::request::MAX_ARGUMENT_TEXT_BYTES;

const MAX_MESSAGE_BYTES: usize = MAX_ARGUMENT_TEXT_BYTES;

/// An MCP server for one toolbox. Each client has a [`Session`](crate::Session) on it, but over
/// HTTP all that come without an MCP session share one.
#[must_use]
pub struct Server {
    toolbox: Toolbox,
    max_result: usize,
    search_above: usize,
    text_only: bool,
    outbox: Arc<Outbox>,
    users: Option<Arc<dyn Directory>>,
    /// By the user's name.
    accounts: Mutex<HashMap<String, Arc<Account>>>,
    /// For a server without users.
    shared_account: Account,
    /// Ends the streams that only wait for notifications.
    draining: CancellationToken,
    /// Ends every call.
    closed: CancellationToken,
    calls: TaskTracker,
}

impl Server {
    /// Clients are told whenever the toolbox is reloaded.
    pub fn new(toolbox: Toolbox) -> Self {
        Self {
            toolbox,
            max_result: Pager::DEFAULT_LIMIT,
            search_above: usize::MAX,
            text_only: false,
            outbox: Outbox::new().into(),
            users: None,
            accounts: Mutex::default(),
            shared_account: Account::default(),
            draining: CancellationToken::new(),
            closed: CancellationToken::new(),
            calls: TaskTracker::new(),
        }
    }

    /// The most bytes of one result's text that a client gets at once. By default 16 KiB.
    pub fn max_result(self, bytes: usize) -> Self {
        Self { max_result: bytes, ..self }
    }

    /// With more tools than this, clients are offered a search in place of the list. By default off.
    pub fn search_above(self, tools: usize) -> Self {
        Self { search_above: tools, ..self }
    }

    /// Leaves out `outputSchema` and `structuredContent`, which is never cut, so that
    /// [`Self::max_result`] holds in every client. By default off.
    pub fn text_only(self, text_only: bool) -> Self {
        Self { text_only, ..self }
    }

    /// Serves one client on standard input and output, until its input closes or `stop` is cancelled.
    pub async fn stdio(self, stop: CancellationToken) -> std::io::Result<()> {
        let server = Arc::new(self);
        let ended = stdio::serve(&server, stop).await;
        server.close().await;
        ended
    }

    /// Serves Streamable HTTP at `/mcp`. Once `stop` is cancelled, it takes no new connection and
    /// lets running calls finish. It refuses to listen beyond loopback without a token.
    pub async fn http(
        self,
        listener: tokio::net::TcpListener,
        options: HttpOptions,
        stop: CancellationToken,
    ) -> std::io::Result<()> {
        let server = Arc::new(Self { users: options.users.clone(), ..self });
        let ended = http::serve(&server, listener, options, stop).await;
        server.close().await;
        ended
    }

    fn new_client(&self, user: Option<String>) -> ClientState {
        let session = self.toolbox.session_of(user);
        ClientState::new(session.max_result(self.max_result).search_above(self.search_above))
    }

    /// Cancels what still runs, and waits so that each call gets its last event.
    async fn close(&self) {
        self.draining.cancel();
        self.closed.cancel();
        self.calls.close();
        self.calls.wait().await;
    }
}
