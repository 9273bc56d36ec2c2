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
const MANIFEST_FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), "-6");

/// What every copy of one plugin shares.
#[derive(Default)]
pub(super) struct Shared {
    manifest: OnceCell<Known>,
    code: OnceCell<Code>,
    /// Held while it is compiled.
    turn: Arc<tokio::sync::Mutex<()>>,
    check: Mutex<Check>,
}

enum Known {
    Described(Manifest),
    /// From its custom section, with nothing compiled.
    Listed(Manifest),
}

/// Of a listing, against what the code says.
#[derive(Default)]
enum Check {
    #[default]
    NotMade,
    Passed,
    /// It is costly, so calls must not each repeat it.
    Failed {
        cause: String,
        hint: Option<&'static str>,
        count: u32,
        retry_at: Option<Instant>,
    },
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
        matches!(self.known(), Known::Described(_))
            || matches!(*lock(&self.shared.check), Check::Passed)
    }

    async fn verify(&self) -> Result<(), PluginError> {
        if self.is_verified() {
            return Ok(());
        }
        self.to_the_end(async |component| component.check_listing().await).await
    }

    fn is_prepared(&self) -> bool {
        self.shared.code.initialized()
    }

    async fn prepare(&self) -> Result<(), PluginError> {
        self.to_the_end(async |component| {
            component.check_listing().await?;
            let load = async || Ok(component.wasm.load_code().await?.code);
            component.shared.code.get_or_try_init(load).await.map(drop)
        })
        .await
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
        let wasm = Wasm { runtime: runtime.clone(), source, digest: digest.into() };
        let component = Self { wasm, shared, named: None };
        if let Some(known) = component.cached_manifest() {
            let _ = component.shared.manifest.set(known);
        }
        if !component.shared.manifest.initialized() {
            let loading = component.to_the_end(async |component| {
                let known = &component.shared.manifest;
                known.get_or_try_init(|| component.load_manifest()).await.map(drop)
            });
            loading.await?;
        }
        let manifest = component.manifest();
        Ok(Self { named: manifest.is_nameless.then(|| manifest.named(name)), ..component })
    }

    fn known(&self) -> &Known {
        self.shared.manifest.get().expect("`open` loads the manifest")
    }

    /// Does work that may compile. It goes on if its caller leaves, and the next caller waits for it.
    async fn to_the_end<Work>(&self, work: impl FnOnce(Self) -> Work) -> Result<(), PluginError>
    where
        Work: Future<Output = Result<(), PluginError>> + Send + 'static,
    {
        let turn = self.shared.turn.clone().lock_owned().await;
        let work = work(Self { wasm: self.wasm.clone(), shared: self.shared.clone(), named: None });
        tokio::spawn(Box::pin(work).inspect(move |_| drop(turn))).await?
    }

    fn cached_manifest(&self) -> Option<Known> {
        let cached =
            |key: String| serde_json::from_slice(&self.wasm.runtime.0.cache.get(&key)?).ok();
        let described = cached(self.manifest_key()).map(Known::Described);
        described.or_else(|| cached(self.listing_key()).map(Known::Listed))
    }

    async fn load_manifest(&self) -> Result<Known, PluginError> {
        let slot = self.wasm.runtime.0.reading.acquire().await;
        let listed = self.wasm.with_bytes(|wasm| Ok(listing::read(&wasm))).await?;
        drop(slot);
        let Some(manifest) = listed else {
            return self.describe_and_keep(None).await.map(Known::Described);
        };
        self.keep(&self.listing_key(), &manifest);
        Ok(Known::Listed(manifest))
    }

    async fn check_listing(&self) -> Result<(), PluginError> {
        let Known::Listed(listed) = self.known() else { return Ok(()) };
        let failures = match &*lock(&self.shared.check) {
            Check::Passed => return Ok(()),
            Check::NotMade => 0,
            Check::Failed { retry_at: Some(at), count, .. } if *at <= Instant::now() => *count,
            Check::Failed { cause, hint, retry_at, .. } => {
                return Err(PluginError::AsBefore {
                    cause: cause.clone(),
                    hint: *hint,
                    retry_at: *retry_at,
                });
            }
        };
        let checked = self.describe_and_keep(Some(listed)).await;
        *lock(&self.shared.check) = match &checked {
            Ok(_) => Check::Passed,
            Err(fault) => Check::Failed {
                cause: fault.to_string(),
                hint: fault.hint(),
                count: failures + 1,
                retry_at: fault.retry_delay(failures).map(|delay| Instant::now() + delay),
            },
        };
        checked.map(drop)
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
        self.keep(&self.manifest_key(), &manifest);
        if !is_cached {
            let _ = self.shared.code.set(code);
        }
        Ok(manifest)
    }

    fn keep(&self, key: &str, manifest: &Manifest) {
        let json = serde_json::to_vec(manifest).expect("a manifest is plain JSON");
        self.wasm.runtime.0.cache.put(key, &json);
    }

    fn listing_key(&self) -> String {
        self.manifest_key() + "-listed"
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
