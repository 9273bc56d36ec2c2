//! Shows calls to the operator, on standard error.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::nesting::{Nesting, Position};
use super::terminal::{BAD, BOLD, DIM, GOOD, one_line, printable, quoted, status};
use crate::tool::text::clip;
use crate::util::lock;
use crate::{CallInfo, CallReport, Event, EventSink};

const SHOWN_BYTES: usize = 300;

pub(super) struct CallPrinter {
    policies: PathBuf,
    show: Show,
    nesting: Mutex<Nesting>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Show {
    /// Each call with its arguments and outcome.
    Calls,
    /// The same for those that a tool makes, and diagnostics for the rest.
    NestedCalls,
    /// Only what the result does not tell: denials, crashes and what the guest printed.
    Diagnostics,
}

impl CallPrinter {
    pub fn new(policies: &Path, show: Show) -> Self {
        Self { policies: policies.into(), show, nesting: Mutex::default() }
    }

    /// `report` is `None` at the call's start.
    fn call_lines(
        &self,
        nesting: &mut Nesting,
        info: &CallInfo,
        report: Option<&CallReport>,
    ) -> Vec<String> {
        let Position { indent, reminder } = nesting.place(info, report.is_some());
        if self.show == Show::NestedCalls && info.parent.is_none() {
            nesting.skip();
            return Vec::new();
        }
        let mut lines =
            Vec::from_iter(reminder.map(|line| format!("{DIM}{}{DIM:#}", one_line(&line))));
        if report.is_none_or(|report| !report.started) {
            let (tool, arguments) = (one_line(&info.tool), info.arguments_text());
            let arguments = one_line(&clip(&arguments, SHOWN_BYTES));
            lines.push(format!("{indent}{DIM}→{DIM:#} {BOLD}{tool}{BOLD:#} {arguments}"));
        }
        lines.extend(report.map(|report| indent + &outcome(report)));
        lines
    }
}

impl EventSink for CallPrinter {
    fn record(&self, event: Event<'_>) -> std::io::Result<()> {
        let (info, report) = match event {
            Event::CallStarted(info) => (info, None),
            Event::CallFinished(report) => (&report.info, Some(report)),
        };
        // Held until the lines are out, so that they come in the order in which they were placed.
        let mut nesting = (self.show != Show::Diagnostics).then(|| lock(&self.nesting));
        let mut lines = match &mut nesting {
            Some(nesting) => self.call_lines(nesting, info, report),
            None => Vec::new(),
        };
        if let Some(report) = report {
            lines.extend(diagnostics(report, &self.policies));
        }
        if !lines.is_empty() {
            status(lines.join("\n"));
        }
        Ok(())
    }
}

fn outcome(report: &CallReport) -> String {
    let (style, word, text) = match &report.result {
        Ok(output) => (GOOD, "ok", output.text()),
        Err(error) => (BAD, error.error_code.as_str(), error.message.clone()),
    };
    format!(
        "{DIM}←{DIM:#} {} {style}{word}{style:#} {DIM}({:.1} ms, {} fuel){DIM:#} {}",
        one_line(&report.info.tool),
        report.elapsed.as_secs_f64() * 1e3,
        report.activity.fuel,
        one_line(&clip(&text, SHOWN_BYTES)),
    )
}

fn diagnostics(report: &CallReport, policies: &Path) -> Vec<String> {
    let (activity, tool) = (&report.activity, one_line(&report.info.tool));
    let mut lines = Vec::new();
    for (what, text) in [("printed", Some(&activity.printed)), ("failed", activity.detail.as_ref())]
    {
        if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
            lines.push(format!("{tool} {what}:\n{}", quoted(text)));
        }
    }
    for request in activity.requests.iter().filter(|_| report.result.is_err()) {
        if let Some(error) = &request.error {
            lines.push(one_line(&format!("{tool}: {} {}: {error}", request.method, request.url)));
        }
    }
    for denial in &activity.denials {
        lines.push(format!("{BAD}denied:{BAD:#} {tool} tried to {}", one_line(&denial.what)));
        if let Some((remedy, plugin)) = denial.remedy.as_ref().zip(report.info.plugin.as_ref()) {
            let policy = policies.join(format!("{plugin}.toml"));
            lines.push(format!(
                "{BOLD}hint:{BOLD:#} to allow that, in `{}` {}\n",
                one_line(&policy.to_string_lossy()),
                printable(remedy)
            ));
        }
    }
    lines
}
