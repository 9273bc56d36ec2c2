//! What a caller supplies with a call.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::nested::Parent;
use super::{Approver, OfferedTool};
use crate::activity::Tape;
use crate::json::{Json, numbers, tokens};
use crate::tool::manifest::MAX_DEPTH;
use crate::tool::text::{clip, size};
use crate::tool::{ErrorCode, ToolError};

pub(crate) const MAX_ARGUMENT_BYTES: usize = 4 << 20;
/// White space and needless escapes do not count against the limit, up to this size of the text.
pub(crate) const MAX_ARGUMENT_TEXT_BYTES: usize = 2 * MAX_ARGUMENT_BYTES;
pub(crate) const MAX_ID_BYTES: usize = 4096;

/// A call's arguments: a [`Value`], or JSON text as a model sent it. In text, a number keeps every digit.
#[derive(Clone, Debug)]
pub struct Arguments(Form);

#[derive(Clone, Debug)]
enum Form {
    Text(String),
    /// The model was stopped while it wrote this.
    CutOff(String),
}

impl From<Value> for Arguments {
    fn from(value: Value) -> Self {
        value.to_string().into()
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

    pub(crate) fn len(&self) -> usize {
        let (Form::Text(text) | Form::CutOff(text)) = &self.0;
        text.len()
    }

    /// Parses the arguments, and checks that they are an object within the limits.
    pub(crate) fn parse(self) -> ParsedArguments {
        let too_large =
            || ParsedArguments::over_the_limit(Json::default(), &size(MAX_ARGUMENT_BYTES as u64));
        let (Form::Text(text) | Form::CutOff(text)) = &self.0;
        if text.len() > MAX_ARGUMENT_TEXT_BYTES {
            return too_large();
        }
        match self.read() {
            Ok(json) if json.len() > MAX_ARGUMENT_BYTES => too_large(),
            Ok(json) if json.as_str().starts_with('{') => ParsedArguments { json, fault: None },
            Ok(json) => ParsedArguments::malformed(json, "the arguments must be a JSON object"),
            Err(_) if text.len() > MAX_ARGUMENT_BYTES => too_large(),
            Err(Unreadable::TooDeep) => ParsedArguments::over_the_limit(
                Json::string(text),
                &format!("{MAX_DEPTH} levels of nesting"),
            ),
            Err(Unreadable::Malformed(message)) => {
                ParsedArguments::malformed(Json::string(text), &message)
            }
        }
    }

    fn read(&self) -> Result<Json, Unreadable> {
        let Form::Text(text) = &self.0 else {
            let message = "the arguments were cut off by the token limit; send shorter ones";
            return Err(Unreadable::Malformed(message.into()));
        };
        let is_too_deep = tokens::depth(text) > MAX_DEPTH;
        let json = Json::parse(text.trim_start_matches('\u{feff}')).map_err(|error| {
            let limit = if is_too_deep {
                format!("; the limit is {MAX_DEPTH} levels of nesting")
            } else {
                String::new()
            };
            Unreadable::Malformed(format!("the arguments are not valid JSON: {error}{limit}"))
        })?;
        if is_too_deep {
            return Err(Unreadable::TooDeep);
        }
        // No schema could be checked against it, and most guests would read it as infinity.
        if let Some(number) = numbers::out_of_range(json.as_str()) {
            let number = clip(number, 40);
            return Err(Unreadable::Malformed(format!(
                "the number {number} is over the limit of about 1.8e308; send it as a string"
            )));
        }
        Ok(json)
    }
}

enum Unreadable {
    TooDeep,
    Malformed(String),
}

/// [`Arguments`] that have been read.
pub(crate) struct ParsedArguments {
    /// An object, or if there is a fault, whatever can stand for the arguments in a log.
    pub json: Json,
    pub fault: Option<ToolError>,
}

impl ParsedArguments {
    fn malformed(json: Json, message: &str) -> Self {
        Self { json, fault: Some(ToolError::retryable(ErrorCode::MALFORMED_ARGUMENTS, message)) }
    }

    fn over_the_limit(json: Json, limit: &str) -> Self {
        let message = format!("the arguments are over the limit of {limit}");
        Self { json, fault: Some(ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message)) }
    }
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
    /// The approver reads only `arguments_text`, so no [`Value`] is made for it.
    pub(crate) approver_reads_text: bool,
    /// While this is true the caller has no room for a result, so the call waits before it starts.
    pub(crate) paused: Option<tokio::sync::watch::Receiver<bool>>,
    /// The running call that makes this one.
    pub(super) parent: Option<Arc<Parent>>,
}

impl CallOptions {
    /// For the calls that a call with these options makes. It stops them when it is stopped.
    pub(super) fn below(&self, parent: Arc<Parent>) -> Self {
        Self {
            caller: self.caller.clone(),
            approver: self.approver.clone(),
            approver_reads_text: self.approver_reads_text,
            parent: Some(parent),
            ..Self::default()
        }
    }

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

    /// Ends the call with `timeout` at this time, even while it waits for approval or a slot. Once it
    /// has passed, no tool starts. The policy's `timeout` still holds if it comes first.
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
