//! HTTP sessions for clients of the older revisions, without tying them to one replica.
//!
//! A session lets such a client be asked for approval, be told of changes, and cancel. A request
//! for a session that another process holds is served without one.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Request, StatusCode};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::handler::Handler;
use super::{MAX_MESSAGE_BYTES, Server};
use crate::util::lock;

const MAX_SESSIONS: usize = 1024;
const SESSION_ID: &str = "mcp-session-id";

pub(super) struct HttpSessions {
    held: Option<Arc<LocalSessionManager>>,
    with_session: StreamableHttpService<Handler, LocalSessionManager>,
    without_session: StreamableHttpService<Handler, NeverSessionManager>,
    /// The latest ids that this process has given out, whether or not they have ended.
    issued: Mutex<VecDeque<String>>,
}

impl HttpSessions {
    pub fn new(server: &Arc<Server>, stateless: bool) -> Self {
        let config = StreamableHttpServerConfig::default()
            // `guard` has checked the host, for every route.
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
            .with_cancellation_token(server.closed.child_token());
        let (server, held) = (server.clone(), Arc::<LocalSessionManager>::default());
        let handler = move || Ok(Handler::new(&server));
        Self {
            with_session: StreamableHttpService::new(handler.clone(), held.clone(), config.clone()),
            without_session: StreamableHttpService::new(
                handler,
                Arc::default(),
                config.with_legacy_session_mode(false),
            ),
            held: (!stateless).then_some(held),
            issued: Mutex::default(),
        }
    }

    pub async fn handle(&self, request: Request<Body>) -> Response {
        let Some(held) = &self.held else {
            return self.without_session.handle(request).await.into_response();
        };
        let id =
            request.headers().get(SESSION_ID).map(|id| id.to_str().unwrap_or_default().to_owned());
        let is_ours = {
            let sessions = held.sessions.read().await;
            id.as_deref().map_or(sessions.len() < MAX_SESSIONS, |id| sessions.contains_key(id))
        };
        if !is_ours {
            let is_gone = id.is_some_and(|id| {
                uuid::Uuid::try_parse(&id).is_err() || lock(&self.issued).contains(&id)
            });
            if is_gone {
                // The client then starts a new one.
                return (StatusCode::NOT_FOUND, "there is no such session\n").into_response();
            }
            return self.without_session.handle(request).await.into_response();
        }
        let response = self.with_session.handle(request).await.into_response();
        if let (None, Some(Ok(new))) =
            (id, response.headers().get(SESSION_ID).map(|id| id.to_str()))
        {
            let mut issued = lock(&self.issued);
            issued.truncate(4 * MAX_SESSIONS);
            issued.push_front(new.into());
        }
        response
    }
}
