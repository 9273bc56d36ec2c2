//! What a toolbox tells about its calls.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Approval;
use crate::activity::Activity;
use crate::tool::{Output, ToolError};

/// Who called what, and under which versions. Secrets are redacted from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallInfo {
    /// The call's id.
    pub id: String,
    /// Who asked for it, if that was given.
    pub caller: Option<String>,
    /// The name that was called.
    pub tool: String,
    /// The arguments, or their text where it did not parse.
    pub arguments: Value,
    /// The tool's plugin, if the tool was found.
    pub plugin: Option<String>,
    /// SHA-256 of the plugin's file.
    pub plugin_sha256: Option<String>,
    /// SHA-256 of its policy, if it has one.
    pub policy_sha256: Option<String>,
    /// The answer, if the call needed approval.
    pub approval: Option<Approval>,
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
    /// The time that the call took, less the time spent on approval.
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

/// Receives events, on the task of the call that they belong to.
pub trait EventSink: Send + Sync + 'static {
    /// An error fails the call with `host_error`: one that cannot be recorded does not run.
    fn record(&self, event: Event<'_>) -> io::Result<()>;
}

impl<F: Fn(Event<'_>) -> io::Result<()> + Send + Sync + 'static> EventSink for F {
    fn record(&self, event: Event<'_>) -> io::Result<()> {
        self(event)
    }
}
