//! Finds out whom a request is from, and tells one that is refused how to sign in.

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "only `serve --users` has a directory")
)]

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use serde_json::json;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::watch;
use url::Url;

use super::HttpOptions;
use crate::toolbox::User;

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

/// The server's users.
#[async_trait::async_trait]
pub(crate) trait Directory: Send + Sync {
    async fn sign_in(&self, token: &str) -> Result<Arc<User>, Refused>;

    /// `None` without OAuth.
    async fn resource(&self) -> Option<ProtectedResource>;

    /// Tells when anyone's tools may have changed.
    fn changes(&self) -> watch::Receiver<()>;
}

/// Why a sign-in is refused. The operator is told, and the client is not.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refused {
    #[error("there is no bearer token")]
    NoToken,
    #[error("the token is nobody's")]
    UnknownToken,
    #[error("the token is not a valid JWT for a user: {0}")]
    Malformed(String),
    #[error("the token's issuer is {0}")]
    WrongIssuer(String),
    #[error("the token's audience is {0}")]
    WrongAudience(String),
    #[error("none of the issuer's keys that are held has signed the token")]
    BadSignature,
    #[error("the token has expired")]
    Expired,
    #[error("the token is not valid yet")]
    NotYetValid,
    #[error("the user is new, and the users file is invalid")]
    InvalidUsersFile,
}

impl Refused {
    /// For the log.
    pub(super) fn code(&self) -> &'static str {
        match self {
            Self::NoToken => "no_token",
            Self::UnknownToken => "unknown_token",
            Self::Malformed(_) => "malformed",
            Self::WrongIssuer(_) => "wrong_issuer",
            Self::WrongAudience(_) => "wrong_audience",
            Self::BadSignature => "bad_signature",
            Self::Expired => "expired",
            Self::NotYetValid => "not_yet_valid",
            Self::InvalidUsersFile => "invalid_users_file",
        }
    }
}

/// This server, as RFC 9728 has it describe itself to OAuth clients.
#[derive(Clone)]
pub(crate) struct ProtectedResource {
    /// As the operator wrote it, since an identity provider may compare it letter by letter.
    pub identifier: String,
    pub url: Url,
    pub issuer: String,
    /// None has a space, a quote or a backslash.
    pub scopes: Vec<String>,
}

impl ProtectedResource {
    fn metadata_path(&self) -> String {
        format!("{METADATA_PATH}{}", self.url.path().trim_end_matches('/'))
    }
}

/// The user, or `None` on a server that has none.
pub(super) async fn check(
    headers: &HeaderMap,
    options: &HttpOptions,
) -> Result<Option<Arc<User>>, Refused> {
    if let Some(users) = &options.users {
        return users.sign_in(bearer(headers)?).await.map(Some);
    }
    // Comparing digests hides the token's length too.
    if let Some(token) = &options.token
        && bool::from(Sha256::digest(bearer(headers)?)[..].ct_ne(&Sha256::digest(token)))
    {
        return Err(Refused::UnknownToken);
    }
    Ok(None)
}

fn bearer(headers: &HeaderMap) -> Result<&str, Refused> {
    match headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Refused::NoToken),
    }
}

/// It is the same for every token that is refused.
pub(super) async fn challenge(why: &Refused, options: &HttpOptions) -> Response {
    let mut parameters = Vec::new();
    if let Some(users) = &options.users
        && let Some(resource) = users.resource().await
    {
        let origin = resource.url.origin().ascii_serialization();
        parameters.push(format!("resource_metadata=\"{origin}{}\"", resource.metadata_path()));
        if !resource.scopes.is_empty() {
            parameters.push(format!("scope=\"{}\"", resource.scopes.join(" ")));
        }
    }
    if options.users.is_some() && !matches!(why, Refused::NoToken) {
        parameters.push("error=\"invalid_token\"".into());
    }
    let challenge = format!("Bearer {}", parameters.join(", "));
    let body = "send the token as `Authorization: Bearer TOKEN`\n";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge.trim_end())], body).into_response()
}

/// The document that tells a client where to get a token, if this path is one of its.
pub(super) async fn metadata(path: &str, options: &HttpOptions) -> Option<Response> {
    let resource = options.users.as_ref()?.resource().await?;
    let is_usual = matches!(path.strip_prefix(METADATA_PATH), Some("" | "/mcp"));
    if !is_usual && path != resource.metadata_path() {
        return None;
    }
    let mut document = json!({
        "resource": resource.identifier,
        "authorization_servers": [resource.issuer],
        "bearer_methods_supported": ["header"],
    });
    if !resource.scopes.is_empty() {
        document["scopes_supported"] = resource.scopes.into();
    }
    Some(([(CONTENT_TYPE, "application/json")], document.to_string()).into_response())
}
