//! The one way from a tool to a network. Each request is checked against the policy's rules and
//! quotas and by the guard, given its secrets, sent and recorded here, whatever kind of plugin made it.

pub(crate) mod base_client;
mod client;
mod error;
mod exchange;
mod fetch;
mod guarded;
mod recording;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;

pub(crate) use self::client::Client;
pub use self::client::Network;
pub(crate) use self::error::HttpError;
use self::exchange::Exchange;
pub(crate) use self::exchange::{OVERRIDE_HEADERS, Timeouts};
pub(crate) use self::fetch::{AfterWrite, FetchError, Request};
use crate::activity::{Ledger, Place, Tape};
use crate::guard::Checkpoint;
use crate::policy::http::{remedy, rule_for};
use crate::policy::target::Target;
use crate::policy::{Policy, Settings};
use crate::tool::text::clip;

/// The body of a request or of a reply.
pub(crate) type Body = UnsyncBoxBody<Bytes, HttpError>;

/// One call's access to the network. It counts the call's requests, so it cannot be cloned.
pub(crate) struct Egress {
    policy: Arc<Policy>,
    settings: Arc<Settings>,
    client: Arc<Client>,
    ledger: Arc<Ledger>,
    tape: Option<Arc<Tape>>,
    /// A replay has none, and nor has work that the operator does, such as `add`.
    pub checkpoint: Option<Arc<Checkpoint>>,
    /// The operator has said that the tool changes nothing, whatever methods it uses.
    pub is_read_only: bool,
    /// The place to which a protocol's requests have passed the guard as one.
    passed: Option<Place>,
    /// Its user says which requests may change something.
    is_for_protocol: bool,
    requests: u64,
    /// Made with the first request, since most calls send none.
    bytes_left: Option<Arc<AtomicU64>>,
}

impl Egress {
    pub fn new(
        policy: Arc<Policy>,
        settings: Arc<Settings>,
        client: Arc<Client>,
        ledger: Arc<Ledger>,
        tape: Option<Arc<Tape>>,
    ) -> Self {
        Self {
            policy,
            settings,
            client,
            ledger,
            tape,
            checkpoint: None,
            is_read_only: false,
            passed: None,
            is_for_protocol: false,
            requests: 0,
            bytes_left: None,
        }
    }

    /// The same access, with nothing counted yet.
    pub fn renewed(&self) -> Self {
        Self {
            policy: self.policy.clone(),
            settings: self.settings.clone(),
            client: self.client.clone(),
            ledger: self.ledger.clone(),
            tape: self.tape.clone(),
            checkpoint: self.checkpoint.clone(),
            is_read_only: self.is_read_only,
            passed: self.passed.clone(),
            is_for_protocol: self.is_for_protocol,
            requests: 0,
            bytes_left: None,
        }
    }

    /// For a protocol such as MCP, where a greeting is a POST too, and is sent by whichever call
    /// comes first. The caller notes what may change something, and records what a replay needs.
    pub fn for_protocol(self) -> Self {
        Self { tape: None, is_for_protocol: true, ..self }
    }

    /// Checks and counts the request at once. The future sends it, if it is allowed, and follows no
    /// redirect.
    pub fn send(
        &mut self,
        method: &http::Method,
        url: &str,
        headers: http::HeaderMap,
        body: Body,
        timeouts: Timeouts,
    ) -> impl Future<Output = Result<http::Response<Body>, HttpError>> + Send + use<> {
        let admitted = self.admit(method, url);
        async move { admitted?.run(headers, body, timeouts).await }
    }

    /// Decides on a request before anything, even a name look-up, leaves the host.
    fn admit(&mut self, method: &http::Method, url: &str) -> Result<Arc<Exchange>, HttpError> {
        let target = Target::parse(url).map_err(|fault| {
            self.ledger.deny(&format!("request a URL that {fault}"), None);
            HttpError::Denied
        })?;
        let rules = &self.settings.http;
        let rule = rule_for(rules, &target).filter(|rule| rule.methods.contains(method));
        let Some(rule) = rule else {
            let what = format!("send {} to {}", clip(method.as_str(), 32), target.without_query());
            let private = self.client.is_known_private(&target);
            self.ledger.deny(&what, remedy(rules, method, &target, private));
            return Err(HttpError::Denied);
        };
        let limits = &self.policy.limits;
        let bytes_left =
            self.bytes_left.get_or_insert_with(|| Arc::new(limits.http_bytes.into())).clone();
        let exchange = Arc::new(Exchange {
            rule: rules.iter().position(|other| std::ptr::eq(other, rule)).unwrap_or_default(),
            egress: self.renewed(),
            method: method.clone(),
            target,
            bytes_left,
        });
        if !rule.allows_private() && self.client.is_known_private(&exchange.target) {
            return Err(exchange.deny_private());
        }
        if self.requests >= limits.http_requests {
            let limit = limits.http_requests;
            self.ledger.note_over_quota(format!(
                "the tool reached its `http_requests` limit of {limit}, in `[limits]`"
            ));
            return Err(HttpError::TooManyRequests);
        }
        if !self.ledger.may_open() {
            return Err(HttpError::TooManyRequests);
        }
        self.requests += 1;
        self.ledger.track(&exchange);
        Ok(exchange)
    }
}
