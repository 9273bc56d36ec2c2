//! What a toolbox tells about its calls.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::activity::{Activity, Approval, Place};
use crate::json::Json;
use crate::tool::{Output, ToolError};

/// Who called what, and under which versions. Secrets are redacted from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallInfo {
    /// The call's id.
    pub id: String,
    /// The id of the call that made it, if a tool did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The user whom `serve --users` has signed in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Who asked for it, if that was given. Over MCP it is what the client calls itself.
    pub caller: Option<String>,
    /// The name that was called.
    pub tool: String,
    /// The arguments, or their text where it did not parse. A number that no 64-bit type holds is
    /// rounded here, and whole in [`Self::arguments_text`].
    pub arguments: Value,
    /// The arguments, where the field above spells a number another way or has not been filled in.
    #[serde(skip)]
    pub(crate) exact_arguments: Option<Json>,
    /// The tool's plugin, if the tool was found.
    pub plugin: Option<String>,
    /// SHA-256 of the plugin's file.
    pub plugin_sha256: Option<String>,
    /// SHA-256 of its policy, if it has one.
    pub policy_sha256: Option<String>,
    /// The answer, if the call needed approval.
    pub approval: Option<Approval>,
    /// Who gave that answer, if it [said so](crate::Answer::by).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
}

impl CallInfo {
    /// The arguments as JSON, with every digit of every number.
    pub fn arguments_text(&self) -> String {
        self.exact_arguments.as_ref().map_or_else(|| self.arguments.to_string(), Json::to_string)
    }

    /// Whether both are events of one call. A model may give a call the id of a nested one.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.id == other.id && self.parent == other.parent
    }

    /// Fills in `arguments`. That can take far more memory than the text, so it is done only for code
    /// outside this crate.
    pub(crate) fn fill_in_arguments(&mut self) {
        if let Some(json) = self.exact_arguments.take() {
            self.arguments = json.to_value();
            self.exact_arguments = Some(json).filter(|json| *json != Json::from(&self.arguments));
        }
    }
}

impl CallReport {
    /// The report as a caller outside this crate gets it.
    pub(crate) async fn filled_in(mut self) -> Self {
        let bytes = self.info.exact_arguments.as_ref().map_or(0, Json::len);
        crate::offload::by_size(bytes, move || {
            self.info.fill_in_arguments();
            self
        })
        .await
    }
}

/// A finished call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CallReport {
    /// Who called what.
    pub info: CallInfo,
    /// What the model gets.
    pub result: Result<Output, ToolError>,
    /// What the operator may want to know.
    pub activity: Activity,
    /// Whether the call passed every check and was started.
    pub started: bool,
    /// The time that the call took, less the time spent on approval, its nested calls' too.
    pub elapsed: Duration,
}

/// Something that happened in a toolbox.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A call has passed every check, and its guest runs next.
    CallStarted(&'a CallInfo),
    /// A call has its result, whether or not it was started.
    CallFinished(&'a CallReport),
}

/// Is told of a sensitive place when a session first reads it. An error keeps the tool from reading.
pub(crate) trait ReadSink: Send + Sync + 'static {
    fn record(&self, call: &str, place: &Place) -> io::Result<()>;
}

/// Receives events. The call that an event belongs to waits meanwhile.
pub trait EventSink: Send + Sync + 'static {
    /// An error fails the call with `host_error`: one that cannot be recorded does not run.
    fn record(&self, event: Event<'_>) -> io::Result<()>;
}

impl<F: Fn(Event<'_>) -> io::Result<()> + Send + Sync + 'static> EventSink for F {
    fn record(&self, event: Event<'_>) -> io::Result<()> {
        self(event)
    }
}
