//! A request's way past the guard.

use bytes::Bytes;
use http::{HeaderMap, Method};

use super::exchange::Exchange;
use super::{Egress, HttpError};
use crate::guard::{Checkpoint, Details, Labelled, Step, Stopped};
use crate::policy::http::only_reads;

impl From<Stopped> for HttpError {
    fn from(_: Stopped) -> Self {
        Self::Denied
    }
}

impl Egress {
    /// Whether a request with this method counts as a change.
    pub fn is_change(&self, method: &Method) -> bool {
        !only_reads(method) && !self.is_read_only
    }

    /// For a protocol that needs several POSTs to `url` for one call. They pass the guard here, as
    /// one, and `details` is the call. A redirect to another place is judged like any request.
    pub async fn pass_as_one(
        &mut self,
        url: &str,
        details: impl FnOnce() -> Details,
    ) -> Result<(), HttpError> {
        let exchange = self.renewed().admit(&Method::POST, url)?;
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        let to = exchange.labelled(checkpoint, false);
        let details = || exchange.addressed(details());
        checkpoint.pass(exchange.step(&to), details).await?;
        self.passed = Some(to.place);
        Ok(())
    }
}

impl Exchange {
    /// Waits for approval if the request needs it. A host that is known to be sensitive is then read.
    pub(super) async fn pass_guard(
        &self,
        headers: &HeaderMap,
        body: &Bytes,
    ) -> Result<(), Stopped> {
        let Some(checkpoint) = &self.egress.checkpoint else { return Ok(()) };
        let to = self.labelled(checkpoint, self.egress.client.is_known_private(&self.target));
        if self.egress.passed.as_ref() != Some(&to.place) {
            let details = || {
                let line = |(name, value): (_, &http::HeaderValue)| {
                    format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))
                };
                self.addressed(Details {
                    what: format!("send {} to {}", self.method, self.target.url),
                    headers: headers.iter().map(line).collect(),
                    content: body.clone(),
                    ..Details::default()
                })
            };
            checkpoint.pass(self.step(&to), details).await?;
        }
        checkpoint.read(&to)
    }

    /// Under `private = true`, only the connection tells whether a name has a public address.
    pub(super) fn read_if_private(&self, reply: Option<&reqwest::Response>) -> Result<(), Stopped> {
        let Egress { checkpoint: Some(checkpoint), client, .. } = &self.egress else {
            return Ok(());
        };
        if !self.rule().private || reply.is_some_and(|reply| client.came_from_public(reply)) {
            return Ok(());
        }
        checkpoint.read(&self.labelled(checkpoint, true))
    }

    fn labelled(&self, checkpoint: &Checkpoint, is_private: bool) -> Labelled {
        let policy = &self.egress.policy;
        Labelled::host(&checkpoint.plugin, policy, self.rule(), &self.target, is_private)
    }

    fn step<'a>(&self, to: &'a Labelled) -> Step<'a> {
        Step { to, is_change: self.egress.is_change(&self.method), file: None }
    }

    fn addressed(&self, details: Details) -> Details {
        Details {
            host: Some(self.target.url.origin().ascii_serialization()),
            remedy: self.rule().receiving_remedy(&self.target),
            ..details
        }
    }
}
