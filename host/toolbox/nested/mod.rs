//! Calls that a running tool makes. Each goes back in by the way that its parent came.

mod clock;
mod parent;
mod replayed;
mod running;

use std::sync::Arc;

pub(crate) use self::parent::Parent;
pub(super) use self::replayed::ReplayedCalls;
pub(super) use self::running::RunningCalls;
use super::{Approvals, Arguments, CallOptions, CallReport, Toolbox, User};
use crate::guard::Reads;
use crate::tool::Catalog;

/// What a call came through: a session, or the toolbox itself.
#[async_trait::async_trait]
pub(crate) trait Entrance: Send + Sync {
    fn toolbox(&self) -> &Toolbox;

    fn approvals(&self) -> &Approvals;

    /// The sensitive places that its calls have read.
    fn reads(&self) -> &Arc<Reads>;

    fn is_guarded(&self) -> bool;

    /// Whose calls they are, on a server that has users.
    fn user(&self) -> Option<&User>;

    /// The tools that can be called through it.
    fn catalog(&self) -> Arc<Catalog>;

    /// The same entrance, as a running tool gets it.
    fn for_nested_calls(&self) -> Arc<dyn Entrance>;

    async fn call_nested(
        &self,
        tool: &str,
        arguments: Arguments,
        options: CallOptions,
    ) -> CallReport;
}

#[async_trait::async_trait]
impl Entrance for Toolbox {
    fn toolbox(&self) -> &Toolbox {
        self
    }

    fn approvals(&self) -> &Approvals {
        &self.0.approvals
    }

    fn reads(&self) -> &Arc<Reads> {
        &self.0.reads
    }

    fn is_guarded(&self) -> bool {
        self.0.is_guarded
    }

    fn user(&self) -> Option<&User> {
        None
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.catalog_for(None)
    }

    fn for_nested_calls(&self) -> Arc<dyn Entrance> {
        Arc::new(self.clone())
    }

    async fn call_nested(
        &self,
        tool: &str,
        arguments: Arguments,
        options: CallOptions,
    ) -> CallReport {
        self.call_unrepaired(tool, arguments, options).await
    }
}
