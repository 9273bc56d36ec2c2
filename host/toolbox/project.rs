//! The plugin of `toolcell dev`, which comes from a project's source and not from a file.

use std::path::PathBuf;
use std::sync::Arc;

use super::Inner;
use super::kinds::PluginFile;
use crate::backend::PluginError;
use crate::sandbox::Runtime;
use crate::util::lock;

#[async_trait::async_trait]
pub(crate) trait Project: Send + Sync {
    fn name(&self) -> &str;

    /// What its tools read or run outside the sandbox. No grant may let a call change that.
    fn trusted_paths(&self) -> Vec<PathBuf>;

    /// The plugin as its source now is, or `None` if that is what was last returned.
    async fn open_if_changed(&self, runtime: &Runtime) -> Option<Result<PluginFile, PluginError>>;
}

pub(super) struct Developed {
    pub source: Arc<dyn Project>,
    /// Held from a look at the source until it is on offer, so that no call slips in between.
    turn: tokio::sync::Mutex<()>,
}

#[cfg(feature = "cli")]
impl Developed {
    pub fn new(source: Arc<dyn Project>) -> Self {
        Self { source, turn: Default::default() }
    }
}

/// Puts the project's source on offer, if there is one. It goes on if its caller leaves.
pub(super) async fn catch_up(toolbox: &Arc<Inner>) {
    if toolbox.folders.project.is_some() {
        let _ = tokio::spawn(offer_if_changed(toolbox.clone())).await;
    }
}

async fn offer_if_changed(toolbox: Arc<Inner>) -> Option<()> {
    let project = toolbox.folders.project.as_ref()?;
    let _turn = project.turn.lock().await;
    let opened = project.source.open_if_changed(&toolbox.runtime).await?;
    lock(&toolbox.loader).replace(&toolbox, project.source.name(), opened);
    Some(())
}
