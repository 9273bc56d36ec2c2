//! The HTTP server: connections, routes, limits and draining.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, StreamExt};
use http::header::{CONNECTION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, Request, StatusCode};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::http_sessions::HttpSessions;
use super::{MAX_MESSAGE_BYTES, Metrics, Server, guard, message};

const MAX_CONNECTIONS: usize = 2048;
/// A connection that has just been accepted may not have sent its request yet.
const GRACE: Duration = Duration::from_millis(500);

/// Settings for [`Server::http`].
#[derive(Clone)]
#[must_use]
pub struct HttpOptions {
    pub(super) token: Option<String>,
    pub(super) hosts: Vec<String>,
    pub(super) origins: Vec<Url>,
    stateless: bool,
    client_timeout: Duration,
    drain_timeout: Duration,
    metrics: Option<Metrics>,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            token: None,
            hosts: Vec::new(),
            origins: Vec::new(),
            stateless: false,
            client_timeout: Duration::from_secs(10),
            drain_timeout: Duration::from_secs(45),
            metrics: None,
        }
    }
}

impl HttpOptions {
    /// The bearer token that every route but the probes needs. An empty one counts as none.
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self {
            token: Some(token.as_ref().trim().to_owned()).filter(|token| !token.is_empty()),
            ..self
        }
    }

    /// A name that `Host` may hold, beside `localhost` and bare addresses.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// A web origin that requests may come from, beside those on loopback.
    pub fn allow_origin(mut self, origin: Url) -> Self {
        self.origins.push(origin);
        self
    }

    /// Gives clients of the older revisions no session. They are then neither asked for approval
    /// nor told of changes, which behind a load balancer would work only by chance.
    pub fn stateless(self, stateless: bool) -> Self {
        Self { stateless, ..self }
    }

    /// How long a client may take over its headers or its body, stay idle, or leave a reply
    /// unread. By default 10 seconds.
    pub fn client_timeout(self, client_timeout: Duration) -> Self {
        Self { client_timeout, ..self }
    }

    /// How long running calls get to finish at the end. By default 45 seconds.
    pub fn drain_timeout(self, drain_timeout: Duration) -> Self {
        Self { drain_timeout, ..self }
    }

    /// What `/metrics` shows. Without it there is no such route.
    pub fn metrics(self, metrics: Metrics) -> Self {
        Self { metrics: Some(metrics), ..self }
    }
}

struct Routes {
    server: Arc<Server>,
    sessions: HttpSessions,
    options: HttpOptions,
}

pub(super) async fn serve(
    server: &Arc<Server>,
    listener: TcpListener,
    options: HttpOptions,
    stop: CancellationToken,
) -> io::Result<()> {
    if options.token.is_none() && !listener.local_addr()?.ip().to_canonical().is_loopback() {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "an address beyond loopback needs a token",
        ));
    }
    let routes = Arc::new(Routes {
        server: server.clone(),
        sessions: HttpSessions::new(server, options.stateless),
        options,
    });
    let (connections, room) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let accept = async || (room.clone().acquire_owned().await.ok(), listener.accept().await);
    while let Some((permit, accepted)) = stop.run_until_cancelled(accept()).await {
        match accepted {
            Ok((stream, _)) => routes.connect(stream, &connections, permit),
            // Such as no descriptor left, which passes as connections end.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }

    // Closing the socket resets connections that wait in it, whose requests may have been sent.
    let listener = listener.into_std()?;
    let waiting: Vec<_> = listener.incoming().map_while(Result::ok).take(MAX_CONNECTIONS).collect();
    drop(listener);
    server.draining.cancel();
    for stream in waiting {
        if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream))
        {
            routes.connect(stream, &connections, ());
        }
    }
    if connections.count() > 0 {
        tokio::time::sleep(GRACE).await;
    }
    if tokio::time::timeout(routes.options.drain_timeout, connections.shutdown()).await.is_err() {
        tracing::warn!("the time for draining is up; calls that still run are cancelled");
    }
    Ok(())
}

impl Routes {
    fn connect(
        self: &Arc<Self>,
        stream: TcpStream,
        connections: &GracefulShutdown,
        permit: impl Send + 'static,
    ) {
        let (routes, patience) = (self.clone(), self.options.client_timeout);
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(
            &stream,
            patience.as_millis().min(i32::MAX as u128) as u32,
        );
        let service = hyper::service::service_fn(move |request| {
            routes.clone().answer(request).map(Ok::<_, Infallible>)
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(patience);
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(connection.map(move |_| drop(permit)));
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let mut response = self
            .route(request)
            .await
            .unwrap_or_else(|(status, why)| (status, format!("{why}\n")).into_response());
        if response.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if self.server.draining.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn route(
        &self,
        request: Request<Incoming>,
    ) -> Result<Response, (StatusCode, &'static str)> {
        let Server { toolbox, draining, .. } = &*self.server;
        let path = request.uri().path().trim_end_matches('/');
        match path {
            "/readyz" if draining.is_cancelled() || !toolbox.is_loaded() => {
                return Err((StatusCode::SERVICE_UNAVAILABLE, "not ready"));
            }
            "/healthz" | "/readyz" => return Ok("ok\n".into_response()),
            _ => guard::check(request.headers(), &self.options)?,
        }
        match (path, &self.options.metrics) {
            ("/metrics", Some(metrics)) => Ok((
                [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
                metrics.render(),
            )
                .into_response()),
            ("/mcp", _) if request.method() == Method::GET => {
                let notifications = self.sessions.handle(request.map(Body::new)).await;
                Ok(notifications.map(|body| {
                    Body::from_stream(
                        body.into_data_stream().take_until(draining.clone().cancelled_owned()),
                    )
                }))
            }
            ("/mcp", _) => {
                let (mut head, body) = request.into_parts();
                let mut body = self.read(body).await?;
                if let Some((call, arguments)) = message::without_unreadable_arguments(&body) {
                    head.extensions.insert(arguments);
                    body = call.into();
                }
                Ok(self.sessions.handle(Request::from_parts(head, body.into())).await)
            }
            _ => Err((StatusCode::NOT_FOUND, "MCP is served at /mcp")),
        }
    }

    async fn read(&self, body: Incoming) -> Result<Bytes, (StatusCode, &'static str)> {
        let too_large =
            (StatusCode::PAYLOAD_TOO_LARGE, "the body is broken, or over the limit of 8 MiB");
        if body.size_hint().lower() > MAX_MESSAGE_BYTES as u64 {
            return Err(too_large);
        }
        let read = tokio::time::timeout(
            self.options.client_timeout,
            axum::body::to_bytes(Body::new(body), MAX_MESSAGE_BYTES),
        )
        .await;
        read.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?
            .map_err(|_| too_large)
    }
}
