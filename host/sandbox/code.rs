//! From a plugin's bytes to its manifest and its runnable code, through the cache.

use std::fs::Metadata;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::engine::Engine;
use super::linked::{Code, Exports};
use super::{Runtime, binary, lock, run};
use crate::tool::manifest::Manifest;

pub(crate) const MAX_PLUGIN_BYTES: u64 = 256 << 20;

/// A file can change again within its timestamp's resolution, which is coarse on some file systems.
const SETTLE_TIME: Duration = Duration::from_secs(2);
/// Changes with what is checked or kept in a cached manifest.
const MANIFEST_FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), "-2");

#[derive(Clone)]
pub(crate) enum Source {
    File(PathBuf, Stamp),
    Bytes(Bytes),
}

/// A file's metadata. It differs whenever the file's bytes may.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stamp {
    size: u64,
    changed: SystemTime,
    identity: (u64, u64),
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self, String> {
        let metadata = path.metadata().map_err(|error| format!("cannot read it: {error}"))?;
        if !metadata.is_file() {
            return Err("it is not a regular file".into());
        }
        Ok(Self::from_metadata(&metadata))
    }

    /// The status-change time, unlike the modification time, cannot be set back.
    #[cfg(unix)]
    fn from_metadata(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let since_epoch =
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        let identity = (metadata.dev(), metadata.ino());
        Self { size: metadata.len(), changed: SystemTime::UNIX_EPOCH + since_epoch, identity }
    }

    #[cfg(not(unix))]
    fn from_metadata(metadata: &Metadata) -> Self {
        let changed = metadata.modified().unwrap_or_else(|_| SystemTime::now());
        Self { size: metadata.len(), changed, identity: (0, 0) }
    }
}

impl Source {
    pub fn stamp(&self) -> Option<&Stamp> {
        match self {
            Self::File(_, stamp) => Some(stamp),
            Self::Bytes(_) => None,
        }
    }

    /// The bytes and their digest.
    async fn read(&self) -> Result<(Bytes, String), String> {
        let source = self.clone();
        let read = move || {
            let bytes = source.read_bounded()?;
            let digest = hex::encode(Sha256::digest(&bytes));
            Ok((bytes, digest))
        };
        tokio::task::spawn_blocking(read).await.map_err(|error| error.to_string())?
    }

    fn read_bounded(&self) -> Result<Bytes, String> {
        let bytes = match self {
            Self::Bytes(bytes) => Some(bytes.clone()),
            Self::File(_, stamp) if stamp.size > MAX_PLUGIN_BYTES => None,
            Self::File(path, _) => {
                let mut bytes = Vec::new();
                std::fs::File::open(path)
                    .and_then(|file| file.take(MAX_PLUGIN_BYTES + 1).read_to_end(&mut bytes))
                    .map_err(|error| format!("cannot read it: {error}"))?;
                Some(bytes.into())
            }
        };
        let bytes = bytes.filter(|bytes| bytes.len() as u64 <= MAX_PLUGIN_BYTES);
        bytes.ok_or_else(|| "it is over the limit of 256 MiB".into())
    }

    /// Where the cache keeps this file's digest, if its stamp can be relied on.
    fn digest_key(&self) -> Option<String> {
        let Self::File(path, stamp) = self else { return None };
        let settled = stamp.changed.elapsed().is_ok_and(|age| age > SETTLE_TIME);
        let name = Sha256::digest(format!("{:?} {stamp:?}", std::path::absolute(path).ok()?));
        settled.then(|| format!("digests/{}", hex::encode(name)))
    }
}

/// What every copy of one plugin shares.
#[derive(Default)]
pub(super) struct Shared {
    manifest: OnceCell<Manifest>,
    code: OnceCell<Code>,
}

/// A plugin that has described itself. Its code is loaded on first use.
#[derive(Clone)]
pub(crate) struct Component {
    pub digest: String,
    source: Source,
    runtime: Runtime,
    shared: Arc<Shared>,
}

impl Component {
    /// Nothing is compiled or run unless the bytes match `pin`.
    pub async fn open(
        runtime: &Runtime,
        source: Source,
        pin: Option<&str>,
    ) -> Result<Self, String> {
        let digest = digest(runtime, &source).await?;
        check_pin(&digest, pin)?;
        let shared = {
            let mut components = lock(&runtime.0.components);
            components.get(&digest).and_then(std::sync::Weak::upgrade).unwrap_or_else(|| {
                // Sweeping only before the map grows keeps a large load linear.
                if components.len() == components.capacity() {
                    components.retain(|_, shared| shared.strong_count() > 0);
                }
                let shared = Arc::<Shared>::default();
                components.insert(digest.clone(), Arc::downgrade(&shared));
                shared
            })
        };
        let component = Self { digest, source, runtime: runtime.clone(), shared };
        component.shared.manifest.get_or_try_init(|| component.load_manifest()).await?;
        Ok(component)
    }

    pub fn manifest(&self) -> &Manifest {
        self.shared.manifest.get().expect("`open` loads the manifest")
    }

    pub fn check_pin(&self, pin: Option<&str>) -> Result<(), String> {
        check_pin(&self.digest, pin)
    }

    pub fn is_loaded(&self) -> bool {
        self.shared.code.initialized()
    }

    /// Makes the code ready to run.
    pub async fn load(&self) -> Result<(), String> {
        self.code().await.map(drop)
    }

    pub(super) async fn code(&self) -> Result<&Code, String> {
        let load = || Box::pin(async { Ok::<_, String>(self.load_code().await?.0) });
        self.shared.code.get_or_try_init(load).await
    }

    pub(super) fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    async fn load_manifest(&self) -> Result<Manifest, String> {
        let cache = &self.runtime.0.cache;
        let key = format!("manifests/{}-{MANIFEST_FORMAT}", self.digest);
        if let Some(manifest) = cache.get(&key).and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Ok(manifest);
        }
        let (code, is_cached) = Box::pin(self.load_code()).await?;
        let mut manifest = match &code.exports {
            Exports::Plugin(plugin) => Box::pin(run::describe(&self.runtime, plugin)).await?,
            Exports::Typed(typed) => {
                let (typed, _slot) = (typed.clone(), self.runtime.0.compiler.slot().await);
                self.with_bytes(move |wasm| typed.manifest(&wasm)).await??
            }
        };
        manifest.imports.clone_from(&code.imports);
        let checked = tokio::task::spawn_blocking(move || manifest.check().map(|()| manifest));
        let manifest = checked.await.map_err(|_| "its schemas could not be checked")??;
        cache.put(&key, &serde_json::to_vec(&manifest).map_err(|error| error.to_string())?);
        if !is_cached {
            let _ = self.shared.code.set(code);
        }
        Ok(manifest)
    }

    /// The code, and whether the cache holds it. Code is found by digest, so what runs is what was
    /// hashed, whatever has happened to the file since.
    async fn load_code(&self) -> Result<(Code, bool), String> {
        let engine = self.runtime.engine()?;
        let key = format!("code/{}-{:016x}", self.digest, engine.settings_hash);
        let cached = self.blocking(key.clone(), |runtime, key| {
            let Some(bytes) = runtime.0.cache.get(key) else { return Ok(None) };
            Ok(deserialize(runtime.engine()?, &bytes).ok())
        });
        if let Some(component) = cached.await? {
            return Ok((Code::link(engine, &component)?, true));
        }

        let compiler = &self.runtime.0.compiler;
        let _slot = compiler.slot().await;
        let wasm = self.with_bytes(|wasm| binary::check_kind(&wasm).map(|()| wasm)).await??;
        let label = match &self.source {
            Source::File(path, _) => format!("`{}`", path.display()),
            Source::Bytes(_) => "the plugin".into(),
        };
        let bytes = compiler.compile(engine, wasm, &label).await?;
        let compiled = self.blocking(key, move |runtime, key| {
            let component = deserialize(runtime.engine()?, &bytes)?;
            Ok((component, runtime.0.cache.put(key, &bytes)))
        });
        let (component, is_cached) = compiled.await?;
        Ok((Code::link(engine, &component)?, is_cached))
    }

    /// Works on the bytes that were hashed, away from the async threads.
    async fn with_bytes<T: Send + 'static>(
        &self,
        work: impl FnOnce(Bytes) -> T + Send + 'static,
    ) -> Result<T, String> {
        let (wasm, digest) = self.source.read().await?;
        if digest != self.digest {
            return Err("it changed while it was being loaded".into());
        }
        tokio::task::spawn_blocking(move || work(wasm))
            .await
            .map_err(|_| "it could not be read".into())
    }

    async fn blocking<T: Send + 'static>(
        &self,
        key: String,
        work: impl FnOnce(&Runtime, &str) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let runtime = self.runtime.clone();
        let done = tokio::task::spawn_blocking(move || work(&runtime, &key)).await;
        done.map_err(|error| error.to_string())?
    }
}

async fn digest(runtime: &Runtime, source: &Source) -> Result<String, String> {
    let (cache, key) = (&runtime.0.cache, source.digest_key());
    if let Some(digest) = key.as_ref().and_then(|key| String::from_utf8(cache.get(key)?).ok()) {
        return Ok(digest);
    }
    let _slot = runtime.0.compiler.slot().await;
    let (_, digest) = source.read().await?;
    if let Some(key) = key {
        cache.put(&key, digest.as_bytes());
    }
    Ok(digest)
}

fn check_pin(digest: &str, pin: Option<&str>) -> Result<(), String> {
    match pin {
        Some(pin) if pin != digest => Err(format!(
            "its SHA-256 is {digest}, but its policy has `sha256 = \"{pin}\"`\n\
             hint: if you trust this file, put its digest in the policy"
        )),
        _ => Ok(()),
    }
}

#[allow(unsafe_code)]
fn deserialize(engine: &Engine, bytes: &[u8]) -> Result<wasmtime::component::Component, String> {
    // SAFETY: the bytes are wasmtime's own output: fresh from our compiler, or from a cache entry
    // that only this user can write and whose checksum has just been verified.
    let component = unsafe { wasmtime::component::Component::deserialize(&engine.wasmtime, bytes) };
    component.map_err(|error| format!("its code cannot be loaded: {error:#}"))
}
