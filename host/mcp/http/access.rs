//! Under which names the server may be reached, and from which web pages.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::HttpOptions;
use super::routes::Refusal;

pub(super) fn check(headers: &HeaderMap, options: &HttpOptions) -> Result<(), Refusal> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    if !host.is_some_and(|host| is_allowed_host(host.host(), &options.hosts)) {
        return Err((
            StatusCode::FORBIDDEN,
            "this `Host` is not allowed; the operator can add it with `--allow-host`",
        ));
    }
    if !headers
        .get_all(ORIGIN)
        .iter()
        .all(|origin| is_named(origin, options) || is_loopback(origin))
    {
        return Err((
            StatusCode::FORBIDDEN,
            "this `Origin` is not allowed; the operator can add it with `--allow-origin`",
        ));
    }
    Ok(())
}

/// DNS rebinding needs a name, so any bare address is safe.
fn is_allowed_host(host: &str, allowed: &[String]) -> bool {
    let without_port = |name: &String| {
        name.parse::<Authority>().ok().is_some_and(|name| name.host().eq_ignore_ascii_case(host))
    };
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || allowed.iter().any(without_port)
}

/// Whether the operator has allowed this origin by name.
pub(super) fn is_named(origin: &HeaderValue, options: &HttpOptions) -> bool {
    let Some(origin) = parse(origin) else { return false };
    options.origins.iter().any(|allowed| allowed.origin() == origin.origin())
}

pub(super) fn is_loopback(origin: &HeaderValue) -> bool {
    parse(origin).is_some_and(|origin| crate::util::is_loopback(&origin))
}

fn parse(origin: &HeaderValue) -> Option<Url> {
    origin.to_str().ok()?.parse().ok()
}
