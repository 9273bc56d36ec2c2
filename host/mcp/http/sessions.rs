//! HTTP sessions for clients of the older revisions, without tying them to one replica.
//!
//! A session lets such a client be asked for approval, be told of changes, and cancel. A request
//! for a session that another process holds is served without one.
//!
//! Under the guard, so is a request for a session that had to give way. After a 404 its client would
//! go on with the same conversation in a new session, which has read nothing.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use http_body_util::BodyExt;
use rmcp::model::Extensions;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{
    SessionManager, StreamableHttpServerConfig, StreamableHttpService,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::HttpOptions;
use crate::mcp::account::SignedIn;
use crate::mcp::handler::Handler;
use crate::mcp::{MAX_MESSAGE_BYTES, Server};
use crate::toolbox::{Entrance, User};
use crate::util::lock;

const MAX_SESSIONS: usize = 1024;
const SESSION_ID: &str = "mcp-session-id";

pub(super) struct HttpSessions {
    held: Option<Arc<LocalSessionManager>>,
    with_session: StreamableHttpService<Handler, LocalSessionManager>,
    without_session: StreamableHttpService<Handler, NeverSessionManager>,
    server_closed: CancellationToken,
    open: Mutex<HashMap<String, OpenSession>>,
    is_guarded: bool,
    /// The latest sessions that their own clients have ended.
    deleted: Mutex<VecDeque<String>>,
    /// What this process's ids start with, which tells an ended session from another replica's.
    mark: String,
}

/// Its calls are cancelled when it is dropped.
struct OpenSession {
    /// rmcp's own id, which has no mark.
    rmcp_id: HeaderValue,
    /// The name of the user who started it. To any other, it does not exist.
    owner: Option<String>,
    /// Each request that is still being answered holds a clone.
    end: SessionEnd,
    _cancel_on_drop: DropGuard,
    last_used: Instant,
}

/// In a request's extensions, what is cancelled when its session ends.
#[derive(Clone)]
pub(super) struct SessionEnd(Arc<CancellationToken>);

/// What is cancelled when this request's HTTP session ends, if it has one.
pub(in crate::mcp) fn end_of_session(extensions: &Extensions) -> Option<&CancellationToken> {
    Some(&extensions.get::<Parts>()?.extensions.get::<SessionEnd>()?.0)
}

impl HttpSessions {
    pub fn new(server: &Arc<Server>, options: &HttpOptions) -> Self {
        let config = StreamableHttpServerConfig::default()
            // `access` has checked the host, for every route.
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
            .with_cancellation_token(server.closed.child_token());
        let mut held = LocalSessionManager::default();
        // rmcp keeps each reply for a client that lost its connection, with no bound but this.
        held.session_config.completed_cache_ttl = options.client_timeout;
        let is_guarded = server.toolbox.is_guarded();
        if is_guarded {
            // rmcp would end a session after five idle minutes, and what it has read with it.
            held.session_config.keep_alive = None;
        }
        let (server_closed, held) = (server.closed.clone(), Arc::new(held));
        let (for_known, for_unknown) = (server.clone(), server.clone());
        let handler = move || Ok(Handler::new(&for_known));
        Self {
            with_session: StreamableHttpService::new(handler, held.clone(), config.clone()),
            without_session: StreamableHttpService::new(
                move || Ok(Handler::for_unknown_client(&for_unknown)),
                Arc::default(),
                config.with_legacy_session_mode(false),
            ),
            held: (!options.stateless).then_some(held),
            server_closed,
            open: Mutex::default(),
            is_guarded,
            deleted: Mutex::default(),
            mark: hex::encode(rand::random::<[u8; 4]>()),
        }
    }

    pub async fn handle(
        &self,
        mut request: Request<Body>,
        signed_in: Option<SignedIn>,
    ) -> Response {
        let user = signed_in.as_ref().map(|signed_in| signed_in.user.clone());
        if let Some(signed_in) = signed_in {
            request.extensions_mut().insert(signed_in);
        }
        let Some(held) = &self.held else {
            return self.without_session.handle(request).await.into_response();
        };
        let Some(header) = request.headers_mut().get_mut(SESSION_ID) else {
            let mut response = self.with_session.handle(request).await.into_response();
            if let Some(header) = response.headers_mut().get_mut(SESSION_ID) {
                let id = format!("{}{}", self.mark, &as_text(header)[self.mark.len()..]);
                let marked = HeaderValue::from_str(&id).expect("it is a UUID");
                let owner = user.map(|user| user.name.clone());
                self.add(id, std::mem::replace(header, marked), owner, held).await;
            }
            return response;
        };
        let id = as_text(header).to_owned();
        if let Some((end, rmcp_id)) = self.touch(&id, user.as_deref()) {
            *header = rmcp_id;
            return self.handle_in_session(request, &id, end).await;
        }
        let has_ended = if self.is_guarded {
            lock(&self.deleted).contains(&id)
        } else {
            id.starts_with(&self.mark)
        };
        if uuid::Uuid::try_parse(&id).is_err() || has_ended {
            // The client then starts a new one.
            return (StatusCode::NOT_FOUND, "there is no such session\n").into_response();
        }
        self.without_session.handle(request).await.into_response()
    }

    /// Keeps a request's session from counting as idle, while the request's body is still to come.
    pub fn hold(&self, headers: &HeaderMap, user: Option<&User>) -> Option<SessionEnd> {
        self.touch(as_text(headers.get(SESSION_ID)?), user).map(|(end, _)| end)
    }

    fn touch(&self, id: &str, user: Option<&User>) -> Option<(SessionEnd, HeaderValue)> {
        let mut open = lock(&self.open);
        let session =
            open.get_mut(id).filter(|it| it.owner.as_ref() == user.map(|user| &user.name))?;
        session.last_used = Instant::now();
        Some((session.end.clone(), session.rmcp_id.clone()))
    }

    async fn handle_in_session(
        &self,
        mut request: Request<Body>,
        id: &str,
        end: SessionEnd,
    ) -> Response {
        let is_deletion = request.method() == Method::DELETE;
        request.extensions_mut().insert(end.clone());
        let response = self.with_session.handle(request).await;
        if is_deletion && response.status().is_success() {
            lock(&self.open).remove(id);
            let mut deleted = lock(&self.deleted);
            deleted.push_front(id.into());
            deleted.truncate(MAX_SESSIONS);
        }
        response.map(|body| {
            Body::new(body.map_frame(move |frame| {
                let _in_use = &end;
                frame
            }))
        })
    }

    /// Most clients leave without a word, so past the limit a session ends.
    async fn add(
        &self,
        id: String,
        rmcp_id: HeaderValue,
        owner: Option<String>,
        held: &LocalSessionManager,
    ) {
        let end = self.server_closed.child_token();
        let session = OpenSession {
            rmcp_id,
            owner,
            _cancel_on_drop: end.clone().drop_guard(),
            end: SessionEnd(end.into()),
            last_used: Instant::now(),
        };
        let evicted = {
            let mut open = lock(&self.open);
            let evicted = if open.len() < MAX_SESSIONS { None } else { next_to_end(&open) };
            open.insert(id, session);
            evicted.and_then(|id| open.remove(&id)).map(|session| session.rmcp_id)
        };
        if let Some(rmcp_id) = evicted {
            let _ = held.close_session(&as_text(&rmcp_id).into()).await;
        }
    }
}

/// Among the sessions of whoever has the most, the one that has been idle longest.
fn next_to_end(open: &HashMap<String, OpenSession>) -> Option<String> {
    let mut counts = HashMap::<_, usize>::new();
    for session in open.values() {
        *counts.entry(&session.owner).or_default() += 1;
    }
    let most = *counts.values().max()?;
    let theirs = Vec::from_iter(open.iter().filter(|(_, session)| counts[&session.owner] == most));
    let is_in_use = |session: &OpenSession| Arc::strong_count(&session.end.0) > 1;
    // Where few are idle, those are the new ones, whose clients are about to make a call.
    let idle = theirs.iter().filter(|(_, session)| !is_in_use(session)).count();
    let spares_those_in_use = idle > theirs.len() / 4;
    let idlest = theirs
        .into_iter()
        .min_by_key(|(_, session)| (is_in_use(session) == spares_those_in_use, session.last_used));
    idlest.map(|(id, _)| id.clone())
}

fn as_text(id: &HeaderValue) -> &str {
    id.to_str().unwrap_or_default()
}
