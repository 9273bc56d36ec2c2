//! What a caller supplies with a call.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Approver, OfferedTool};
use crate::activity::Tape;
use crate::tool::manifest::{MAX_DEPTH, is_too_deep};
use crate::tool::text::{clip, size};
use crate::tool::{ErrorCode, ToolError};

pub(crate) const MAX_ARGUMENT_BYTES: usize = 4 << 20;
pub(crate) const MAX_ID_BYTES: usize = 4096;

/// A call's arguments: a [`Value`], or JSON text as a model sent it.
#[derive(Clone, Debug)]
pub struct Arguments(Form);

#[derive(Clone, Debug)]
enum Form {
    Text(String),
    Value(Value),
    /// The model was stopped while it wrote this.
    CutOff(String),
}

impl From<Value> for Arguments {
    fn from(value: Value) -> Self {
        Self(Form::Value(value))
    }
}

impl From<String> for Arguments {
    fn from(text: String) -> Self {
        Self(Form::Text(text))
    }
}

impl From<&str> for Arguments {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Arguments {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl Arguments {
    /// Arguments that the model's token limit cut short. They are refused even if they parse.
    pub fn cut_off(text: impl Into<String>) -> Self {
        Self(Form::CutOff(text.into()))
    }

    /// Takes blank text, which models send to a tool that has no parameters, as an empty object.
    pub(crate) fn or_empty(self) -> Self {
        match &self.0 {
            Form::Text(text) if text.trim().is_empty() => "{}".into(),
            _ => self,
        }
    }

    /// Parses the arguments, and checks that they are an object within the limits.
    pub(crate) fn parse(self) -> ParsedArguments {
        let malformed = |value: Value, message: &str| ParsedArguments {
            value,
            fault: Some(ToolError::retryable(ErrorCode::MALFORMED_ARGUMENTS, message)),
        };
        let over_the_limit = |value: Value, limit: String| {
            let message = format!("the arguments are over the limit of {limit}");
            let fault = Some(ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message));
            ParsedArguments { value, fault }
        };
        let too_large = || over_the_limit(Value::Null, size(MAX_ARGUMENT_BYTES as u64));
        let value = match self.0 {
            Form::Text(text) | Form::CutOff(text) if text.len() > MAX_ARGUMENT_BYTES => {
                return too_large();
            }
            Form::Value(value) if is_too_large(&value) => return too_large(),
            Form::Value(value) => value,
            Form::CutOff(text) => {
                let message = "the arguments were cut off by the token limit; send shorter ones";
                return malformed(text.into(), message);
            }
            Form::Text(text) => match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
                Ok(value) => value,
                Err(error) => {
                    let message = format!("the arguments are not valid JSON: {error}");
                    return malformed(text.into(), &message);
                }
            },
        };
        if is_too_deep(&value) {
            let limit = format!("{MAX_DEPTH} levels of nesting");
            return over_the_limit(value.to_string().into(), limit);
        }
        if !value.is_object() {
            return malformed(value, "the arguments must be a JSON object");
        }
        ParsedArguments { value, fault: None }
    }
}

/// [`Arguments`] that have been read.
pub(crate) struct ParsedArguments {
    /// An object, or if there is a fault, whatever can stand for the arguments in a log.
    pub value: Value,
    pub fault: Option<ToolError>,
}

/// A call as the toolbox takes it.
pub(crate) struct CallRequest {
    pub name: String,
    pub arguments: ParsedArguments,
    /// The tool, if it is a session's own and so is not among the toolbox's.
    pub built_in: Option<Arc<OfferedTool>>,
    /// Set by a session or the loop to fail the call. It is still reported and logged.
    pub refusal: Option<ToolError>,
}

impl CallRequest {
    pub fn new(name: &str, arguments: ParsedArguments) -> Self {
        Self { name: name.into(), arguments, built_in: None, refusal: None }
    }
}

fn is_too_large(value: &Value) -> bool {
    struct Room(usize);

    impl std::io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(std::io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    serde_json::to_writer(Room(MAX_ARGUMENT_BYTES), value).is_err()
}

/// Options for one call.
#[derive(Clone, Default)]
#[must_use]
pub struct CallOptions {
    pub(super) id: Option<String>,
    pub(crate) caller: Option<String>,
    pub(super) deadline: Option<Instant>,
    pub(super) cancel: Option<CancellationToken>,
    pub(super) approver: Option<Arc<dyn Approver>>,
    /// The call takes everything in from this, and gets no folder.
    pub(crate) replay: Option<Arc<Tape>>,
    /// While this is true the caller has no room for a result, so the call waits before it starts.
    pub(crate) paused: Option<tokio::sync::watch::Receiver<bool>>,
}

impl CallOptions {
    /// Names the call in events and to the plugin. By default a random id.
    pub fn id(mut self, id: impl AsRef<str>) -> Self {
        self.id = Some(clip(id.as_ref(), MAX_ID_BYTES).into_owned());
        self
    }

    /// Who asks for the call, for events and approvers.
    pub fn caller(mut self, caller: impl AsRef<str>) -> Self {
        self.caller = Some(clip(caller.as_ref(), 256).into_owned());
        self
    }

    /// Ends the call with `timeout` at this time, even while it waits for approval. The policy's
    /// `timeout` still holds if it comes first.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Ends the call with `cancelled` when this token is cancelled.
    pub fn cancel(mut self, token: CancellationToken) -> Self {
        self.cancel = Some(token);
        self
    }

    /// Asks this approver about the call, in place of the toolbox's or the session's.
    pub fn approver(mut self, approver: impl Approver) -> Self {
        self.approver = Some(Arc::new(approver));
        self
    }
}
