//! Tells the sinks of each call's start and end.

use std::io;
use std::sync::Arc;

use super::{CallInfo, CallReport, Event, EventSink, ReadSink};
use crate::json::Json;
use crate::offload;
use crate::policy::Redactor;
use crate::tool::{Content, ErrorCode, ToolError};

#[derive(Default)]
pub(super) struct Sinks {
    pub all: Vec<Arc<dyn EventSink>>,
    pub of_reads: Vec<Box<dyn ReadSink>>,
    /// One of them is the embedder's, and so may read `CallInfo::arguments`.
    pub read_values: bool,
}

impl Sinks {
    /// `redactor` has the secrets of the call's plugin.
    pub async fn started(
        self: Arc<Self>,
        mut info: CallInfo,
        redactor: Option<Arc<Redactor>>,
    ) -> io::Result<()> {
        offload::by_size(argument_bytes(&info), move || {
            self.prepare(&mut info, redactor.as_deref());
            self.emit(Event::CallStarted(&info))
        })
        .await
    }

    /// Returns the report as the sinks saw it. A result that cannot be logged is withheld.
    pub async fn finished(
        self: Arc<Self>,
        mut report: CallReport,
        redactor: Option<Arc<Redactor>>,
    ) -> CallReport {
        let pieces = report.result.iter().flat_map(|output| &output.content);
        let result_bytes = if self.all.is_empty() { 0 } else { pieces.map(Content::size).sum() };
        offload::by_size(argument_bytes(&report.info) + result_bytes, move || {
            self.prepare(&mut report.info, redactor.as_deref());
            if let Err(cause) = self.emit(Event::CallFinished(&report)) {
                report.activity.detail = Some(cause.to_string());
                report.result = Err(not_logged(report.started));
            }
            report
        })
        .await
    }

    fn prepare(&self, info: &mut CallInfo, redactor: Option<&Redactor>) {
        if let (Some(redactor), Some(arguments)) = (redactor, &mut info.exact_arguments) {
            redactor.mask_arguments(arguments);
        }
        if self.read_values {
            info.fill_in_arguments();
        }
    }

    /// Every sink gets the event, even after one has failed. The error is the first one's.
    fn emit(&self, event: Event<'_>) -> io::Result<()> {
        let mut outcome = Ok(());
        for sink in &self.all {
            outcome = outcome.and(sink.record(event));
        }
        outcome
    }
}

fn argument_bytes(info: &CallInfo) -> usize {
    info.exact_arguments.as_ref().map_or(0, Json::len)
}

pub(super) fn not_logged(started: bool) -> ToolError {
    let outcome =
        if started { "the call ran, but its result is withheld" } else { "the call was not run" };
    ToolError::permanent(
        ErrorCode::HOST_ERROR,
        format!("the host cannot write its log, so {outcome}"),
    )
}
