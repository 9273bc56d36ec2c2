//! How the HTTP server is set up.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::sign_in::Directory;
use crate::log::Log;
use crate::mcp::Metrics;

/// Settings for [`Server::http`](crate::mcp::Server::http).
#[derive(Clone)]
#[must_use]
pub struct HttpOptions {
    pub(super) token: Option<String>,
    pub(crate) users: Option<Arc<dyn Directory>>,
    /// Where refused sign-ins go.
    pub(crate) log: Option<Log>,
    pub(super) hosts: Vec<String>,
    pub(super) origins: Vec<Url>,
    pub(super) stateless: bool,
    pub(super) client_timeout: Duration,
    pub(super) drain_timeout: Duration,
    pub(super) metrics: Option<Metrics>,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            token: None,
            users: None,
            log: None,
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

    /// A web origin that requests may come from, beside those on loopback. Its pages may read the replies.
    pub fn allow_origin(mut self, origin: Url) -> Self {
        self.origins.push(origin);
        self
    }

    /// Gives clients of the older revisions no session. They are then neither asked for approval
    /// nor told of changes, which behind a load balancer would work only by chance. The guard then
    /// takes every sensitive place on offer as read.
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

    pub(crate) fn needs_a_token(&self) -> bool {
        self.token.is_some() || self.users.is_some()
    }
}
