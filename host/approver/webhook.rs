//! An approver at a URL: the question is POSTed to it, and its reply is the answer.

use http::header::CONTENT_TYPE;
use url::Url;

use super::{MAX_ANSWER_BYTES, NoAnswer};
use crate::egress::base_client;

pub(crate) struct Webhook {
    client: reqwest::Client,
    url: Url,
    token: Option<String>,
}

impl Webhook {
    pub fn new(
        url: Url,
        token: Option<String>,
        authorities: Option<&[u8]>,
    ) -> reqwest::Result<Self> {
        Ok(Self { client: base_client::without_redirects(&url, authorities)?, url, token })
    }

    pub(super) async fn ask(&self, question: String) -> Result<Vec<u8>, NoAnswer> {
        let mut post = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(token) = &self.token {
            post = post.bearer_auth(token.trim());
        }
        Ok(base_client::body_of(post.body(question), MAX_ANSWER_BYTES).await?.into())
    }
}
