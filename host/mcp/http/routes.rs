//! Answers one HTTP request.

use std::net::IpAddr;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::header::{CONNECTION, CONTENT_TYPE, EXPECT, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;

use super::connections::{Connection, State};
use super::refused::RefusedSignIns;
use super::request::{self, Upload, Uploads};
use super::sessions::HttpSessions;
use super::{HttpOptions, access, cors, reply, sign_in};
use crate::mcp::account::{self, SignedIn};
use crate::mcp::{Metrics, Server};

/// A status, and why.
pub(super) type Refusal = (StatusCode, &'static str);

const NOT_FOUND: Refusal = (StatusCode::NOT_FOUND, "MCP is served at /mcp");

pub(super) struct Routes {
    server: Arc<Server>,
    sessions: HttpSessions,
    uploads: Uploads,
    pub refused: RefusedSignIns,
    pub options: HttpOptions,
}

impl Routes {
    pub fn new(server: &Arc<Server>, options: HttpOptions) -> Self {
        let uploads = Uploads::new(server.toolbox.clone(), options.client_timeout);
        Self {
            server: server.clone(),
            sessions: HttpSessions::new(server, &options),
            uploads,
            refused: RefusedSignIns::new(options.log.clone()),
            options,
        }
    }

    pub async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        connection: Arc<Connection>,
        peer: Option<IpAddr>,
    ) -> Response {
        // It may have been idle for long, and is no longer the first that should be closed.
        connection.set(State::Idle);
        let origin = cors::allowed_origin(request.headers(), &self.options);
        let mut response = self.route(request, &connection, peer).await;
        if let Some(origin) = origin {
            cors::share_with(origin, response.headers_mut());
        }
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if self.server.draining.is_cancelled() { closing(response) } else { response }
    }

    async fn route(
        &self,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
        peer: Option<IpAddr>,
    ) -> Response {
        let (head, body) = request.into_parts();
        // With a body unread, hyper closes the connection. Unless the client is told, it loses its next request.
        match self.admit(&head, peer).await {
            Continue(signed_in) if head.method == Method::GET => {
                self.notify(head, body, connection, signed_in).await
            }
            Continue(signed_in) => {
                let exchanged = self.exchange(head, body, connection, signed_in).await;
                exchanged.unwrap_or_else(|refusal| closing(refuse(refusal)))
            }
            Break(reply) => {
                let response = reply.unwrap_or_else(refuse);
                // To read is to ask such a client for its body.
                let is_read = !head.headers.contains_key(EXPECT) && request::discard(body).await;
                if is_read { response } else { closing(response) }
            }
        }
    }

    /// Answers all that needs no body. What goes on is a request to `/mcp`, from whoever may send one.
    async fn admit(
        &self,
        head: &Parts,
        peer: Option<IpAddr>,
    ) -> ControlFlow<Result<Response, Refusal>, Option<SignedIn>> {
        let Server { toolbox, draining, .. } = &*self.server;
        let path = head.uri.path().trim_end_matches('/');
        if path == "/readyz" && (draining.is_cancelled() || !toolbox.is_loaded()) {
            return Break(Err((StatusCode::SERVICE_UNAVAILABLE, "not ready")));
        }
        if path == "/healthz" || path == "/readyz" {
            return Break(Ok("ok\n".into_response()));
        }
        if let Err(refusal) = access::check(&head.headers, &self.options) {
            return Break(Err(refusal));
        }
        if let Some(reply) = cors::preflight(head) {
            return Break(Ok(reply));
        }
        if path.starts_with("/.well-known/") {
            return Break(sign_in::metadata(path, &self.options).await.ok_or(NOT_FOUND));
        }
        let signed_in = match sign_in::check(&head.headers, &self.options).await {
            Ok(user) => user.map(|user| self.server.signed_in(user)),
            Err(why) => {
                self.refused.note(&why, peer, &head.headers);
                return Break(Ok(sign_in::challenge(&why, &self.options).await));
            }
        };
        match (path, &self.options.metrics) {
            ("/mcp", _) => Continue(signed_in),
            ("/metrics", Some(metrics)) => Break(Ok(self.metrics(metrics, signed_in))),
            _ => Break(Err(NOT_FOUND)),
        }
    }

    fn metrics(&self, metrics: &Metrics, signed_in: Option<SignedIn>) -> Response {
        let text = match signed_in {
            Some(SignedIn { user, .. }) if !user.sees_all_metrics => metrics.render_for(|name| {
                self.server.toolbox.tool(name).is_some_and(|tool| user.may_use(&tool))
            }),
            _ => metrics.render(),
        };
        let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        ([(CONTENT_TYPE, kind)], text).into_response()
    }

    /// Opens an older client's stream of notifications.
    async fn notify(
        &self,
        mut head: Parts,
        body: Incoming,
        connection: &Arc<Connection>,
        signed_in: Option<SignedIn>,
    ) -> Response {
        reply::negotiate(&mut head);
        let in_use = connection.keep(State::Listening);
        let user = signed_in.as_ref().map(|signed_in| signed_in.user.clone());
        let request = Request::from_parts(head, Body::new(body));
        let response = self.sessions.handle(request, signed_in).await;
        let draining = self.server.draining.clone();
        let end =
            async move { draining.run_until_cancelled(account::removal(user.as_deref())).await };
        let response =
            response.map(|body| Body::from_stream(body.into_data_stream().take_until(end)));
        reply::fill(response, &self.server.outbox, in_use).await
    }

    async fn read(
        &self,
        body: Incoming,
        connection: &Connection,
        signed_in: Option<&SignedIn>,
    ) -> Result<Upload, Refusal> {
        let reading = self.uploads.read(body, signed_in);
        let Some(SignedIn { user, account }) = signed_in else { return reading.await };
        if Arc::strong_count(&account.load.bodies) > connection.max_bodies_of_a_user() {
            return Err((
                StatusCode::SERVICE_UNAVAILABLE,
                "this user is sending too many requests at once",
            ));
        }
        let _counted = account.load.bodies.clone();
        let read = user.removed.run_until_cancelled(reading).await;
        read.unwrap_or(Err((StatusCode::FORBIDDEN, "this user has just been removed")))
    }

    async fn exchange(
        &self,
        mut head: Parts,
        body: Incoming,
        connection: &Arc<Connection>,
        signed_in: Option<SignedIn>,
    ) -> Result<Response, Refusal> {
        let user = signed_in.as_ref().map(|signed_in| signed_in.user.clone());
        let _session = self.sessions.hold(&head.headers, user.as_deref());
        let mut in_use = connection.keep(State::Sending);
        let upload = self.read(body, connection, signed_in.as_ref()).await?;
        if upload.is_for_a_hidden_tool {
            request::remove_parameter_headers(&mut head.headers);
        }
        if let Some(arguments) = upload.arguments {
            if !in_use.begin_call(signed_in.as_ref().map(|signed_in| &signed_in.account.load.calls))
            {
                return Err((
                    StatusCode::SERVICE_UNAVAILABLE,
                    "calls hold all the connections that `ulimit -n` leaves room for, or 2,048, or this user's part of them",
                ));
            }
            arguments.attach_to(&mut head.extensions);
        }
        connection.set(if reply::is_subscription(&head) { State::Listening } else { State::Busy });
        let wants_json = reply::negotiate(&mut head);
        let request = Request::from_parts(head, upload.body.into());
        let mut response = self.sessions.handle(request, signed_in).await;
        if wants_json {
            response = reply::as_json(response).await;
        }
        Ok(reply::fill(response, &self.server.outbox, in_use).await)
    }
}

fn refuse((status, why): Refusal) -> Response {
    (status, format!("{why}\n")).into_response()
}

fn closing(mut response: Response) -> Response {
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}
