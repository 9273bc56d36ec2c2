//! A WebAssembly plugin as a backend: from its bytes to its manifest and code, through the cache.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::sync::OnceCell;

use super::engine::Engine;
use super::ironclaw::package::Package;
use super::linked::{Code, Described, Exports};
use super::program::Program;
use super::{Runtime, binary, instance};
use crate::backend::{Backend, Failure, Invocation, PluginError, Source};
use crate::tool::Output;
use crate::tool::manifest::Manifest;
use crate::util::lock;

/// Changes with what is checked or kept in a cached manifest.
const MANIFEST_FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), "-4");

/// What every copy of one plugin shares.
#[derive(Default)]
pub(super) struct Shared {
    manifest: OnceCell<Manifest>,
    code: OnceCell<Code>,
}

/// A plugin that has described itself. Its code is loaded on first use.
pub(crate) struct Component {
    digest: String,
    source: Source,
    runtime: Runtime,
    shared: Arc<Shared>,
    /// The shared manifest, with its one tool called after this copy's file.
    named: Option<Manifest>,
}

struct LoadedCode {
    code: Code,
    /// The cache holds it, so it need not stay in memory until it is called.
    is_cached: bool,
}

#[async_trait::async_trait]
impl Backend for Component {
    fn manifest(&self) -> &Manifest {
        self.named.as_ref().or(self.shared.manifest.get()).expect("`open` loads the manifest")
    }

    fn is_prepared(&self) -> bool {
        self.shared.code.initialized()
    }

    async fn prepare(&self) -> Result<(), PluginError> {
        let load = async || Ok(self.load_code().await?.code);
        self.shared.code.get_or_try_init(load).await.map(drop)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Output, Failure> {
        let code = self.shared.code.get().expect("`prepare` loads the code");
        let declared = self.manifest().tools.iter().find(|tool| tool.name == call.tool);
        instance::call(&self.runtime, code, declared.and_then(|tool| tool.id.as_deref()), call)
            .await
    }
}

impl Component {
    /// `name` is the plugin's, and `digest` is the SHA-256 of the source's bytes.
    pub async fn open(
        runtime: &Runtime,
        name: &str,
        source: Source,
        digest: &str,
    ) -> Result<Self, PluginError> {
        let shared = shared_by_digest(runtime, digest);
        let (digest, runtime) = (digest.into(), runtime.clone());
        let component = Self { digest, source, runtime, shared, named: None };
        let manifest =
            component.shared.manifest.get_or_try_init(|| component.load_manifest()).await?;
        Ok(Self { named: manifest.is_nameless.then(|| manifest.named(name)), ..component })
    }

    async fn load_manifest(&self) -> Result<Manifest, PluginError> {
        let cache = &self.runtime.0.cache;
        let key = format!("manifests/{}-{MANIFEST_FORMAT}", self.digest);
        if let Some(manifest) = cache.get(&key).and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Ok(manifest);
        }
        let LoadedCode { code, is_cached } = Box::pin(self.load_code()).await?;
        let mut manifest = Box::pin(self.describe(&code.exports)).await?;
        manifest.imports.clone_from(&code.imports);
        let manifest = tokio::task::spawn_blocking(move || checked(manifest)).await??;
        cache.put(&key, &serde_json::to_vec(&manifest).expect("a manifest is plain JSON"));
        if !is_cached {
            let _ = self.shared.code.set(code);
        }
        Ok(manifest)
    }

    async fn describe(&self, exports: &Exports) -> Described {
        let runtime = &self.runtime;
        match exports {
            Exports::Plugin(plugin) => {
                instance::describe(runtime, plugin, |plugin, store| plugin.describe(store).boxed())
                    .await
            }
            Exports::Typed(typed) => {
                let _slot = runtime.0.compiler.slot().await;
                let typed = typed.clone();
                self.with_bytes(move |wasm| typed.manifest(&wasm)).await
            }
            Exports::Program(_) => Ok(Program::manifest()),
            Exports::Extism(plugin) => {
                instance::describe(runtime, plugin, |plugin, store| plugin.describe(store).boxed())
                    .await
            }
            Exports::IronClaw(tool) => {
                let slot = runtime.0.compiler.slot().await;
                let package = self.with_bytes(|wasm| Package::read(&wasm)).await?;
                drop(slot);
                instance::describe(runtime, tool, |tool, store| {
                    tool.describe(store, package).boxed()
                })
                .await
            }
        }
    }

    /// Code is found by digest, so what runs is what was hashed, whatever has happened to the file.
    async fn load_code(&self) -> Result<LoadedCode, PluginError> {
        let engine = self.runtime.engine()?;
        let key = format!("code/{}-{:016x}", self.digest, engine.settings_hash);
        let cached = self.blocking(key.clone(), |runtime, key| {
            let Some(bytes) = runtime.0.cache.get(key) else { return Ok(None) };
            Ok(deserialize(runtime.engine()?, &bytes).ok())
        });
        if let Some(component) = cached.await? {
            return Ok(LoadedCode { code: Code::link(engine, &component)?, is_cached: true });
        }

        let compiler = &self.runtime.0.compiler;
        let _slot = compiler.slot().await;
        let wasm = self.with_bytes(|wasm| binary::check_kind(&wasm).map(|()| wasm)).await?;
        let label = match &self.source {
            Source::File(path, _) => format!("`{}`", path.display()),
            Source::Bytes(_) => "the plugin".into(),
        };
        let bytes = compiler.compile(engine.layout, wasm, &label).await?;
        let compiled = self.blocking(key, move |runtime, key| {
            let component = deserialize(runtime.engine()?, &bytes)?;
            let is_cached = runtime.0.cache.put(key, &bytes);
            runtime.0.cache.prune(key);
            Ok((component, is_cached))
        });
        let (component, is_cached) = compiled.await?;
        Ok(LoadedCode { code: Code::link(engine, &component)?, is_cached })
    }

    /// Works on the bytes that were hashed, away from the async threads.
    async fn with_bytes<T: Send + 'static>(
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

fn checked(mut manifest: Manifest) -> Described {
    if manifest.kind.is_foreign() {
        Manifest::check_tool_count(manifest.tools.len())?;
        manifest.skip_unusable();
        if manifest.tools.is_empty() {
            return Err(PluginError::NoneListed { skipped: manifest.skipped });
        }
    } else {
        manifest.check()?;
    }
    Ok(manifest)
}

fn shared_by_digest(runtime: &Runtime, digest: &str) -> Arc<Shared> {
    let mut components = lock(&runtime.0.components);
    if let Some(shared) = components.get(digest).and_then(std::sync::Weak::upgrade) {
        return shared;
    }
    // Sweeping only before the map grows keeps a large load linear.
    if components.len() == components.capacity() {
        components.retain(|_, shared| shared.strong_count() > 0);
    }
    let shared = Arc::<Shared>::default();
    components.insert(digest.into(), Arc::downgrade(&shared));
    shared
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
