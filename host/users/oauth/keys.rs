//! An issuer's public keys: found through its metadata, kept while it is down, and renewed.

use std::num::NonZeroU32;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jsonwebtoken::jwk::{Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use crate::egress::base_client::{self, RequestError};
use crate::util::is_loopback;

/// So a key that has been withdrawn counts for no longer than this, while its issuer is up.
const RENEWAL_INTERVAL: Duration = Duration::from_mins(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// Anyone can send a token that names a new key.
const FETCHES_FOR_TOKENS: Quota =
    Quota::per_minute(NonZeroU32::new(12).unwrap()).allow_burst(NonZeroU32::new(3).unwrap());
/// For each request to the issuer, and for a sign-in's wait for new keys.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

pub(in crate::users) struct Keys {
    pub issuer: String,
    authorities: Option<Vec<u8>>,
    held: ArcSwap<KeySet>,
    limiter: DefaultDirectRateLimiter,
    /// Held while they are fetched. It has the error of the last try.
    fetching: Mutex<Option<String>>,
}

#[derive(Default)]
pub(super) struct KeySet(Vec<(Jwk, DecodingKey)>);

#[derive(Debug, thiserror::Error)]
enum KeysError {
    #[error("{0}: {1}")]
    Unavailable(Url, RequestError),
    #[error("{0}: {1}")]
    Malformed(Url, serde_json::Error),
    #[error("its metadata has the issuer `{0}`, and `issuer` must be exactly that")]
    OtherIssuer(String),
    #[error("its keys are at {0}, which is not https")]
    NotHttps(Url),
    #[error("{0}")]
    Client(#[from] reqwest::Error),
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: Url,
}

impl Keys {
    /// Fetches them in the background, for as long as this lives. `issuer` is a URL.
    pub fn start(issuer: &str, authorities: Option<&[u8]>) -> Arc<Self> {
        let keys = Arc::new(Self {
            issuer: issuer.into(),
            authorities: authorities.map(Into::into),
            held: ArcSwap::default(),
            limiter: RateLimiter::direct(FETCHES_FOR_TOKENS),
            fetching: Mutex::default(),
        });
        tokio::spawn(keep_fresh(Arc::downgrade(&keys)));
        keys
    }

    pub(super) fn held(&self) -> Arc<KeySet> {
        self.held.load_full()
    }

    /// For a token that none of them has signed. It waits for a fetch that is under way, or starts one.
    pub(super) async fn look_for_new_ones(self: &Arc<Self>) {
        let keys = self.clone();
        // On a task of its own, so that a client which hangs up does not stop it.
        let looking = tokio::spawn(async move {
            match keys.fetching.try_lock() {
                Ok(mut fault) if keys.limiter.check().is_ok() => keys.renew(&mut fault).await,
                Ok(_) => {}
                Err(_) => drop(tokio::time::timeout(PATIENCE, keys.fetching.lock()).await),
            }
        });
        let _ = tokio::time::timeout(PATIENCE, looking).await;
    }

    async fn renew(&self, fault: &mut Option<String>) {
        let before = fault.take();
        match self.fetch().await {
            Ok(fetched) if fetched.is_same(&self.held()) => {}
            Ok(fetched) => self.held.store(fetched.into()),
            Err(error) => *fault = Some(error.to_string()),
        }
        if fault.is_none() && self.held().0.is_empty() {
            *fault = Some("it publishes no key that can be used".into());
        }
        if let Some(cause) = fault.as_ref().filter(|cause| Some(*cause) != before.as_ref()) {
            let held = self.held().0.len();
            tracing::warn!("cannot get the keys of `{}` (keys held: {held}): {cause}", self.issuer);
        }
    }

    async fn fetch(&self) -> Result<KeySet, KeysError> {
        #[derive(Deserialize)]
        struct Published {
            keys: Vec<Value>,
        }

        let Metadata { issuer, jwks_uri } = self.discover().await?;
        if issuer != self.issuer {
            return Err(KeysError::OtherIssuer(issuer));
        }
        if jwks_uri.scheme() != "https" && !is_loopback(&jwks_uri) {
            return Err(KeysError::NotHttps(jwks_uri));
        }
        let Published { keys } = self.get(jwks_uri).await?;
        // One key of a kind that we do not know must not spoil the rest.
        let usable = keys.into_iter().filter_map(|key| {
            let key: Jwk = serde_json::from_value(key).ok()?;
            let decoding = DecodingKey::from_jwk(&key).ok()?;
            Some((key, decoding))
        });
        Ok(KeySet(usable.collect()))
    }

    /// Tries the places that RFC 8414 and OpenID Connect have for it, in MCP's order.
    async fn discover(&self) -> Result<Metadata, KeysError> {
        let issuer = Url::parse(&self.issuer).expect("the users file has checked it");
        let path = issuer.path().trim_end_matches('/');
        let at = |path: String| {
            let mut url = issuer.clone();
            url.set_path(&path);
            url
        };
        let mut found =
            self.get(at(format!("/.well-known/oauth-authorization-server{path}"))).await;
        if found.is_err() && !path.is_empty() {
            found = self.get(at(format!("/.well-known/openid-configuration{path}"))).await;
        }
        if found.is_err() {
            found = self.get(at(format!("{path}/.well-known/openid-configuration"))).await;
        }
        found
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T, KeysError> {
        let client = base_client::without_redirects(&url, self.authorities.as_deref())?;
        let request = client.get(url.clone()).timeout(PATIENCE);
        match base_client::body_of(request, MAX_DOCUMENT_BYTES).await {
            Ok(body) => {
                serde_json::from_slice(&body).map_err(|error| KeysError::Malformed(url, error))
            }
            Err(error) => Err(KeysError::Unavailable(url, error)),
        }
    }
}

async fn keep_fresh(keys: Weak<Keys>) -> Option<()> {
    loop {
        let has_failed = {
            let keys = keys.upgrade()?;
            let mut fault = keys.fetching.lock().await;
            keys.renew(&mut fault).await;
            fault.is_some()
        };
        tokio::time::sleep(if has_failed { RETRY_INTERVAL } else { RENEWAL_INTERVAL }).await;
    }
}

impl KeySet {
    /// Those that may have signed a token with this header.
    pub fn fitting(&self, header: &Header) -> impl Iterator<Item = &DecodingKey> {
        let fits = |(key, _): &&(Jwk, DecodingKey)| {
            let said = &key.common;
            (header.kid.is_none() || said.key_id == header.kid)
                && said.public_key_use.as_ref().is_none_or(|it| *it == PublicKeyUse::Signature)
                && said.key_algorithm.is_none_or(|it| it == KeyAlgorithm::from(header.alg))
        };
        self.0.iter().filter(fits).map(|(_, decoding)| decoding)
    }

    fn is_same(&self, other: &Self) -> bool {
        self.0.iter().map(|(key, _)| key).eq(other.0.iter().map(|(key, _)| key))
    }
}
