//! A call, as the log stores it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::convert;
use super::guarded::{Held, Place};
use crate::activity::Recording;
use crate::json::Json;
use crate::tool::base64_text;
use crate::{CallInfo, CallReport, ErrorCode, HttpExchange, ToolError};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::log) struct Call {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    caller: Option<String>,
    tool: String,
    arguments: Arguments,
    plugin: Option<String>,
    plugin_sha256: Option<String>,
    policy_sha256: Option<String>,
    approval: Option<Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approver: Option<String>,
}

/// A line is read into a `Value`, and then again for the exact text if that changed a number.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Arguments {
    Nearest(Value),
    #[serde(skip_deserializing)]
    Exact(Json),
}

impl Default for Arguments {
    fn default() -> Self {
        Self::Nearest(Value::Null)
    }
}

impl Call {
    /// `written` is the text from which the arguments were read.
    pub fn keep_spelling(&mut self, written: &str) -> serde_json::Result<()> {
        if serde_json::to_string(&self.arguments)? != written {
            self.arguments = Arguments::Exact(Json::parse(written)?);
        }
        Ok(())
    }
}

impl From<&CallInfo> for Call {
    fn from(call: &CallInfo) -> Self {
        Self {
            id: call.id.clone(),
            parent: call.parent.clone(),
            user: call.user.clone(),
            caller: call.caller.clone(),
            tool: call.tool.clone(),
            arguments: match &call.exact_arguments {
                Some(json) => Arguments::Exact(json.clone()),
                None => Arguments::Nearest(call.arguments.clone()),
            },
            plugin: call.plugin.clone(),
            plugin_sha256: call.plugin_sha256.clone(),
            policy_sha256: call.policy_sha256.clone(),
            approval: call.approval.map(Into::into),
            approver: call.approver.clone(),
        }
    }
}

impl From<Call> for CallInfo {
    fn from(call: Call) -> Self {
        let (arguments, exact_arguments) = match call.arguments {
            Arguments::Nearest(value) => (value, None),
            Arguments::Exact(json) => (json.to_value(), Some(json)),
        };
        Self {
            id: call.id,
            parent: call.parent,
            user: call.user,
            caller: call.caller,
            tool: call.tool,
            arguments,
            exact_arguments,
            plugin: call.plugin,
            plugin_sha256: call.plugin_sha256,
            policy_sha256: call.policy_sha256,
            approval: call.approval.map(Into::into),
            approver: call.approver,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Approval {
    Yes,
    YesForRun,
    InAdvance,
    No,
    Unavailable,
}

impl From<crate::Approval> for Approval {
    fn from(approval: crate::Approval) -> Self {
        match approval {
            crate::Approval::Yes => Self::Yes,
            crate::Approval::YesForRun => Self::YesForRun,
            crate::Approval::InAdvance => Self::InAdvance,
            crate::Approval::No => Self::No,
            crate::Approval::Unavailable => Self::Unavailable,
        }
    }
}

impl From<Approval> for crate::Approval {
    fn from(approval: Approval) -> Self {
        match approval {
            Approval::Yes => Self::Yes,
            Approval::YesForRun => Self::YesForRun,
            Approval::InAdvance => Self::InAdvance,
            Approval::No => Self::No,
            Approval::Unavailable => Self::Unavailable,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(in crate::log) struct Finished {
    pub call: Call,
    started: bool,
    elapsed_us: u64,
    output: Option<Vec<Content>>,
    error: Option<Error>,
    activity: Activity,
}

#[derive(Serialize, Deserialize)]
struct Error {
    error_code: String,
    message: String,
    retryable: bool,
}

impl From<&CallReport> for Finished {
    fn from(report: &CallReport) -> Self {
        let (output, error) = match &report.result {
            Ok(output) => (Some(convert(&output.content)), None),
            Err(error) => {
                let (error_code, message) = (error.error_code.to_string(), error.message.clone());
                (None, Some(Error { error_code, message, retryable: error.retryable }))
            }
        };
        Self {
            call: (&report.info).into(),
            started: report.started,
            elapsed_us: report.elapsed.as_micros() as u64,
            output,
            error,
            activity: (&report.activity).into(),
        }
    }
}

impl From<Finished> for CallReport {
    fn from(finished: Finished) -> Self {
        let result = match finished.error {
            Some(Error { error_code, message, retryable }) => {
                Err(ToolError { error_code: ErrorCode::new(error_code), message, retryable })
            }
            None => Ok(convert(finished.output.unwrap_or_default()).into()),
        };
        Self {
            info: finished.call.into(),
            result,
            activity: finished.activity.into(),
            started: finished.started,
            elapsed: Duration::from_micros(finished.elapsed_us),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Text(String),
    Json(String),
    Blob {
        media_type: String,
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
    },
}

impl From<&crate::Content> for Content {
    fn from(piece: &crate::Content) -> Self {
        match piece.clone() {
            crate::Content::Text(text) => Self::Text(text),
            crate::Content::Json(text) => Self::Json(text),
            crate::Content::Blob { media_type, bytes } => Self::Blob { media_type, bytes },
        }
    }
}

impl From<Content> for crate::Content {
    fn from(piece: Content) -> Self {
        match piece {
            Content::Text(text) => Self::Text(text),
            Content::Json(text) => Self::Json(text),
            Content::Blob { media_type, bytes } => Self::Blob { media_type, bytes },
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Activity {
    fuel: u64,
    fuel_limit: u64,
    peak_memory: u64,
    changed_something: bool,
    #[serde(skip_serializing_if = "crate::util::is_default")]
    calls: u64,
    used_files: bool,
    requests: Vec<StoredRequest>,
    files_written: Vec<String>,
    denials: Vec<Denial>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reads: Vec<Place>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    held: Vec<Held>,
    printed: String,
    detail: Option<String>,
    /// This type is private, and exists for the log.
    #[serde(skip_serializing_if = "Option::is_none")]
    recording: Option<Box<Recording>>,
}

impl From<&crate::Activity> for Activity {
    fn from(activity: &crate::Activity) -> Self {
        Self {
            fuel: activity.fuel,
            fuel_limit: activity.fuel_limit,
            peak_memory: activity.peak_memory,
            changed_something: activity.changed_something,
            calls: activity.calls,
            used_files: activity.used_files,
            requests: convert(&activity.requests),
            files_written: activity.files_written.clone(),
            denials: convert(&activity.denials),
            reads: convert(&activity.reads),
            held: convert(&activity.held),
            printed: activity.printed.clone(),
            detail: activity.detail.clone(),
            recording: activity.recording.clone(),
        }
    }
}

impl From<Activity> for crate::Activity {
    fn from(activity: Activity) -> Self {
        Self {
            fuel: activity.fuel,
            fuel_limit: activity.fuel_limit,
            peak_memory: activity.peak_memory,
            changed_something: activity.changed_something,
            calls: activity.calls,
            used_files: activity.used_files,
            requests: convert(activity.requests),
            files_written: activity.files_written,
            denials: convert(activity.denials),
            reads: convert(activity.reads),
            held: convert(activity.held),
            printed: activity.printed,
            detail: activity.detail,
            recording: activity.recording,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredRequest {
    method: String,
    url: String,
    status: Option<u16>,
    error: Option<String>,
}

impl From<&HttpExchange> for StoredRequest {
    fn from(request: &HttpExchange) -> Self {
        Self {
            method: request.method.clone(),
            url: request.url.clone(),
            status: request.status,
            error: request.error.clone(),
        }
    }
}

impl From<StoredRequest> for HttpExchange {
    fn from(request: StoredRequest) -> Self {
        Self {
            method: request.method,
            url: request.url,
            status: request.status,
            error: request.error,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Denial {
    what: String,
    remedy: Option<String>,
}

impl From<&crate::Denial> for Denial {
    fn from(denial: &crate::Denial) -> Self {
        Self { what: denial.what.clone(), remedy: denial.remedy.clone() }
    }
}

impl From<Denial> for crate::Denial {
    fn from(denial: Denial) -> Self {
        Self { what: denial.what, remedy: denial.remedy }
    }
}
