//! Standard input and output. rmcp gets every message but the plain calls that `lane` takes.

mod input;
mod lane;
mod outbox;

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use rmcp::service::ServerInitializeError::{Cancelled, ConnectionClosed};
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, DuplexStream};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use self::input::Input;
use self::lane::Lane;
pub(super) use self::lane::Precedent;
use self::outbox::Outbox;
use super::handler::Handler;
use super::{MAX_MESSAGE_BYTES, Server};

/// A longer line goes to rmcp in pieces.
const BUFFER_BYTES: usize = 64 * 1024;
/// How long calls may go on once the input has closed, and their replies wait to be read.
const GRACE: Duration = Duration::from_secs(5);

pub(super) async fn serve(server: &Arc<Server>, stop: CancellationToken) -> io::Result<()> {
    let ((to_rmcp, input), (output, from_rmcp)) =
        (tokio::io::duplex(BUFFER_BYTES), tokio::io::duplex(BUFFER_BYTES));
    let (outbox, runtime) = (Outbox::start()?, Handle::current());
    let lane = Lane::new(server, outbox.clone());
    let handler = Handler::new(server).setting(lane.precedent());
    std::thread::Builder::new()
        .name("mcp-input".into())
        .spawn(move || read(lane, to_rmcp, &runtime))?;
    let relay = tokio::spawn(relay(from_rmcp, outbox.clone()));

    let transport =
        AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
    let ended =
        match rmcp::service::serve_server_with_ct(handler, transport, stop.child_token()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ConnectionClosed(_) | Cancelled) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        };
    server.calls.close();
    let finish = async {
        server.calls.wait().await;
        let _ = relay.await;
        outbox.emptied().await;
    };
    stop.run_until_cancelled(tokio::time::timeout(GRACE, finish)).await;
    ended
}

/// It has a thread of its own, so that a short call is read, run and answered with no hand-over.
fn read(mut lane: Lane, mut to_rmcp: DuplexStream, runtime: &Handle) -> io::Result<()> {
    let _runtime = runtime.enter();
    let (mut input, mut piece) =
        (BufReader::with_capacity(BUFFER_BYTES, Input::default()), Vec::new());
    let mut starts_line = true;
    while input.by_ref().take(BUFFER_BYTES as u64).read_until(b'\n', &mut piece)? > 0 {
        let (ends_line, more_waits) = (piece.ends_with(b"\n"), input.buffer().contains(&b'\n'));
        let is_taken = starts_line && ends_line && lane.take(&piece, more_waits);
        if !more_waits || !is_taken {
            lane.flush();
        }
        if !is_taken {
            runtime.block_on(to_rmcp.write_all(&piece))?;
        }
        starts_line = ends_line;
        piece.clear();
    }
    Ok(())
}

async fn relay(from_rmcp: DuplexStream, outbox: Outbox) -> io::Result<()> {
    let (mut from_rmcp, mut line) = (tokio::io::BufReader::new(from_rmcp), Vec::new());
    while from_rmcp.read_until(b'\n', &mut line).await? > 0 {
        outbox.send(std::mem::take(&mut line));
    }
    Ok(())
}
