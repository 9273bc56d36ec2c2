//! Hostile calls in a process of their own, where what they leave behind can be counted.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolcell::{CallReport, ToolError, Toolbox, ToolboxBuilder};

use super::{error_of, report};
use crate::support::{Usage, is_alone};

/// The pool and the allocator keep some pages. The guests that test memory take far more.
const KEPT_MIB: usize = 40;

/// A toolbox with the hostile guest, and what the process held before any hostile call.
pub struct Watched {
    pub toolbox: Toolbox,
    pub before: Usage,
}

impl Watched {
    pub async fn new(builder: ToolboxBuilder) -> Self {
        assert!(is_alone(), "other tests would disturb the counts");
        let toolbox = builder.build().await.unwrap();
        good_call(&toolbox).await;
        Self::from_here(toolbox).await
    }

    /// Loaded code keeps a descriptor for its memory image, so each text plugin is called once.
    pub async fn with_code_loaded(self) -> Self {
        for tool in self.toolbox.tools().iter().filter(|tool| tool.plugin != "hostile") {
            let _ = self.toolbox.call(&tool.name, "{}").await;
        }
        Self::from_here(self.toolbox).await
    }

    async fn from_here(toolbox: Toolbox) -> Self {
        // Idle blocking threads end meanwhile.
        tokio::time::sleep(Duration::from_millis(30)).await;
        Self { toolbox, before: Usage::now() }
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> CallReport {
        let report = report(&self.toolbox, tool, arguments).await;
        self.recovers().await;
        report
    }

    pub async fn fails(&self, tool: &str, arguments: Value, code: &str) -> ToolError {
        error_of(&self.call(tool, arguments).await, code)
    }

    /// A good call succeeds, and memory, descriptors and threads come back to where they were.
    pub async fn recovers(&self) {
        good_call(&self.toolbox).await;
        let (before, start) = (self.before, Instant::now());
        loop {
            let now = Usage::now();
            if now.resident_mib <= before.resident_mib + KEPT_MIB
                && now.descriptors <= before.descriptors
                && now.threads <= before.threads
            {
                return;
            }
            assert!(start.elapsed() < Duration::from_secs(20), "{before:?} became {now:?}");
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
    }
}

/// A busy machine may not fit even this into a test's short `timeout`, which is retryable.
async fn good_call(toolbox: &Toolbox) {
    let call = || toolbox.call("echo", json!({"text": "well"}));
    let result = match call().await {
        Err(error) if error.retryable => call().await,
        result => result,
    };
    assert_eq!(result.unwrap().text(), "well");
}
