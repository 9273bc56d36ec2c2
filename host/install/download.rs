//! A plugin's bytes, from a file or over HTTPS.

use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use reqwest::redirect::Policy;
use url::Url;

use super::FetchError;
use crate::backend::source::MAX_PLUGIN_BYTES;
use crate::tool::text::size;

pub(super) const SILENCE: Duration = Duration::from_mins(1);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub(super) fn from_file(path: &Path) -> Result<Vec<u8>, FetchError> {
    let (file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
    check_size(file.metadata()?.len())?;
    file.take(MAX_PLUGIN_BYTES + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64).map(|()| bytes)
}

pub(super) async fn from_url(url: &Url, authorities: Option<&[u8]>) -> Result<Vec<u8>, FetchError> {
    let is_local = crate::util::is_loopback(url);
    let is_safe = move |url: &Url| {
        url.scheme() == "https"
            || (is_local && url.scheme() == "http" && crate::util::is_loopback(url))
    };
    if !is_safe(url) {
        return Err(FetchError::NotHttps);
    }
    let redirects = Policy::custom(move |next| {
        if !is_safe(next.url()) {
            return next.error("it redirects away from HTTPS");
        }
        Policy::default().redirect(next)
    });
    let client = crate::egress::base_client::for_operator(url, authorities)?
        .redirect(redirects)
        // It would carry a key in the query to the next host.
        .referer(false)
        .read_timeout(SILENCE)
        .build()?;
    let reply = client
        .get(url.clone())
        .send()
        .await
        .and_then(reqwest::Response::error_for_status)
        .map_err(reqwest::Error::without_url)?;
    collect(reply.content_length(), reply.bytes_stream()).await
}

/// Reads a download to its end, and shows how far it has come.
pub(super) async fn collect<E: std::error::Error + Send + Sync + 'static>(
    length: Option<u64>,
    mut chunks: impl Stream<Item = Result<Bytes, E>> + Unpin,
) -> Result<Vec<u8>, FetchError> {
    check_size(length.unwrap_or_default())?;
    let (mut bytes, mut shown) = (Vec::new(), Instant::now());
    while let Some(chunk) =
        chunks.try_next().await.map_err(|error| FetchError::CutShort(error.into()))?
    {
        bytes.extend_from_slice(&chunk);
        check_size(bytes.len() as u64)?;
        if shown.elapsed() > PROGRESS_INTERVAL {
            let whole = length.map(|length| format!(" of {}", size(length))).unwrap_or_default();
            tracing::info!("downloaded {}{whole}", size(bytes.len() as u64));
            shown = Instant::now();
        }
    }
    Ok(bytes)
}

fn check_size(bytes: u64) -> Result<(), FetchError> {
    if bytes > MAX_PLUGIN_BYTES {
        return Err(FetchError::TooLarge);
    }
    Ok(())
}
