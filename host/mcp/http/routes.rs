//! Answers one HTTP request.

use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;

use super::connections::{Connection, State};
use super::request::Uploads;
use super::sessions::HttpSessions;
use super::{HttpOptions, access, reply};
use crate::mcp::Server;

/// A status, and why.
pub(super) type Refusal = (StatusCode, &'static str);

pub(super) struct Routes {
    server: Arc<Server>,
    sessions: HttpSessions,
    uploads: Uploads,
    pub options: HttpOptions,
}

impl Routes {
    pub fn new(server: &Arc<Server>, options: HttpOptions) -> Self {
        let uploads = Uploads::new(server.toolbox.clone(), options.client_timeout);
        Self {
            server: server.clone(),
            sessions: HttpSessions::new(server, &options),
            uploads,
            options,
        }
    }

    pub async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        connection: Arc<Connection>,
    ) -> Response {
        // It may have been idle for long, and is no longer the first that should be closed.
        connection.set(State::Idle);
        let routed = self.route(request, &connection).await;
        let mut response =
            routed.unwrap_or_else(|(status, why)| (status, format!("{why}\n")).into_response());
        if response.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if self.server.draining.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn route(
        &self,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> Result<Response, Refusal> {
        let Server { toolbox, draining, .. } = &*self.server;
        let path = request.uri().path().trim_end_matches('/');
        match path {
            "/readyz" if draining.is_cancelled() || !toolbox.is_loaded() => {
                return Err((StatusCode::SERVICE_UNAVAILABLE, "not ready"));
            }
            "/healthz" | "/readyz" => return Ok("ok\n".into_response()),
            _ => access::check(request.headers(), &self.options)?,
        }
        match (path, &self.options.metrics) {
            ("/metrics", Some(metrics)) => Ok((
                [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
                metrics.render(),
            )
                .into_response()),
            ("/mcp", _) if request.method() == Method::GET => {
                Ok(self.notify(request, connection).await)
            }
            ("/mcp", _) => self.exchange(request, connection).await,
            _ => Err((StatusCode::NOT_FOUND, "MCP is served at /mcp")),
        }
    }

    /// Opens an older client's stream of notifications.
    async fn notify(&self, request: Request<Incoming>, connection: &Arc<Connection>) -> Response {
        let (mut head, body) = request.into_parts();
        reply::negotiate(&mut head);
        let in_use = connection.keep(State::Listening);
        let response = self.sessions.handle(Request::from_parts(head, Body::new(body))).await;
        let draining = self.server.draining.clone().cancelled_owned();
        let response =
            response.map(|body| Body::from_stream(body.into_data_stream().take_until(draining)));
        reply::fill(response, &self.server.outbox, in_use).await
    }

    async fn exchange(
        &self,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        let _session = self.sessions.hold(&head.headers);
        let in_use = connection.keep(State::Sending);
        let upload = self.uploads.read(body).await?;
        if let Some(arguments) = upload.arguments {
            if !connection.may_make_a_call() {
                return Err((
                    StatusCode::SERVICE_UNAVAILABLE,
                    "calls hold all the connections that `ulimit -n` leaves room for, or 2,048",
                ));
            }
            arguments.attach_to(&mut head.extensions);
        }
        connection.set(if reply::is_subscription(&head) { State::Listening } else { State::Busy });
        let wants_json = reply::negotiate(&mut head);
        let mut response =
            self.sessions.handle(Request::from_parts(head, upload.body.into())).await;
        if wants_json {
            response = reply::as_json(response).await;
        }
        Ok(reply::fill(response, &self.server.outbox, in_use).await)
    }
}
