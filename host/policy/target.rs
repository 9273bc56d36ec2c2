//! A URL in the one form that is checked, resolved and sent.

use std::net::IpAddr;

use percent_encoding::{percent_decode, percent_decode_str};
use url::{Host, Url};

/// A server behind other servers may decode a path more than once.
const DECODINGS_CHECKED: usize = 3;

/// Why a URL is refused. Its text has no subject, so that a caller can name the URL in its own way.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UrlError {
    #[error("must start with `https://` or `http://`")]
    Scheme,
    #[error("has a user name or password")]
    Credentials,
    #[error("has an empty host or port")]
    EmptyAuthority,
    #[error("has a dot segment, a backslash or a control character")]
    Ambiguous,
    #[error("is not a valid URL: {0}")]
    Invalid(#[from] url::ParseError),
    #[error("has the port 0")]
    PortZero,
    #[error("has an empty part in its host name")]
    EmptyLabel,
    #[error("cannot have a query or a fragment; put parameters under `query`")]
    Query,
    #[error("may use `*` only as the host or its first part; a path is a prefix already")]
    MisplacedWildcard,
    #[error("needs an exact host")]
    Wildcard,
    #[error("needs an exact host, since this rule sends a secret")]
    SecretToAnyHost,
    #[error(
        "needs `https://` or a loopback host, since this rule sends a secret; on a network that you trust, add `secrets_over_http = true`"
    )]
    SecretInClear,
    #[error("needs an exact host, since this rule has `may_receive`")]
    AnyHostReceives,
    #[error("ties with the rule at line {0}; merge the two rules")]
    Tie(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub url: Url,
    /// Decoded one by one, so that an encoded slash stays inside its segment.
    pub segments: Vec<Vec<u8>>,
}

impl Target {
    /// Refuses any URL that a server could read otherwise than the rules do.
    pub fn parse(text: &str) -> Result<Self, UrlError> {
        // The URL parser tidies away just what a server might read differently, so look first.
        let (_, rest) = text.split_once("://").ok_or(UrlError::Scheme)?;
        let rest = rest.split(['?', '#']).next().unwrap_or_default();
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if authority.contains('@') {
            return Err(UrlError::Credentials);
        }
        if authority.is_empty() || authority.ends_with(':') {
            return Err(UrlError::EmptyAuthority);
        }
        if rest.contains(|c: char| c == '\\' || c.is_control()) || climbs(path) {
            return Err(UrlError::Ambiguous);
        }

        let mut url = Url::parse(text)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(UrlError::Scheme);
        }
        if url.port() == Some(0) {
            return Err(UrlError::PortZero);
        }
        if let Some(name) = url.domain().and_then(|name| name.strip_suffix('.')).map(str::to_owned)
        {
            url.set_host(Some(&name))?;
        }
        if url.domain().is_some_and(|name| name.split('.').any(str::is_empty)) {
            return Err(UrlError::EmptyLabel);
        }
        url.set_fragment(None);
        let segments = url.path().trim_end_matches('/').split('/').skip(1);
        let segments = segments.map(|segment| percent_decode_str(segment).collect()).collect();
        Ok(Self { url, segments })
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// What every matching host ends with, if the host is `*` or starts with `*.`.
    pub fn wildcard_suffix(&self) -> Option<&str> {
        self.host().strip_prefix('*')
    }

    /// Whether `other` is under this prefix.
    pub fn covers(&self, other: &Self) -> bool {
        let host_matches = match self.wildcard_suffix() {
            Some(suffix) => other.host().ends_with(suffix),
            None => other.host() == self.host(),
        };
        host_matches && self.same_service(other) && other.segments.starts_with(&self.segments)
    }

    pub fn is_same_prefix(&self, other: &Self) -> bool {
        self.same_service(other) && self.host() == other.host() && self.segments == other.segments
    }

    fn same_service(&self, other: &Self) -> bool {
        self.url.scheme() == other.url.scheme() && self.url.port() == other.url.port()
    }

    /// The host, if it is written as an address.
    pub fn address(&self) -> Option<IpAddr> {
        match self.url.host()? {
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
            Host::Domain(_) => None,
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.address().is_some_and(|address| address.is_loopback())
    }

    /// The URL up to its query, which may hold data.
    pub fn without_query(&self) -> &str {
        &self.url[..url::Position::AfterPath]
    }
}

/// Whether any reading of `path` has a dot segment, a backslash or a NUL.
pub(crate) fn climbs(path: &str) -> bool {
    let decode = |path: &Vec<u8>| Some(percent_decode(path).collect());
    let decoded =
        std::iter::successors(Some(path.as_bytes().to_vec()), decode).nth(DECODINGS_CHECKED);
    let decoded = decoded.unwrap_or_default();
    // Some servers drop a segment's `;parameters` before they resolve it.
    let mut names =
        decoded.split(|&b| b == b'/').filter_map(|part| part.split(|&b| b == b';').next());
    decoded.contains(&b'\\')
        || decoded.contains(&0)
        || names.any(|name| matches!(name.trim_ascii(), b"." | b".."))
}
