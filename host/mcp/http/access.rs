//! Who may speak to the HTTP server.

use std::net::IpAddr;

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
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
    if !headers.get_all(ORIGIN).iter().all(|origin| {
        origin.to_str().is_ok_and(|origin| is_allowed_origin(origin, &options.origins))
    }) {
        return Err((
            StatusCode::FORBIDDEN,
            "this `Origin` is not allowed; the operator can add it with `--allow-origin`",
        ));
    }
    let Some(token) = &options.token else { return Ok(()) };
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    // Comparing digests hides the token's length too.
    let fits = |(scheme, given): (&str, &str)| {
        scheme.eq_ignore_ascii_case("bearer")
            && Sha256::digest(given.trim())[..].ct_eq(&Sha256::digest(token)).into()
    };
    if !given.is_some_and(fits) {
        return Err((StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`"));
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

fn is_allowed_origin(origin: &str, allowed: &[Url]) -> bool {
    Url::parse(origin).is_ok_and(|origin| {
        crate::util::is_loopback(&origin)
            || allowed.iter().any(|allowed| allowed.origin() == origin.origin())
    })
}
