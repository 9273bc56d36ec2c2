//! Why a tool's request got no whole reply.

/// What a tool may be told. The ledger has the cause, for the operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HttpError {
    /// No rule of the policy allows the request.
    Denied,
    /// The host has no public address, and the rule allows no other.
    PrivateAddress,
    /// Over `http_requests`, or over the limit on open connections.
    TooManyRequests,
    /// Over `http_bytes`.
    TooLarge,
    /// The request's body has this many bytes, and its `Content-Length` says otherwise.
    WrongLength(u64),
    /// The request's body was abandoned, or the reply is not valid HTTP.
    Protocol,
    /// The client could not be set up.
    Configuration,
    Dns,
    Certificate,
    Refused,
    Terminated,
    /// The tool's own timeout ran out.
    Timeout,
    /// The reply's body broke off.
    Incomplete,
    /// The reply is compressed, so a secret in it could not be masked.
    Compressed,
}
