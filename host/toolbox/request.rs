//! What a caller supplies with a call.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Approver;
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

    /// The value, which is the text itself where that does not parse, and the fault if any.
    pub(crate) fn parse(self) -> (Value, Option<ToolError>) {
        let malformed =
            |message: &str| Some(ToolError::retryable(ErrorCode::MALFORMED_ARGUMENTS, message));
        let too_large = || {
            let message =
                format!("the arguments are over the limit of {}", size(MAX_ARGUMENT_BYTES as u64));
            (Value::Null, Some(ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message)))
        };
        let value = match self.0 {
            Form::Text(text) | Form::CutOff(text) if text.len() > MAX_ARGUMENT_BYTES => {
                return too_large();
            }
            Form::Value(value) if is_too_large(&value) => return too_large(),
            Form::Value(value) => value,
            Form::CutOff(text) => {
                return (
                    text.into(),
                    malformed("the arguments were cut off by the token limit; send shorter ones"),
                );
            }
            Form::Text(text) => match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
                Ok(value) => value,
                Err(error) => {
                    return (
                        text.into(),
                        malformed(&format!("the arguments are not valid JSON: {error}")),
                    );
                }
            },
        };
        if is_too_deep(&value) {
            let message =
                format!("the arguments are over the limit of {MAX_DEPTH} levels of nesting");
            return (
                value.to_string().into(),
                Some(ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message)),
            );
        }
        let fault =
            if value.is_object() { None } else { malformed("the arguments must be a JSON object") };
        (value, fault)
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
    pub(super) caller: Option<String>,
    pub(super) deadline: Option<Instant>,
    pub(super) cancel: Option<CancellationToken>,
    pub(super) approver: Option<Arc<dyn Approver>>,
    /// The call takes everything in from this, and gets no folder.
    pub(crate) replay: Option<Arc<crate::sandbox::Tape>>,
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

    /// Asks this approver about the call, in place of the toolbox's.
    pub fn approver(mut self, approver: impl Approver) -> Self {
        self.approver = Some(Arc::new(approver));
        self
    }
}
