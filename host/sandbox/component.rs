//! A WebAssembly plugin as a backend: from its bytes to its manifest and code, through the cache.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures_util::FutureExt;
use tokio::sync::OnceCell;

use super::code::{LoadedCode, Wasm};
use super::ironclaw::package::Package;
use super::linked::{Code, Described, Exports};
use super::program::Program;
use super::{Runtime, instance, listing};
use crate::backend::{Backend, Failure, Invocation, PluginError, Source};
use crate::tool::Output;
use crate::tool::manifest::Manifest;
use crate::util::lock;

/// Changes with what is checked or kept in a cached manifest.
const MANIFEST_FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), "-4");

/// What every copy of one plugin shares.
#[derive(Default)]
pub(super) struct Shared {
    manifest: OnceCell<Known>,
    code: OnceCell<Code>,
    compiling: Arc<tokio::sync::Mutex<()>>,
    /// Set once the code has been found to be as a listing said.
    verified: OnceCell<()>,
    last_failure: Mutex<Option<Failed>>,
}

enum Known {
    Described(Manifest),
    /// From its custom section, with nothing compiled.
    Listed(Manifest),
}

/// A check of a listing that failed. It is costly, so calls must not each repeat it.
struct Failed {
    cause: String,
    count: u32,
    retry_at: Option<Instant>,
}

/// A plugin that has said what its tools are. Its code is loaded on first use.
pub(crate) struct Component {
    wasm: Wasm,
    shared: Arc<Shared>,
    /// The shared manifest, with its one tool called after this copy's file.
    named: Option<Manifest>,
}

#[async_trait::async_trait]
impl Backend for Component {
    fn manifest(&self) -> &Manifest {
        let (Known::Described(shared) | Known::Listed(shared)) = self.known();
        self.named.as_ref().unwrap_or(shared)
    }

    fn is_verified(&self) -> bool {
        matches!(self.known(), Known::Described(_)) || self.shared.verified.initialized()
    }

    async fn verify(&self) -> Result<(), PluginError> {
        let Known::Listed(listed) = self.known() else { return Ok(()) };
        self.shared.verified.get_or_try_init(|| self.check_unless_failed(listed)).await.map(drop)
    }

    fn is_prepared(&self) -> bool {
        self.shared.code.initialized()
    }

    async fn prepare(&self) -> Result<(), PluginError> {
        self.verify().await?;
        let load = async || Ok(self.wasm.load_code().await?.code);
        self.shared.code.get_or_try_init(load).await.map(drop)
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Output, Failure> {
        let code = self.shared.code.get().expect("`prepare` loads the code");
        let declared = self.manifest().tools.iter().find(|tool| tool.name == call.tool);
        let id = declared.and_then(|tool| tool.id.as_deref());
        instance::call(&self.wasm.runtime, code, id, call).await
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
        let turn = shared.compiling.clone();
        let wasm = Wasm { runtime: runtime.clone(), source, digest: digest.into(), turn };
        let component = Self { wasm, shared, named: None };
        component.shared.manifest.get_or_try_init(|| component.load_manifest()).await?;
        let manifest = component.manifest();
        Ok(Self { named: manifest.is_nameless.then(|| manifest.named(name)), ..component })
    }

    fn known(&self) -> &Known {
        self.shared.manifest.get().expect("`open` loads the manifest")
    }

    async fn load_manifest(&self) -> Result<Known, PluginError> {
        let runtime = &self.wasm.runtime.0;
        let cached = runtime.cache.get(&self.manifest_key());
        if let Some(manifest) = cached.and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(Known::Described(manifest));
        }
        let slot = runtime.reading.acquire().await;
        let listed = self.wasm.with_bytes(|wasm| Ok(listing::read(&wasm))).await?;
        drop(slot);
        match listed {
            Some(manifest) => Ok(Known::Listed(manifest)),
            None => Box::pin(self.describe_and_keep(None)).await.map(Known::Described),
        }
    }

    async fn check_unless_failed(&self, listed: &Manifest) -> Result<(), PluginError> {
        let failures = match &*lock(&self.shared.last_failure) {
            Some(failed) if failed.retry_at.is_none_or(|at| at > Instant::now()) => {
                return Err(PluginError::AsBefore(failed.cause.clone()));
            }
            last => last.as_ref().map_or(0, |failed| failed.count),
        };
        let checked = Box::pin(self.describe_and_keep(Some(listed))).await;
        checked.map(drop).inspect_err(|fault| {
            let retry_at = fault.retry_delay(failures).map(|delay| Instant::now() + delay);
            let failed = Failed { cause: fault.to_string(), count: failures + 1, retry_at };
            *lock(&self.shared.last_failure) = Some(failed);
        })
    }

    /// Compiles the plugin, and caches what it says of itself if that is as it was `listed`.
    async fn describe_and_keep(&self, listed: Option<&Manifest>) -> Described {
        let LoadedCode { code, is_cached } = self.wasm.load_code().await?;
        let mut manifest = self.describe(&code.exports).await?;
        manifest.imports.clone_from(&code.imports);
        let manifest = tokio::task::spawn_blocking(move || checked(manifest)).await??;
        if listed.is_some_and(|listed| !listing::is_true_to(listed, &manifest)) {
            return Err(PluginError::NotAsListed);
        }
        let json = serde_json::to_vec(&manifest).expect("a manifest is plain JSON");
        self.wasm.runtime.0.cache.put(&self.manifest_key(), &json);
        if !is_cached {
            let _ = self.shared.code.set(code);
        }
        Ok(manifest)
    }

    fn manifest_key(&self) -> String {
        format!("manifests/{}-{MANIFEST_FORMAT}", self.wasm.digest)
    }

    async fn describe(&self, exports: &Exports) -> Described {
        let runtime = &self.wasm.runtime;
        match exports {
            Exports::Plugin(plugin) => instance::describe_own(runtime, plugin).await,
            Exports::Typed(typed) => {
                let _slot = runtime.0.reading.acquire().await;
                let typed = typed.clone();
                self.wasm.with_bytes(move |wasm| typed.manifest(&wasm)).await
            }
            Exports::Program(_) => Ok(Program::manifest()),
            Exports::Extism(plugin) => {
                instance::describe(runtime, plugin, |plugin, store| plugin.describe(store).boxed())
                    .await
            }
            Exports::IronClaw(tool) => {
                let slot = runtime.0.reading.acquire().await;
                let package = self.wasm.with_bytes(|wasm| Package::read(&wasm)).await?;
                drop(slot);
                instance::describe(runtime, tool, |tool, store| {
                    tool.describe(store, package).boxed()
                })
                .await
            }
        }
    }
}

pub(super) fn checked(mut manifest: Manifest) -> Described {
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
