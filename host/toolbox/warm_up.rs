//! Compiles the plugins that the first load only listed, while a server waits for calls.

use std::sync::Weak;
use std::time::Duration;

use super::Inner;
use crate::util::lock;

/// A client's first call often follows its listing at once, and should have the cores to itself.
const DELAY: Duration = Duration::from_secs(2);

/// One plugin at a time, so that a call which needs another finds the compiler free.
pub(super) async fn warm_up(toolbox: Weak<Inner>) -> Option<()> {
    tokio::time::sleep(DELAY).await;
    let mut plugins = lock(&toolbox.upgrade()?.loader).published();
    plugins.retain(|plugin| !plugin.backend.is_verified());
    for plugin in plugins {
        let file = toolbox.upgrade()?.folders.plugin_label(&plugin.name);
        if let Err(fault) = plugin.backend.verify().await {
            fault.after(&format!("`{file}` cannot be called")).warn();
        }
    }
    Some(())
}
