//! The part of a tape that holds a call's calls to other tools.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Tape;
use crate::activity::CallsMade;
use crate::tool::text::clip;
use crate::tool::{Content, Output, Tool, ToolError};
use crate::util::lock;

/// A recording is one line of the log, and is in memory until its call ends.
pub(crate) const MAX_RECORDED_RESULT_BYTES: usize = 32 << 20;

/// It is part of the log's format, as are the types below.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RecordedCalls {
    pub tools: Vec<CallableTool>,
    /// A call's id is its position here.
    pub started: VecDeque<RecordedCall>,
    /// In the order in which the plugin got them.
    pub ended: VecDeque<RecordedEnd>,
    pub made: CallsMade,
    /// Of all results, though not all may be kept.
    pub result_bytes: usize,
}

/// A tool as a plugin is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallableTool {
    pub name: String,
    pub description: String,
    pub input_schema: String,
    pub output_schema: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedCall {
    pub tool: String,
    arguments_sha256: String,
    /// Why it got no id.
    pub refusal: Option<ToolError>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedEnd {
    /// How many times the plugin had waited before.
    pub wait: u64,
    pub id: u32,
    output: Vec<Content>,
    error: Option<ToolError>,
}

impl From<&Tool> for CallableTool {
    fn from(tool: &Tool) -> Self {
        Self {
            name: tool.name.clone(),
            description: tool.description.clone(),
            input_schema: tool.input_schema.to_string(),
            output_schema: tool.output_schema.as_ref().map(ToString::to_string),
        }
    }
}

impl RecordedCall {
    pub fn new(tool: &str, arguments: &str, refusal: Option<ToolError>) -> Self {
        Self {
            tool: tool.into(),
            arguments_sha256: hex::encode(Sha256::digest(arguments)),
            refusal,
        }
    }

    pub fn is(&self, tool: &str, arguments: &str) -> bool {
        *self == Self::new(tool, arguments, self.refusal.clone())
    }
}

impl RecordedEnd {
    pub fn into_outcome(self) -> Result<Output, ToolError> {
        self.error.map_or(Ok(self.output.into()), Err)
    }
}

impl RecordedCalls {
    pub fn add_end(&mut self, wait: u64, id: u32, outcome: &Result<Output, ToolError>) {
        let output = outcome.as_ref().map_or(&[][..], |output| &output.content);
        let error = outcome.as_ref().err();
        self.result_bytes += output.iter().map(Content::size).sum::<usize>();
        self.result_bytes += error.map_or(0, |error| error.message.len());
        if self.is_whole() {
            self.ended.push_back(RecordedEnd {
                wait,
                id,
                output: output.into(),
                error: error.cloned(),
            });
        } else {
            self.ended = VecDeque::new();
        }
    }

    pub fn is_whole(&self) -> bool {
        self.result_bytes <= MAX_RECORDED_RESULT_BYTES
    }
}

impl Tape {
    pub fn edit_calls<T>(&self, change: impl FnOnce(&mut RecordedCalls) -> T) -> T {
        change(lock(&self.recording).calls.get_or_insert_default())
    }

    /// In a replay, notes a call that the recording does not have.
    pub fn note_unrecorded_call(&self, tool: &str, arguments: &str) {
        lock(&self.unrecorded_requests).push(format!("call {tool} {}", clip(arguments, 200)));
    }
}
