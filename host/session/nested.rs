//! A session as the way in for the calls that its tools make.

use std::sync::Arc;

use super::Session;
use crate::guard::Reads;
use crate::tool::Catalog;
use crate::toolbox::{Approvals, Arguments, CallOptions, CallReport, Entrance, Toolbox, User};

#[async_trait::async_trait]
impl Entrance for Session {
    fn toolbox(&self) -> &Toolbox {
        &self.toolbox
    }

    fn approvals(&self) -> &Approvals {
        &self.approvals
    }

    fn reads(&self) -> &Arc<Reads> {
        &self.reads
    }

    fn is_guarded(&self) -> bool {
        self.is_guarded
    }

    fn user(&self) -> Option<&User> {
        self.user.as_deref()
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.fixed_tools.clone().unwrap_or_else(|| self.toolbox.catalog_for(self.user()))
    }

    /// With no limit, reading on in a cut result gives all the rest.
    fn for_nested_calls(&self) -> Arc<dyn Entrance> {
        Arc::new(self.clone().max_result(usize::MAX))
    }

    async fn call_nested(
        &self,
        tool: &str,
        arguments: Arguments,
        options: CallOptions,
    ) -> CallReport {
        let call = self.prepare(tool, arguments).await;
        #[cfg(feature = "agent")]
        if let Some(failed) = &self.failed {
            return failed.run_nested(self, call, options).await;
        }
        self.run(call, options).await
    }
}
