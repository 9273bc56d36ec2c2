//! The HTTP server: accepting connections, and draining them at the end.

mod access;
mod connections;
mod cors;
mod options;
mod refused;
mod reply;
mod request;
mod routes;
mod sessions;
pub(crate) mod sign_in;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::connections::{Connection, Connections, MAX_CONNECTIONS};
pub use self::options::HttpOptions;
pub(super) use self::reply::takes_only_json;
use self::routes::Routes;
pub(super) use self::sessions::end_of_session;
use super::Server;

/// A connection that has just been accepted may not have sent its request yet.
const GRACE: Duration = Duration::from_millis(500);

pub(super) async fn serve(
    server: &Arc<Server>,
    listener: TcpListener,
    options: HttpOptions,
    stop: CancellationToken,
) -> io::Result<()> {
    if !options.needs_a_token() && !listener.local_addr()?.ip().to_canonical().is_loopback() {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "an address beyond loopback needs a token",
        ));
    }
    let routes = Arc::new(Routes::new(server, options));
    let _flushing = AbortOnDropHandle::new(tokio::spawn(flush_refusals(routes.clone())));
    let (shutdown, connections) = (GracefulShutdown::new(), Connections::new());
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) = accepted else {
            // Such as no descriptor left, which passes as connections end.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        stop.run_until_cancelled(connections.make_room()).await;
        connect(stream, connections.add(), &routes, &shutdown);
    }

    // Closing the socket resets connections that wait in it, whose requests may have been sent.
    let listener = listener.into_std()?;
    let waiting: Vec<_> = listener.incoming().map_while(Result::ok).take(MAX_CONNECTIONS).collect();
    drop(listener);
    server.draining.cancel();
    for stream in waiting {
        if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream))
        {
            connect(stream, connections.add(), &routes, &shutdown);
        }
    }
    if shutdown.count() > 0 {
        tokio::time::sleep(GRACE).await;
    }
    if tokio::time::timeout(routes.options.drain_timeout, shutdown.shutdown()).await.is_err() {
        tracing::warn!("the time for draining is up; calls that still run are cancelled");
    }
    routes.refused.flush();
    Ok(())
}

/// So that the end of a flood is logged, though no other refusal follows it.
async fn flush_refusals(routes: Arc<Routes>) {
    loop {
        tokio::time::sleep(Duration::from_mins(1)).await;
        routes.refused.flush();
    }
}

fn connect(
    stream: TcpStream,
    connection: Arc<Connection>,
    routes: &Arc<Routes>,
    shutdown: &GracefulShutdown,
) {
    let (routes, patience) = (routes.clone(), routes.options.client_timeout);
    let _ = stream.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(
        &stream,
        patience.as_millis().min(i32::MAX as u128) as u32,
    );
    let (close, peer) = (connection.close.clone(), stream.peer_addr().ok().map(|peer| peer.ip()));
    let service = hyper::service::service_fn(move |request| {
        routes.clone().answer(request, connection.clone(), peer).map(Ok::<_, Infallible>)
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience);
    let serving = shutdown.watch(http.serve_connection(TokioIo::new(stream), service));
    tokio::spawn(close.run_until_cancelled_owned(serving));
}
