//! Lets a browser show our replies to the pages that are allowed.

use axum::response::{IntoResponse, Response};
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::{HttpOptions, access};

/// With no token to stop them, the pages of every other local server would get all of the tools.
/// So those must then be named too.
pub(super) fn allowed_origin(headers: &HeaderMap, options: &HttpOptions) -> Option<HeaderValue> {
    let origin = headers.get(ORIGIN)?;
    let is_allowed = access::is_named(origin, options)
        || (options.needs_a_token() && access::is_loopback(origin));
    is_allowed.then(|| origin.clone())
}

/// The reply, if this is a browser's question before a request. That never carries a token.
pub(super) fn preflight(head: &Parts) -> Option<Response> {
    let asked = &head.headers;
    if head.method != Method::OPTIONS || !asked.contains_key(ACCESS_CONTROL_REQUEST_METHOD) {
        return None;
    }
    let mut headers = HeaderMap::new();
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    headers.insert(ACCESS_CONTROL_MAX_AGE, 600.into());
    // No list would do, since a tool's schema names `Mcp-Param-*` headers of its own.
    for names in asked.get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.append(ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    Some((StatusCode::NO_CONTENT, headers).into_response())
}

pub(super) fn share_with(origin: HeaderValue, headers: &mut HeaderMap) {
    let exposed = "mcp-session-id, mcp-protocol-version, www-authenticate, retry-after";
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(exposed));
    headers.append(VARY, ORIGIN.into());
}
