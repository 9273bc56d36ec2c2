//! Why a service gave no result, and what the model is told of that.

use std::io;

use http::StatusCode;

use crate::backend::Failure;
use crate::egress::{FetchError, HttpError};
use crate::tool::ErrorCode;

/// JSON-RPC's code for arguments that the server does not accept.
const INVALID_PARAMS: i64 = -32602;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ServiceError {
    #[error("its policy has no `[service]`; the operator must say where the service is")]
    NoService,
    #[error("`{argument}` {fault}")]
    Argument { argument: String, fault: String },
    #[error("these arguments make a URL that {0}")]
    Url(&'static str),
    #[error(transparent)]
    Fetch(#[from] FetchError),
    /// The reason is empty, or starts with a colon.
    #[error("(HTTP {}){reason}", status.as_u16())]
    Status { status: StatusCode, reason: String },
    #[error(
        "the service took the request, but where it then pointed could not be read (HTTP {}){reason}",
        status.as_u16()
    )]
    AfterWrite { status: StatusCode, reason: String },
    #[error("the server has forgotten the session")]
    SessionLost,
    #[error("the service sent more than its `output` limit allows, in `[limits]`")]
    TooLarge,
    #[error("the server's command could not be started: {0}")]
    CannotStart(io::Error),
    #[error("the server ended before it had replied")]
    Ended,
    #[error("the server's reply is not valid MCP: {0}")]
    NotMcp(String),
    #[error("the server answered with the error {code}: {message}")]
    Rpc { code: i64, message: String },
    #[error(
        "the server has {how} this tool since it was added, so it is stopped until the operator has reviewed that with `toolcell add --mcp --name {plugin}`"
    )]
    NotAsPinned { how: &'static str, plugin: String },
}

impl ServiceError {
    /// The code, message and `retryable` for the model. The codes are those that the SDKs give.
    /// `may_have_acted` says that a request was made which does more than read.
    pub fn verdict(&self, may_have_acted: bool) -> (String, String, bool) {
        let mut message = self.to_string();
        let (code, retryable) = match self {
            Self::NoService | Self::CannotStart(_) => (ErrorCode::NOT_CONFIGURED, false),
            Self::Argument { .. } | Self::Url(_) => (ErrorCode::INVALID_ARGUMENTS, true),
            Self::Fetch(error @ FetchError::Unreachable(_)) => (ErrorCode::new(error.code()), true),
            Self::Fetch(error) => (ErrorCode::new(error.code()), false),
            Self::Status { status, .. } => {
                let (code, what, retryable) = meaning(*status, may_have_acted);
                message = format!("the service {what} {message}");
                (ErrorCode::new(code), retryable)
            }
            Self::TooLarge => (ErrorCode::LIMIT_EXCEEDED, false),
            Self::Ended if may_have_acted => {
                message += ", and may have acted on the call";
                (ErrorCode::new("outcome_unknown"), false)
            }
            Self::AfterWrite { .. } => (ErrorCode::new("outcome_unknown"), false),
            Self::Ended | Self::SessionLost => (ErrorCode::new("unreachable"), true),
            Self::NotMcp(_) => (ErrorCode::INVALID_OUTPUT, false),
            Self::Rpc { code: INVALID_PARAMS, .. } if may_have_acted => {
                (ErrorCode::new("request_refused"), true)
            }
            Self::Rpc { .. } => (ErrorCode::TOOL_ERROR, false),
            Self::NotAsPinned { .. } => (ErrorCode::new("tool_changed"), false),
        };
        (code.to_string(), message, retryable)
    }

    pub fn failure(&self, may_have_acted: bool) -> Failure {
        let (code, message, retryable) = self.verdict(may_have_acted);
        Failure::Returned { code, message, retryable }
    }

    /// The same error, for a request that can have changed nothing.
    pub(super) fn harmless(self) -> Self {
        match self {
            Self::Fetch(FetchError::OutcomeUnknown(cause)) => Self::of(cause, false),
            other => other,
        }
    }

    pub(super) fn of(error: HttpError, may_have_acted: bool) -> Self {
        FetchError::of(error, may_have_acted).into()
    }
}

/// A status's code, what the service did, and whether to try again.
fn meaning(status: StatusCode, may_have_acted: bool) -> (&'static str, &'static str, bool) {
    match status.as_u16() {
        // This is how a form says that it is done.
        302 | 303 if may_have_acted => {
            ("outcome_unknown", "redirected, and may have acted on the request", false)
        }
        // Other arguments, or a wait, can mend these.
        400 | 409 | 412..=414 | 416 | 422 | 423 | 425 | 428 => {
            ("request_refused", "refused the request", true)
        }
        401 | 403 => ("unauthorized", "refused access", false),
        404 | 410 => ("not_found", "has no such thing", false),
        429 => ("rate_limited", "has had too many requests; try later", true),
        408 | 500.. if may_have_acted => {
            ("outcome_unknown", "failed, and may have acted on the request", false)
        }
        408 | 500.. => ("unavailable", "failed; try later", true),
        _ => ("request_refused", "refused the request", false),
    }
}
