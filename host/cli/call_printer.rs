//! Shows calls to the operator, on standard error.

use std::path::{Path, PathBuf};

use super::terminal::{BAD, BOLD, DIM, GOOD, one_line, printable, quoted, status};
use crate::tool::text::clip;
use crate::{CallReport, Event, EventSink};

const SHOWN_BYTES: usize = 300;

pub(super) struct CallPrinter {
    pub policies: PathBuf,
    pub show: Show,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Show {
    /// Each call with its arguments and outcome.
    Calls,
    /// Only what the result does not tell: denials, crashes and what the guest printed.
    Diagnostics,
}

impl EventSink for CallPrinter {
    fn record(&self, event: Event<'_>) -> std::io::Result<()> {
        let mut lines = Vec::new();
        let (info, report) = match event {
            Event::CallStarted(info) => (info, None),
            Event::CallFinished(report) => (&report.info, Some(report)),
        };
        if self.show == Show::Calls && report.is_none_or(|report| !report.started) {
            let arguments = one_line(&clip(&info.arguments_text(), SHOWN_BYTES));
            lines.push(format!("{DIM}→{DIM:#} {BOLD}{}{BOLD:#} {arguments}", one_line(&info.tool)));
        }
        if let Some(report) = report {
            if self.show == Show::Calls {
                lines.push(outcome(report));
            }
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
