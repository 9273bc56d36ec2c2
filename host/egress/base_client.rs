//! The settings that every HTTP client in toolcell starts from.

/// Selects ring for TLS, unless an embedder has already made a choice.
pub(crate) fn choose_tls_provider() {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(super) fn builder() -> reqwest::ClientBuilder {
    choose_tls_provider();
    reqwest::Client::builder().user_agent(concat!("toolcell/", env!("CARGO_PKG_VERSION")))
}

/// A client for an address that the operator chose, such as a model's, where no policy applies.
/// It honours `HTTPS_PROXY`, except to loopback.
#[cfg(feature = "agent")]
pub(crate) fn for_operator(
    url: &url::Url,
    authorities: Option<&[u8]>,
) -> reqwest::Result<reqwest::ClientBuilder> {
    let authorities = reqwest::Certificate::from_pem_bundle(authorities.unwrap_or_default())?;
    let client =
        builder().connect_timeout(std::time::Duration::from_secs(15)).tls_certs_merge(authorities);
    Ok(if crate::util::is_loopback(url) { client.no_proxy() } else { client })
}

/// The same, for a server whose word counts only if it comes from that address.
#[cfg(feature = "cli")]
pub(crate) fn without_redirects(
    url: &url::Url,
    authorities: Option<&[u8]>,
) -> reqwest::Result<reqwest::Client> {
    for_operator(url, authorities)?.redirect(reqwest::redirect::Policy::none()).build()
}

/// It does not name the URL, which may hold a secret.
#[cfg(feature = "cli")]
#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestError {
    #[error("{0:#}")]
    Failed(anyhow::Error),
    #[error("it replied with {0}")]
    Status(http::StatusCode),
}

/// The body of a successful reply, if it has at most `limit` bytes.
#[cfg(feature = "cli")]
pub(crate) async fn body_of(
    request: reqwest::RequestBuilder,
    limit: usize,
) -> Result<bytes::Bytes, RequestError> {
    use http_body_util::{BodyExt, Limited};

    let reply =
        request.send().await.map_err(|error| RequestError::Failed(error.without_url().into()))?;
    if !reply.status().is_success() {
        return Err(RequestError::Status(reply.status()));
    }
    let body = Limited::new(reqwest::Body::from(reply), limit).collect().await;
    Ok(body.map_err(|error| RequestError::Failed(anyhow::Error::from_boxed(error)))?.to_bytes())
}
