//! How a running call reaches other tools.

use std::sync::Arc;
use std::time::Duration;

use crate::activity::{CallableTool, CallsMade};
use crate::tool::{Output, ToolError};

/// The backend uses it while the tool runs, and the toolbox afterwards.
pub(crate) type SharedCalls = Arc<tokio::sync::Mutex<dyn Calls>>;

/// The nested calls of one call whose policy has `[calls]`.
#[async_trait::async_trait]
pub(crate) trait Calls: Send {
    /// The tools that it may call. The list stays the same for the whole call.
    fn tools(&mut self) -> Vec<CallableTool>;

    /// Returns the new call's id, unless that would be one more than `max`.
    fn start(&mut self, tool: &str, arguments: String) -> Result<u32, ToolError>;

    fn cancel(&mut self, id: u32);

    /// The next call to end. `None` if the time runs out, or no call is left.
    async fn wait(&mut self, timeout: Option<Duration>) -> Option<EndedCall>;

    /// Waits for every call that is left, and drops its outcome.
    async fn drain(&mut self);

    /// Stops what is left, and waits so that each call gets its last event.
    async fn finish(&mut self) -> CallsMade;
}

pub(crate) struct EndedCall {
    pub id: u32,
    pub outcome: Result<Output, ToolError>,
}
