//! Offers a toolbox over the Model Context Protocol.

mod approval;
mod guard;
mod handler;
mod http;
mod metrics;
mod results;
mod sessions;
mod stdio;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::approval::Parked;
pub use self::http::HttpOptions;
pub use self::metrics::Metrics;
use crate::tool::Pager;
use crate::toolbox::{MAX_ARGUMENT_BYTES, Toolbox};

/// Room for the largest arguments, however a client escapes them.
const MAX_MESSAGE_BYTES: usize = 2 * MAX_ARGUMENT_BYTES;

/// An MCP server for one toolbox.
#[must_use]
pub struct Server {
    toolbox: Toolbox,
    pager: Pager,
    parked: Parked,
    /// Ends the streams that only wait for notifications.
    draining: CancellationToken,
    /// Ends every call.
    closed: CancellationToken,
    calls: TaskTracker,
}

impl Server {
    /// Clients are told whenever the toolbox is reloaded.
    pub fn new(toolbox: Toolbox) -> Self {
        let (pager, parked, draining, closed, calls) = Default::default();
        Self { toolbox, pager, parked, draining, closed, calls }
    }

    /// The most bytes of one result's text that a client gets at once. By default 16 KiB.
    pub fn max_result(self, bytes: usize) -> Self {
        Self { pager: Pager::new(bytes), ..self }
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
        let server = Arc::new(self);
        let ended = http::serve(&server, listener, options, stop).await;
        server.close().await;
        ended
    }

    /// Cancels what still runs, and waits so that each call gets its last event.
    async fn close(&self) {
        self.draining.cancel();
        self.closed.cancel();
        self.calls.close();
        self.calls.wait().await;
    }
}
