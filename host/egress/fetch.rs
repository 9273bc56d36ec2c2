//! A whole request, and the redirects that follow it. Each hop is checked like any request.

use bytes::Bytes;
use http::header::{self, HeaderMap};
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Full};
use url::Url;

use super::{Body, Egress, HttpError, Timeouts};
use crate::policy::http::only_reads;

const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error("the tool made an invalid HTTP request: {0}")]
    Invalid(String),
    #[error("the request is not allowed")]
    Denied,
    #[error("the request or its reply is over a limit")]
    TooLarge,
    #[error("the service could not be reached ({0:?})")]
    Unreachable(HttpError),
    #[error("no reply came, and the request may have arrived ({0:?})")]
    OutcomeUnknown(HttpError),
}

/// An extension of a reply to the GET that followed a write's 303. The write has been acted on,
/// whatever this reply's status.
#[derive(Clone)]
pub(crate) struct AfterWrite;

impl FetchError {
    /// `may_change` says that this request, or an earlier hop of it, does more than read.
    pub fn of(error: HttpError, may_change: bool) -> Self {
        match error {
            HttpError::Denied | HttpError::PrivateAddress => Self::Denied,
            HttpError::TooLarge => Self::TooLarge,
            _ if may_change => Self::OutcomeUnknown(error),
            HttpError::Compressed | HttpError::TooManyRequests => Self::Denied,
            _ => Self::Unreachable(error),
        }
    }

    /// The code that a plugin on our SDKs gives for the same failure.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Unreachable(_) => "unreachable",
            Self::OutcomeUnknown(_) => "outcome_unknown",
            Self::Invalid(_) | Self::Denied | Self::TooLarge => "tool_error",
        }
    }
}

impl Egress {
    /// The last reply that the policy lets it get to.
    pub async fn fetch(
        &mut self,
        mut hop: Request,
        timeouts: Timeouts,
    ) -> Result<http::Response<Body>, FetchError> {
        let may_change = self.is_change(&hop.method);
        let mut reply = self.send_hop(hop.clone(), timeouts).await.map_err(|error| {
            let never_sent = matches!(
                error,
                HttpError::Dns
                    | HttpError::Refused
                    | HttpError::Certificate
                    | HttpError::TooManyRequests
            );
            FetchError::of(error, may_change && !never_sent)
        })?;
        for _ in 0..MAX_REDIRECTS {
            let Some(next) = hop.after(&reply) else { break };
            match self.send_hop(next.clone(), timeouts).await {
                Ok(next_reply) => (hop, reply) = (next, next_reply),
                // The tool may know what to do with the redirect itself.
                Err(HttpError::Denied | HttpError::PrivateAddress) => break,
                Err(error) => return Err(FetchError::of(error, may_change)),
            }
        }
        if may_change && only_reads(&hop.method) {
            reply.extensions_mut().insert(AfterWrite);
        }
        Ok(reply)
    }

    async fn send_hop(
        &mut self,
        hop: Request,
        wait: Timeouts,
    ) -> Result<http::Response<Body>, HttpError> {
        let body = Full::new(hop.body).map_err(|never| match never {}).boxed_unsync();
        self.send(&hop.method, &hop.url, hop.headers, body, wait).await
    }
}

impl Request {
    /// Where the reply redirects to, if it does.
    fn after(&self, reply: &http::Response<Body>) -> Option<Self> {
        let mut next = self.clone();
        match reply.status() {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {}
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND | StatusCode::SEE_OTHER
                if only_reads(&self.method) => {}
            StatusCode::SEE_OTHER => {
                (next.method, next.body) = (Method::GET, Bytes::new());
                next.headers.remove(header::CONTENT_TYPE);
            }
            // To read in place of a write that was moved would pass for its success.
            _ => return None,
        }
        let from = Url::parse(&self.url).ok()?;
        let mut to = from.join(reply.headers().get(header::LOCATION)?.to_str().ok()?).ok()?;
        if to.origin() == from.origin() {
            to.set_path(&with_placeholders(to.path(), from.path()));
        } else {
            next.headers.remove(header::AUTHORIZATION);
            next.headers.remove(header::COOKIE);
        }
        Some(Self { url: to.into(), ..next })
    }
}

/// A secret from the path comes back masked, where the request had its `{NAME}`.
fn with_placeholders(path: &str, requested: &str) -> String {
    let mut requested = requested.split('/');
    let segments = path.split('/').map(|segment| match requested.next() {
        Some(sent) if segment.contains('*') && sent.contains("%7B") => sent,
        _ => segment,
    });
    segments.collect::<Vec<_>>().join("/")
}
