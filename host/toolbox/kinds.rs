//! The kinds of plugin: which files count as one, and which backend opens each.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::backend::{Backend, PluginError, Source};
use crate::policy::{Pin, Policy, PolicyError};
use crate::sandbox::{Component, Runtime};

const EXTENSION: &str = "wasm";

/// One version of a plugin's file, opened by its backend.
#[derive(Clone)]
pub(crate) struct PluginFile {
    /// The file's SHA-256.
    pub digest: String,
    pub backend: Arc<dyn Backend>,
}

/// The name of the plugin in this file, or `None` if files of its kind are not plugins.
pub(crate) fn plugin_name(file: &Path) -> Option<String> {
    if file.extension()? != EXTENSION {
        return None;
    }
    Some(file.file_stem()?.to_string_lossy().into_owned())
}

/// The file in `folder` that holds the plugin of this name.
pub(crate) fn plugin_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.{EXTENSION}"))
}

/// Opens a plugin, if it matches `pin`, the policy's `sha256`, and makes sure that it can be used.
pub(crate) async fn open(
    runtime: &Runtime,
    name: &str,
    source: Source,
    pin: &Pin,
) -> Result<PluginFile, PluginError> {
    let file = open_unverified(runtime, name, source, pin).await?;
    file.backend.verify().await?;
    Ok(file)
}

/// Opens it as far as is needed to know its tools. The file may change at any time, so a backend
/// reads it only with [`Source::read_expecting`].
pub(super) async fn open_unverified(
    runtime: &Runtime,
    name: &str,
    source: Source,
    pin: &Pin,
) -> Result<PluginFile, PluginError> {
    let digest = runtime.digest(&source).await?;
    if !pin.allows(&digest) {
        return Err(PluginError::WrongDigest { digest, pin: pin.clone() });
    }
    let backend = Arc::new(Component::open(runtime, name, source, &digest).await?);
    Ok(PluginFile { digest, backend })
}

impl PluginFile {
    /// Refuses a policy that says something which does not apply to this plugin.
    pub fn check_policy(&self, policy: &Policy) -> Result<(), PolicyError> {
        policy.check_kind(self.backend.manifest().kind)?;
        policy.tools.check_names(&self.backend.manifest().tool_names())
    }
}
