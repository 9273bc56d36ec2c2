//! The kinds of plugin, and which backend opens each.

use std::sync::Arc;

use super::file_type::FileType;
use crate::backend::{Backend, PluginError, Source};
use crate::policy::Pin;
use crate::sandbox::{Component, Runtime};
use crate::service::mcp;
use crate::service::openapi::{Api, Description};

/// One version of a plugin's file, opened by its backend.
#[derive(Clone)]
pub(crate) struct PluginFile {
    /// The file's SHA-256.
    pub digest: String,
    pub backend: Arc<dyn Backend>,
}

/// Opens a plugin, if it matches `pin`, the policy's `sha256`, and makes sure that it can be used.
pub(crate) async fn open(
    runtime: &Runtime,
    name: &str,
    source: Source,
    pin: &Pin,
) -> Result<PluginFile, PluginError> {
    open_as(type_of(&source), runtime, name, source, pin).await
}

/// The same, for bytes that have no file's name to tell their type.
pub(crate) async fn open_as(
    file_type: FileType,
    runtime: &Runtime,
    name: &str,
    source: Source,
    pin: &Pin,
) -> Result<PluginFile, PluginError> {
    let file = open_backend(file_type, runtime, name, source, pin).await?;
    file.backend.verify().await?;
    Ok(file)
}

/// Opens it as far as is needed to know its tools.
pub(super) async fn open_unverified(
    runtime: &Runtime,
    name: &str,
    source: Source,
    pin: &Pin,
) -> Result<PluginFile, PluginError> {
    open_backend(type_of(&source), runtime, name, source, pin).await
}

fn type_of(source: &Source) -> FileType {
    match source {
        Source::File(path, _) => FileType::of(path).map_or(FileType::Wasm, |(_, known)| known),
        Source::Bytes(_) => FileType::Wasm,
    }
}

/// The file may change at any time, so it is read only with [`Source::read_expecting`].
async fn open_backend(
    file_type: FileType,
    runtime: &Runtime,
    name: &str,
    source: Source,
    pin: &Pin,
) -> Result<PluginFile, PluginError> {
    let digest = runtime.digest(&source).await?;
    if !pin.allows(&digest) {
        return Err(PluginError::WrongDigest { digest, pin: pin.clone() });
    }
    let backend: Arc<dyn Backend> = match file_type {
        FileType::Wasm => Arc::new(Component::open(runtime, name, source, &digest).await?),
        FileType::OpenApi(syntax) => {
            let (format, timeout) =
                (format!("{}-{syntax:?}", Api::FORMAT), runtime.compile_timeout());
            let read = move |file: &[u8]| Api::read(file, syntax, timeout);
            Arc::new(Description::new(
                name,
                runtime.read_once(&source, &digest, &format, read).await?,
            ))
        }
        FileType::Mcp => {
            let pinned =
                runtime.read_once(&source, &digest, mcp::Pinned::FORMAT, mcp::Pinned::read);
            Arc::new(mcp::Server::new(name, pinned.await?.manifest().into()))
        }
    };
    Ok(PluginFile { digest, backend })
}
