//! The JSON-RPC messages between this host and a server.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::service::error::ServiceError;

/// The answer to a server's request repeats its id.
const MAX_ID_BYTES: usize = 256;

/// A request's `result` as JSON, or why there is none.
pub(super) type Outcome = Result<String, ServiceError>;

/// What a server has sent.
pub(super) enum Incoming {
    /// An error has no id if the server could not read the request.
    Reply {
        id: Option<u64>,
        outcome: Outcome,
    },
    /// It wants something of this host, and is to get this answer.
    Request {
        answer: String,
    },
    ToolsChanged,
    Other,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct RpcError {
    code: i64,
    #[serde(default)]
    message: String,
}

impl Incoming {
    /// Large messages are read off the async threads.
    pub async fn read(bytes: Vec<u8>) -> serde_json::Result<Self> {
        crate::offload::by_size(bytes.len(), move || Self::parse(&bytes)).await
    }

    fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        let Message { id, method, result, error } = serde_json::from_slice(bytes)?;
        let id = id.map(RawValue::get).filter(|id| id.len() <= MAX_ID_BYTES);
        Ok(match (method.as_deref(), id) {
            (Some("notifications/tools/list_changed"), None) => Self::ToolsChanged,
            (Some(_), None) => Self::Other,
            (Some(method), Some(id)) => Self::Request { answer: answer(method, id) },
            (None, id) => Self::Reply {
                id: id.and_then(|id| id.parse().ok()),
                outcome: outcome(result, error),
            },
        })
    }
}

fn outcome(result: Option<&RawValue>, error: Option<&RawValue>) -> Outcome {
    match (result, error.map(|error| serde_json::from_str(error.get()))) {
        (_, Some(Ok(RpcError { code, message }))) => Err(ServiceError::Rpc { code, message }),
        (_, Some(Err(fault))) => Err(not_mcp(fault)),
        (Some(result), None) => Ok(result.get().into()),
        (None, None) => Err(not_mcp("it has neither a `result` nor an `error`")),
    }
}

/// A server gets no model, no list of folders and no word with the user: nothing but a ping.
fn answer(method: &str, id: &str) -> String {
    let outcome = match method {
        "ping" => r#""result":{}"#,
        _ => r#""error":{"code":-32601,"message":"this client refuses a server's requests"}"#,
    };
    format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#)
}

pub(super) fn not_mcp(cause: impl ToString) -> ServiceError {
    ServiceError::NotMcp(cause.to_string())
}

/// `params` are an object's members, as text, so that numbers keep every digit.
pub(super) fn request(id: u64, method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{params}}}}}"#)
}

pub(super) const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

pub(super) fn cancellation(id: u64) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#
    )
}
