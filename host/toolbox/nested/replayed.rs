//! A replayed call's calls to other tools. None is run: each ends as it did, and in the same order.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::Parent;
use crate::activity::{CallableTool, CallsMade, RecordedCall, Tape};
use crate::backend::{Calls, EndedCall};
use crate::tool::{ErrorCode, ToolError};
use crate::toolbox::Toolbox;

pub(crate) struct ReplayedCalls {
    parent: Arc<Parent>,
    toolbox: Toolbox,
    tape: Arc<Tape>,
    next_id: u32,
    waits: u64,
    /// By the policy as it is now.
    refused: HashMap<u32, ToolError>,
}

impl ReplayedCalls {
    pub fn new(parent: Arc<Parent>, toolbox: Toolbox, tape: Arc<Tape>) -> Self {
        Self { parent, toolbox, tape, next_id: 0, waits: 0, refused: HashMap::new() }
    }
}

#[async_trait::async_trait]
impl Calls for ReplayedCalls {
    fn tools(&mut self) -> Vec<CallableTool> {
        self.tape.edit_calls(|recorded| recorded.tools.clone())
    }

    fn start(&mut self, tool: &str, arguments: String) -> Result<u32, ToolError> {
        let is_it = |call: &mut RecordedCall| call.is(tool, &arguments);
        let Some(call) = self.tape.edit_calls(|recorded| recorded.started.pop_front_if(is_it))
        else {
            self.tape.note_unrecorded_call(tool, &arguments);
            let message = "the recording does not have this call";
            return Err(ToolError::permanent(ErrorCode::HOST_ERROR, message));
        };
        let id = self.next_id;
        self.next_id += 1;
        if let Some(refusal) = call.refusal {
            return Err(refusal);
        }
        if let Ok(offered) = self.toolbox.find(tool)
            && let Err(refusal) = self.parent.admit(&offered.tool)
        {
            self.refused.insert(id, refusal);
        }
        Ok(id)
    }

    fn cancel(&mut self, _: u32) {}

    async fn wait(&mut self, timeout: Option<Duration>) -> Option<EndedCall> {
        let (wait, next_id) = (self.waits, self.next_id);
        self.waits += 1;
        let ended = self.tape.edit_calls(|recorded| {
            // A wait with no timeout is early only if the plugin has changed.
            recorded
                .ended
                .pop_front_if(|end| end.id < next_id && (end.wait <= wait || timeout.is_none()))
        })?;
        let id = ended.id;
        Some(EndedCall { id, outcome: self.refused.remove(&id).map_or(ended.into_outcome(), Err) })
    }

    async fn drain(&mut self) {}

    async fn finish(&mut self) -> CallsMade {
        self.tape.edit_calls(|recorded| std::mem::take(&mut recorded.made))
    }
}
