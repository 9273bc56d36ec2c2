//! What came of the calls that one call made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::tool::text::clip;
use crate::tool::{ErrorCode, ToolError};

const MAX_READS_LISTED: usize = 10;
const MAX_CALLS_LISTED: usize = 1000;
const MAX_ARGUMENT_BYTES: usize = 200;

/// It is part of the log's format, inside a recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CallsMade {
    /// Refused ones too.
    pub count: u64,
    /// The host saw one of them write or send something.
    pub changed_something: bool,
    /// That, or one of them was to a tool that says that it writes.
    pub may_have_changed: bool,
    /// Codes that a plugin may not make up, and may pass on.
    reserved_codes: Vec<ErrorCode>,
    started_by_tool: BTreeMap<String, u64>,
    /// In the order in which they ended.
    lines: Vec<String>,
    reads_listed: usize,
    reads_left_out: u64,
    writes_left_out: u64,
}

/// One call, as [`CallsMade`] takes it in. Its text has been redacted.
pub(crate) struct CallMade<'a> {
    pub tool: &'a str,
    pub arguments: &'a str,
    pub error: Option<&'a ToolError>,
    pub started: bool,
    pub says_it_writes: bool,
    pub changed_something: bool,
}

impl CallsMade {
    pub fn add(&mut self, call: CallMade<'_>) {
        self.count += 1;
        if let Some(ToolError { error_code: code, .. }) = call.error
            && code.is_reserved()
            && !self.has_returned(code)
        {
            self.reserved_codes.push(code.clone());
        }
        if !call.started {
            return;
        }
        let may_have_changed = call.says_it_writes || call.changed_something;
        self.changed_something |= call.changed_something;
        self.may_have_changed |= may_have_changed;
        *self.started_by_tool.entry(call.tool.into()).or_default() += 1;

        let is_full = self.lines.len() >= MAX_CALLS_LISTED;
        if may_have_changed && is_full {
            self.writes_left_out += 1;
        } else if !may_have_changed && (is_full || self.reads_listed == MAX_READS_LISTED) {
            self.reads_left_out += 1;
        } else {
            self.reads_listed += usize::from(!may_have_changed);
            self.lines.push(call.line());
        }
    }

    pub fn has_returned(&self, reserved: &ErrorCode) -> bool {
        self.reserved_codes.contains(reserved)
    }

    /// The calls that were started, in words for the model, so that it repeats none that took effect.
    pub fn describe(&self) -> Option<String> {
        if self.started_by_tool.is_empty() {
            return None;
        }
        let totals = self.started_by_tool.iter().map(|(tool, count)| format!("{count} to {tool}"));
        let totals = totals.collect::<Vec<_>>().join(", ");
        let advice = if self.may_have_changed {
            "They are not undone, so do not repeat one that changed something"
        } else {
            "They only read"
        };
        let mut text =
            format!("Calls already made: {totals}. {advice}.\n{}", self.lines.join("\n"));
        for (count, what) in [
            (self.writes_left_out, "may have changed something"),
            (self.reads_left_out, "only read"),
        ] {
            if count > 0 {
                text += &format!("\n- and {count} more that {what}");
            }
        }
        Some(text)
    }
}

impl CallMade<'_> {
    fn line(&self) -> String {
        let outcome = match self.error {
            None => "ok".into(),
            Some(error) if self.changed_something => {
                format!("{}, and may have taken effect", error.error_code)
            }
            Some(error) => error.error_code.to_string(),
        };
        format!("- {} {}: {outcome}", self.tool, clip(self.arguments, MAX_ARGUMENT_BYTES))
    }
}
