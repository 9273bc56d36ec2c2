//! Serves one client on standard input and output.

mod input;
mod transport;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::service::ServerInitializeError::{Cancelled, ConnectionClosed};
use tokio_util::sync::CancellationToken;

use self::transport::StdioTransport;
use super::Server;
use super::handler::Handler;
use crate::queued_writer::QueuedWriter;

/// With more than this unread, no message is read and no call starts.
const MAX_UNREAD_BYTES: usize = 16 << 20;
/// How long the client may leave its last replies unread once it has closed the input.
const GRACE: Duration = Duration::from_secs(5);

pub(super) async fn serve(server: &Arc<Server>, stop: CancellationToken) -> io::Result<()> {
    let output = Arc::new(QueuedWriter::start(io::stdout(), MAX_UNREAD_BYTES)?);
    let transport =
        StdioTransport::new(input::start(output.is_full())?, output.clone(), server.outbox.clone());
    let handler = Handler::new(server).pausing_while(output.is_full());

    let started = rmcp::service::serve_server_with_ct(handler, transport, stop.child_token()).await;
    let ended = match started {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        Err(ConnectionClosed(_) | Cancelled) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    };
    stop.run_until_cancelled(async {
        tokio::task::spawn_blocking(move || output.flush(GRACE)).await
    })
    .await;
    ended
}
