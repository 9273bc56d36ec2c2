//! Runs a log's recorded calls again, and compares.

use std::collections::VecDeque;
use std::fmt;

use super::{Entry, LogError, Reader, UnfinishedCalls};
use crate::activity::{MAX_RECORDED_RESULT_BYTES, Tape};
use crate::tool::BUILT_IN;
use crate::tool::text::size;
use crate::{
    Approval, ApprovalRequest, Approver, CallInfo, CallOptions, CallReport, ErrorCode, Output,
    ToolError, Toolbox,
};

/// A log's calls, being run again one at a time. See [`Toolbox::replay`].
pub struct Replay {
    toolbox: Toolbox,
    reader: Reader,
    unfinished: UnfinishedCalls,
    /// Calls that are known to have no result, and have not been reported yet.
    lost: VecDeque<CallInfo>,
}

/// One call of a [`Replay`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReplayedCall {
    /// The call as the log has it.
    pub call: CallInfo,
    /// What came of running it again.
    pub verdict: Verdict,
}

/// What came of running a call again.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// The same result from the same requests, or the same refusal.
    Same,
    /// The result or the requests differ.
    Different(Difference),
    /// The call was not run.
    Skipped(SkipReason),
}

/// How a call differs from its recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The result in the log.
    pub recorded: Result<Output, ToolError>,
    /// The result now.
    pub replayed: Result<Output, ToolError>,
    /// The recorded requests and nested calls that were not made again.
    pub missing_requests: Vec<String>,
    /// The requests and nested calls that the recording does not have. They were not sent.
    pub new_requests: Vec<String>,
}

/// Why a call cannot be run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipReason {
    /// The log has its start alone.
    NoResult,
    /// The run was made without [`ToolboxBuilder::record`](crate::ToolboxBuilder::record).
    NotRecorded,
    /// Files are not recorded.
    UsedFiles,
    /// It read the clocks more often than is kept.
    TooManyClockReadings,
    /// It timed out or was cancelled.
    Stopped,
    /// It went over a limit while it made requests.
    OverALimit,
    /// It was refused for the host's state at the time, such as a rate limit.
    NotStarted,
    /// The results of its calls to other tools were more than is kept.
    TooManyNestedResults,
    /// It was held at a request or a write, and got no yes.
    NotApproved,
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoResult => "it has no result in the log",
            Self::NotRecorded => "it was not recorded; pass `--record` to the run",
            Self::UsedFiles => "it opened files",
            Self::TooManyClockReadings => "it read the clocks too often to be recorded",
            Self::Stopped => "it was stopped, at a point that cannot be found again",
            Self::OverALimit => "it went over a limit, so its replies may not be whole",
            Self::NotApproved => "it was ended at a request or write that was not approved",
            Self::NotStarted => "the host could not start it",
            Self::TooManyNestedResults => {
                let limit = size(MAX_RECORDED_RESULT_BYTES as u64);
                return write!(f, "its calls returned more than the {limit} that are recorded");
            }
        })
    }
}

impl Toolbox {
    /// Runs a log's calls again, on these plugins and policies. The calls take everything in from
    /// their recordings: they get no network, folder or secret, and nobody is asked to approve.
    /// The toolbox's own log and sinks are not told of them.
    pub fn replay(&self, log: Reader) -> Replay {
        let (unfinished, lost) = (UnfinishedCalls::default(), VecDeque::new());
        Replay { toolbox: self.clone(), reader: log, unfinished, lost }
    }
}

impl Replay {
    /// Runs the next call, or returns `None` at the end of the log. Calls that involved no plugin,
    /// such as searches, are left out.
    pub async fn next(&mut self) -> Result<Option<ReplayedCall>, LogError> {
        while self.lost.is_empty() {
            let Some(record) = self.reader.next().transpose()? else {
                self.lost.extend(self.unfinished.finish().into_iter().map(|lost| lost.call));
                break;
            };
            self.lost.extend(self.unfinished.follow(&record).into_iter().map(|lost| lost.call));
            if let Entry::CallFinished(report) = record.entry
                && involves_a_plugin(&report)
            {
                let verdict = match reason_to_skip(&report) {
                    Some(reason) => Verdict::Skipped(reason),
                    None => run_again(&self.toolbox, &report).await,
                };
                return Ok(Some(ReplayedCall { call: report.info, verdict }));
            }
        }
        let verdict = Verdict::Skipped(SkipReason::NoResult);
        Ok(self.lost.pop_front().map(|call| ReplayedCall { call, verdict }))
    }
}

/// False for a built-in tool, and for the refusal of a repeat, an unknown name, what is not JSON, or a
/// nested call. That is part of its parent's recording.
fn involves_a_plugin(report: &CallReport) -> bool {
    if report.started {
        return report.info.plugin.as_deref() != Some(BUILT_IN);
    }
    if report.info.parent.is_some() {
        return false;
    }
    // In the first release's logs, a built-in tool's call has no plugin and never starts.
    let is_built_in = report.info.tool.starts_with(&format!("{BUILT_IN}__"));
    let refusals =
        [ErrorCode::UNKNOWN_TOOL, ErrorCode::REPEATED_CALL, ErrorCode::MALFORMED_ARGUMENTS];
    !is_built_in && report.result.as_ref().is_err_and(|error| !refusals.contains(&error.error_code))
}

fn reason_to_skip(report: &CallReport) -> Option<SkipReason> {
    let activity = &report.activity;
    let code = report.result.as_ref().err().map_or("", |error| error.error_code.as_str());
    let calls = activity.recording.as_ref().and_then(|recording| recording.calls.as_ref());
    match (code, report.started) {
        (_, true) if activity.recording.is_none() => Some(SkipReason::NotRecorded),
        _ if activity.held.iter().any(|held| !held.approval.is_some_and(Approval::is_granted)) => {
            Some(SkipReason::NotApproved)
        }
        _ if activity.used_files => Some(SkipReason::UsedFiles),
        _ if activity.recording.as_ref().is_some_and(|recording| recording.incomplete) => {
            Some(SkipReason::TooManyClockReadings)
        }
        _ if calls.is_some_and(|calls| !calls.is_whole()) => Some(SkipReason::TooManyNestedResults),
        ("timeout" | "cancelled", _) => Some(SkipReason::Stopped),
        ("limit_exceeded", true) if !activity.requests.is_empty() => Some(SkipReason::OverALimit),
        ("rate_limited" | "not_configured" | "host_error" | "limit_exceeded", false) => {
            Some(SkipReason::NotStarted)
        }
        _ => None,
    }
}

async fn run_again(toolbox: &Toolbox, before: &CallReport) -> Verdict {
    let call = &before.info;
    let tape = Tape::replay(before.activity.recording.as_deref().cloned().unwrap_or_default());
    let mut options = CallOptions::default().id(&call.id).approver(AsRecorded(call.approval));
    options.replay = Some(tape.clone());
    let now = toolbox.call_with(&call.tool, call.arguments_text(), options).await;

    let limits = [ErrorCode::FUEL_EXHAUSTED, ErrorCode::MEMORY_EXCEEDED, ErrorCode::LIMIT_EXCEEDED];
    let is_same_result = match (&before.result, &now.result) {
        // The wording of a refusal or a limit may change with the host's version.
        (Err(old), Err(new))
            if before.started == now.started && limits.contains(&old.error_code) =>
        {
            old.error_code == new.error_code
        }
        (Err(old), Err(new)) if !before.started && !now.started => old.error_code == new.error_code,
        (old, new) => old == new,
    };
    let (missing_requests, new_requests) = (tape.unplayed_requests(), tape.unrecorded_requests());
    if is_same_result && missing_requests.is_empty() && new_requests.is_empty() {
        return Verdict::Same;
    }
    let (recorded, replayed) = (before.result.clone(), now.result);
    Verdict::Different(Difference { recorded, replayed, missing_requests, new_requests })
}

/// A replayed call can change nothing, so only a refusal needs repeating.
struct AsRecorded(Option<Approval>);

#[async_trait::async_trait]
impl Approver for AsRecorded {
    async fn approve(&self, _: &ApprovalRequest) -> Approval {
        self.0.filter(|approval| !approval.is_granted()).unwrap_or(Approval::Yes)
    }
}
