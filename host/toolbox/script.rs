//! The result of a tool that runs the model's script.
//!
//! The host keeps what the script prints, so that the model gets it even if a limit ends the script.

use std::sync::Arc;

use crate::activity::CallsMade;
use crate::offload;
use crate::policy::Redactor;
use crate::tool::text::clip_start;
use crate::tool::{Content, Output, ToolError};

const MAX_PRINTED_BYTES_IN_ERROR: usize = 4096;

pub(super) struct Script {
    printed: Vec<u8>,
}

impl Script {
    pub fn new(printed: Vec<u8>) -> Self {
        Self { printed }
    }

    /// Makes what was printed the start of the output.
    pub fn put_printed_first(&self, output: &mut Output) {
        output.content.retain(|piece| piece.size() > 0);
        if !self.printed.is_empty() {
            let text = String::from_utf8_lossy(&self.printed).into_owned();
            output.content.insert(0, Content::Text(text));
        } else if output.content.is_empty() {
            // Some providers refuse an empty result.
            output.content.push(Content::Text("(the script printed nothing)".into()));
        }
    }

    /// Adds what was printed and called. The calls come last, since a session cuts a long list.
    pub async fn explain(
        self,
        mut error: ToolError,
        made: &CallsMade,
        redactor: Arc<Redactor>,
    ) -> ToolError {
        let printed = offload::by_size(self.printed.len(), move || {
            let redacted = redactor.bytes(&self.printed);
            let text = String::from_utf8_lossy(&redacted);
            clip_start(text.trim_end(), MAX_PRINTED_BYTES_IN_ERROR).into_owned()
        });
        let printed = printed.await;
        if !printed.is_empty() {
            error.message += &format!("\n\nIt printed:\n{printed}");
        }
        if let Some(calls) = made.describe() {
            error.message += &format!("\n\n{calls}");
        }
        error
    }
}
