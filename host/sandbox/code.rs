//! A plugin's machine code: from the cache, or else from the compiler.

use bytes::Bytes;

use super::engine::Engine;
use super::linked::Code;
use super::{Runtime, binary};
use crate::backend::{PluginError, Source};

/// One version of a plugin's file.
#[derive(Clone)]
pub(super) struct Wasm {
    pub runtime: Runtime,
    pub source: Source,
    /// The SHA-256 of the source's bytes.
    pub digest: String,
}

pub(super) struct LoadedCode {
    pub code: Code,
    /// The cache holds it, so it need not stay in memory until it is called.
    pub is_cached: bool,
}

impl Wasm {
    /// For a file that no toolbox offers.
    #[cfg(feature = "cli")]
    pub async fn alone(runtime: &Runtime, source: Source) -> Result<Self, PluginError> {
        let digest = runtime.digest(&source).await?;
        Ok(Self { runtime: runtime.clone(), source, digest })
    }

    pub fn code_key(&self) -> Result<String, PluginError> {
        Ok(format!("code/{}-{:016x}", self.digest, self.runtime.engine()?.settings_hash))
    }

    /// Code is found by digest, so what runs is what was hashed, whatever has happened to the file.
    pub async fn load_code(&self) -> Result<LoadedCode, PluginError> {
        let (engine, key) = (self.runtime.engine()?, self.code_key()?);
        let cached = self.blocking(key.clone(), |runtime, key| {
            let Some(bytes) = runtime.0.cache.get(key) else { return Ok(None) };
            Ok(deserialize(runtime.engine()?, &bytes).ok())
        });
        let (component, is_cached) = match cached.await? {
            Some(component) => (component, true),
            None => self.compile(key).await?,
        };
        Ok(LoadedCode { code: Code::link(engine, &component)?, is_cached })
    }

    /// Returns the code, and whether the cache now has it.
    async fn compile(
        &self,
        key: String,
    ) -> Result<(wasmtime::component::Component, bool), PluginError> {
        let _slot = self.runtime.0.compiler.slot().await;
        let wasm = self.with_bytes(|wasm| binary::check_kind(&wasm).map(|()| wasm)).await?;
        let label = match &self.source {
            Source::File(path, _) => format!("`{}`", path.display()),
            Source::Bytes(_) => "the plugin".into(),
        };
        let bytes = self.runtime.0.compiler.compile(&self.runtime, wasm, &key, &label).await?;
        self.blocking(key, move |runtime, key| {
            let (component, cache) = (deserialize(runtime.engine()?, &bytes)?, &runtime.0.cache);
            // A child process has stored it already, if it could.
            let is_cached =
                cache.get(key).is_some_and(|old| old == bytes) || cache.put(key, &bytes);
            cache.prune(key);
            Ok((component, is_cached))
        })
        .await
    }

    /// Works on the bytes that were hashed, away from the async threads.
    pub async fn with_bytes<T: Send + 'static>(
        &self,
        work: impl FnOnce(Bytes) -> Result<T, PluginError> + Send + 'static,
    ) -> Result<T, PluginError> {
        let wasm = self.source.read_expecting(&self.digest).await?;
        tokio::task::spawn_blocking(move || work(wasm)).await?
    }

    async fn blocking<T: Send + 'static>(
        &self,
        key: String,
        work: impl FnOnce(&Runtime, &str) -> Result<T, PluginError> + Send + 'static,
    ) -> Result<T, PluginError> {
        let runtime = self.runtime.clone();
        tokio::task::spawn_blocking(move || work(&runtime, &key)).await?
    }
}

#[allow(unsafe_code)]
fn deserialize(
    engine: &Engine,
    bytes: &[u8],
) -> Result<wasmtime::component::Component, PluginError> {
    // SAFETY: the bytes are wasmtime's own output: fresh from our compiler, or from a cache entry
    // that only this user can write and whose checksum has just been verified.
    let component = unsafe { wasmtime::component::Component::deserialize(&engine.wasmtime, bytes) };
    component.map_err(|error| PluginError::Unloadable(format!("{error:#}")))
}
