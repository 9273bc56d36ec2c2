//! The failure that a model sees.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Tool;
use super::text::{clip, suggestion};

pub(crate) const MAX_ERROR_TEXT_BYTES: usize = 4096;

/// Why a call failed: one of the constants here, or a plugin's own code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ErrorCode(Cow<'static, str>);

macro_rules! codes {
    ($($(#[$doc:meta])+ $name:ident = $text:literal;)+) => {
        $($(#[$doc])+ pub const $name: Self = Self(Cow::Borrowed($text));)+

        /// Whether this is one of the constants, and not a plugin's own code.
        pub fn is_standard(&self) -> bool {
            matches!(self.as_str(), $($text)|+)
        }
    };
}

impl ErrorCode {
    codes! {
        /// No such tool is offered.
        UNKNOWN_TOOL = "unknown_tool";
        /// The arguments are not a JSON object, or were cut off.
        MALFORMED_ARGUMENTS = "malformed_arguments";
        /// The arguments fail the tool's schema.
        INVALID_ARGUMENTS = "invalid_arguments";
        /// The arguments fail the policy's rules, or the call failed after a denial.
        PERMISSION_DENIED = "permission_denied";
        /// A person said no, or none could be asked.
        APPROVAL_DENIED = "approval_denied";
        /// Over `calls_per_minute`, or the host is full.
        RATE_LIMITED = "rate_limited";
        /// The guest used all its fuel.
        FUEL_EXHAUSTED = "fuel_exhausted";
        /// The guest failed after it was refused memory.
        MEMORY_EXCEEDED = "memory_exceeded";
        /// The call ran past its deadline.
        TIMEOUT = "timeout";
        /// Any other limit; the message names it.
        LIMIT_EXCEEDED = "limit_exceeded";
        /// The guest trapped, panicked or exited.
        TOOL_CRASHED = "tool_crashed";
        /// The output is not the JSON that the tool promised.
        INVALID_OUTPUT = "invalid_output";
        /// The caller cancelled the call.
        CANCELLED = "cancelled";
        /// A variable that the policy needs is unset.
        NOT_CONFIGURED = "not_configured";
        /// The host's own fault.
        HOST_ERROR = "host_error";
        /// The loop refused a call that had already failed for good.
        REPEATED_CALL = "repeated_call";
        /// The tool failed, and gave no usable code of its own.
        TOOL_ERROR = "tool_error";
    }

    /// A code of your own. By custom it has only lower-case letters, digits and `_`.
    pub fn new(code: impl Into<String>) -> Self {
        Self(Cow::Owned(code.into()))
    }

    /// The code as it is written in JSON.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A plugin's code, unless it is ill-formed or claims the host's authority.
    pub(crate) fn from_plugin(code: String) -> Self {
        let well_formed = (1..=64).contains(&code.len())
            && code.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        let code = Self::new(code);
        if well_formed && !code.is_reserved() { code } else { Self::TOOL_ERROR }
    }

    /// Whether only the host may give it.
    pub(crate) fn is_reserved(&self) -> bool {
        *self == Self::PERMISSION_DENIED
            || *self == Self::APPROVAL_DENIED
            || self.0.starts_with("host_")
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A failed call, as the model gets it: `{error_code, message, retryable}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{error_code}: {message}")]
#[non_exhaustive]
pub struct ToolError {
    /// The kind of failure.
    pub error_code: ErrorCode,
    /// What went wrong, written for the model.
    pub message: String,
    /// Calling again, with corrected arguments or after a wait, is safe and can succeed.
    pub retryable: bool,
}

impl ToolError {
    /// The JSON object to send to the model.
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// An error of your own, such as for a tool that you run yourself. The message is cut at 4 KiB.
    pub fn new(error_code: ErrorCode, message: impl AsRef<str>, retryable: bool) -> Self {
        let message = clip(message.as_ref(), MAX_ERROR_TEXT_BYTES).into_owned();
        Self { error_code, message, retryable }
    }

    pub(crate) fn retryable(error_code: ErrorCode, message: impl AsRef<str>) -> Self {
        Self::new(error_code, message, true)
    }

    pub(crate) fn permanent(error_code: ErrorCode, message: impl AsRef<str>) -> Self {
        Self::new(error_code, message, false)
    }

    /// The error for a name that calls none of these tools, with the names that were likely meant.
    pub(crate) fn unknown_tool<'a>(
        name: &str,
        tools: impl Iterator<Item = &'a Tool> + Clone,
    ) -> Self {
        let message = format!("there is no tool `{}`{}", clip(name, 100), names_meant(name, tools));
        Self::retryable(ErrorCode::UNKNOWN_TOOL, message)
    }
}

/// A clause with the tools that may have been meant by a name that calls none, or nothing.
pub(crate) fn names_meant<'a>(name: &str, tools: impl Iterator<Item = &'a Tool> + Clone) -> String {
    let names_where = |holds: &dyn Fn(&Tool) -> bool| -> Vec<_> {
        tools.clone().filter(|tool| holds(tool)).map(|tool| tool.name.as_str()).take(20).collect()
    };
    let sharing = names_where(&|tool| tool.own_name == name);
    if !sharing.is_empty() {
        return format!("; use `{}`", sharing.join("` or `"));
    }
    let of_plugin = names_where(&|tool| tool.plugin == name);
    if !of_plugin.is_empty() {
        return format!("; the plugin of that name offers `{}`", of_plugin.join("`, `"));
    }
    suggestion(name, tools.map(|tool| tool.name.as_str()))
}
