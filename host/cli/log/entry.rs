//! The log's format. Every later release must read what this one writes.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agent::Turn;
use crate::{Activity, CallInfo, CallReport, Output, Tool, ToolError};

pub(super) const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Line<'a> {
    #[serde(flatten)]
    pub entry: Entry<'a>,
    pub time: Timestamp,
    /// Several runs may share a file.
    pub run: Cow<'a, str>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub(in crate::cli) enum Entry<'a> {
    /// A process has opened the file.
    Start {
        format: u64,
        version: String,
        command: String,
    },
    /// What the model is offered from here on.
    Session {
        model: String,
        system: Option<String>,
        tools: Cow<'a, [Tool]>,
    },
    User {
        text: Cow<'a, str>,
    },
    Turn {
        turn: Cow<'a, Turn>,
    },
    CallStarted {
        call: Cow<'a, CallInfo>,
    },
    CallFinished(Finished<'a>),
    /// How a question ended.
    Ended {
        stop: String,
        error: Option<String>,
    },
    /// Something that a later release has added.
    #[serde(other)]
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub(in crate::cli) struct Finished<'a> {
    pub call: Cow<'a, CallInfo>,
    pub started: bool,
    pub elapsed_us: u64,
    pub output: Option<Cow<'a, Output>>,
    pub error: Option<Cow<'a, ToolError>>,
    pub activity: Cow<'a, Activity>,
}

impl<'a> Finished<'a> {
    pub fn of(report: &'a CallReport) -> Self {
        Self {
            call: Cow::Borrowed(&report.info),
            started: report.started,
            elapsed_us: report.elapsed.as_micros() as u64,
            output: report.result.as_ref().ok().map(Cow::Borrowed),
            error: report.result.as_ref().err().map(Cow::Borrowed),
            activity: Cow::Borrowed(&report.activity),
        }
    }

    pub fn result(&self) -> Result<Output, ToolError> {
        match &self.error {
            Some(error) => Err(error.as_ref().clone()),
            None => Ok(self.output.as_deref().cloned().unwrap_or_default()),
        }
    }
}
