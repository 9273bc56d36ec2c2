//! What toolboxes share: the engine, compiled code, and the bound on calls.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::cache::Cache;
use super::compile::Compiler;
use super::component::Shared;
use super::engine::Engine;
use super::queue::CallQueue;
use crate::backend::{PluginError, Source};
use crate::util::descriptor_limit;

/// Instances kept free for `describe`, so that busy calls cannot hold up a load.
const DESCRIBE_SLOTS: usize = 8;
/// How many plugins are in memory at once to be hashed or looked into.
const READING_SLOTS: usize = 3;
const MAX_CONCURRENCY: usize = 1024;
/// Each slot reserves 32 GiB of addresses.
const MAX_NESTED_CONCURRENCY: usize = 256;
const DEFAULT_CACHE_BYTES: u64 = 1 << 30;

/// Compiles and runs plugins for any number of toolboxes. Clones share everything.
#[derive(Clone)]
pub struct Runtime(pub(super) Arc<Inner>);

pub(super) struct Inner {
    engine: OnceLock<wasmtime::Result<Engine>>,
    pub cache: Cache,
    pub compiler: Compiler,
    queue: CallQueue,
    pub describing: Semaphore,
    pub reading: Semaphore,
    /// Loaded plugins by digest. Code is freed with the last toolbox that has it.
    pub components: Mutex<HashMap<String, Weak<Shared>>>,
    open_files_per_call: usize,
}

impl Runtime {
    /// Starts from the defaults that [`RuntimeBuilder`]'s methods state.
    pub fn builder() -> RuntimeBuilder {
        let cache = std::env::var_os("TOOLCELL_CACHE").filter(|dir| !dir.is_empty());
        RuntimeBuilder {
            cache: cache.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("toolcell"))),
            cache_size: DEFAULT_CACHE_BYTES,
            compiler: None,
            compile_timeout: Duration::from_mins(3),
            max_concurrent: 64,
            max_queued: 1024,
        }
    }

    pub(crate) fn cache_dir(&self) -> Option<&std::path::Path> {
        self.0.cache.dir()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn cache_has_failed(&self) -> bool {
        self.0.cache.has_failed()
    }

    pub(crate) fn compiler_program(&self) -> Option<&std::path::Path> {
        self.0.compiler.program.as_deref()
    }

    pub(crate) fn queue(&self) -> &CallQueue {
        &self.0.queue
    }

    pub(crate) fn open_files_per_call(&self) -> usize {
        self.0.open_files_per_call
    }

    /// The SHA-256 of a plugin of any kind. An unchanged file is not read again.
    pub(crate) async fn digest(&self, source: &Source) -> Result<String, PluginError> {
        let (cache, key) = (&self.0.cache, source.digest_key());
        if let Some(digest) = key.as_ref().and_then(|key| String::from_utf8(cache.get(key)?).ok()) {
            return Ok(digest);
        }
        let _slot = self.0.reading.acquire().await;
        let (_, digest) = source.read().await?;
        if let Some(key) = key {
            cache.put(&key, digest.as_bytes());
        }
        Ok(digest)
    }

    pub(crate) fn compile_timeout(&self) -> Duration {
        self.0.compiler.timeout
    }

    /// What `read` makes of a plugin that has no code, from the cache if it has been made before.
    /// `format` tells one `read` from another.
    pub(crate) async fn read_once<T: Serialize + DeserializeOwned + Send + 'static>(
        &self,
        source: &Source,
        digest: &str,
        format: &str,
        read: impl FnOnce(&[u8]) -> Result<T, PluginError> + Send + 'static,
    ) -> Result<T, PluginError> {
        let key = format!("manifests/{digest}-{}-{format}", env!("CARGO_PKG_VERSION"));
        if let Some(known) =
            self.0.cache.get(&key).and_then(|kept| postcard::from_bytes(&kept).ok())
        {
            return Ok(known);
        }
        let _slot = self.0.reading.acquire().await;
        let (file, runtime) = (source.read_expecting(digest).await?, self.clone());
        let read_and_keep = move || {
            let made = read(&file)?;
            runtime.0.cache.put(&key, &postcard::to_allocvec(&made).expect("it is plain data"));
            runtime.0.cache.prune(&key);
            Ok(made)
        };
        tokio::task::spawn_blocking(read_and_keep).await?
    }

    /// Made on first use: a listing from the cache needs no engine.
    pub(super) fn engine(&self) -> Result<&Engine, PluginError> {
        let make = || Engine::new(self.0.queue.all_slots() + DESCRIBE_SLOTS);
        let engine = self.0.engine.get_or_init(make).as_ref();
        engine.map_err(|error| PluginError::Engine(format!("{error:#}")))
    }
}

/// The process's default runtime, which toolboxes use unless they are given another.
impl Default for Runtime {
    fn default() -> Self {
        static DEFAULT: OnceLock<Runtime> = OnceLock::new();
        DEFAULT.get_or_init(|| Self::builder().build()).clone()
    }
}

/// Settings for a [`Runtime`].
#[must_use]
pub struct RuntimeBuilder {
    cache: Option<PathBuf>,
    cache_size: u64,
    compiler: Option<PathBuf>,
    compile_timeout: Duration,
    max_concurrent: usize,
    max_queued: usize,
}

impl RuntimeBuilder {
    /// Where compiled code is kept. By default `TOOLCELL_CACHE`, else `toolcell` in the user's
    /// cache folder.
    pub fn cache(mut self, dir: impl Into<PathBuf>) -> Self {
        self.cache = Some(dir.into());
        self
    }

    /// The most bytes that the cache keeps. Each time that code is added, what was used least lately
    /// goes. By default 1 GiB.
    pub fn cache_size(mut self, bytes: u64) -> Self {
        self.cache_size = bytes;
        self
    }

    /// Keeps nothing on disk.
    pub fn no_cache(mut self) -> Self {
        self.cache = None;
        self
    }

    /// Compiles in a child process that is bounded and can be killed. `program` is a `toolcell`
    /// binary of this version. By default plugins compile on a thread of this process, which
    /// cannot be stopped: set this if you load plugins that you do not trust.
    ///
    /// If this process ends first, the child finishes its plugin into the cache.
    pub fn compile_in_child(mut self, program: impl Into<PathBuf>) -> Self {
        self.compiler = Some(program.into());
        self
    }

    /// How long one plugin may take to compile. By default 3 minutes.
    pub fn compile_timeout(mut self, timeout: Duration) -> Self {
        self.compile_timeout = timeout;
        self
    }

    /// How many calls run at once, from 1 to 1,024. By default 64. Calls that tools make have slots
    /// of their own, whose number follows from this.
    pub fn max_concurrent(mut self, calls: usize) -> Self {
        self.max_concurrent = calls.clamp(1, MAX_CONCURRENCY);
        self
    }

    /// How many more calls may wait before the next gets `rate_limited`. By default 1,024.
    pub fn max_queued(mut self, calls: usize) -> Self {
        self.max_queued = calls;
        self
    }

    /// Makes the runtime. The engine starts when the first plugin is compiled or called.
    pub fn build(self) -> Runtime {
        Runtime(Arc::new(Inner {
            engine: OnceLock::new(),
            cache: Cache::new(self.cache, self.cache_size),
            compiler: Compiler::new(self.compiler, self.compile_timeout),
            queue: CallQueue::new(
                self.max_concurrent,
                max_nested(self.max_concurrent),
                self.max_queued,
            ),
            describing: Semaphore::new(DESCRIBE_SLOTS),
            reading: Semaphore::new(READING_SLOTS),
            components: Mutex::default(),
            open_files_per_call: open_files_per_call(self.max_concurrent),
        }))
    }
}

/// Calls share half of the process's descriptors evenly, so that none can starve another.
fn open_files_per_call(max_concurrent: usize) -> usize {
    (descriptor_limit() / 2 / max_concurrent).clamp(2, 128)
}

/// The slots for calls that tools make. With those at greater depths, they may open another quarter
/// of the descriptors.
fn max_nested(max_concurrent: usize) -> usize {
    let by_descriptors = descriptor_limit() / 8 / open_files_per_call(max_concurrent);
    max_concurrent.min(by_descriptors).clamp(1, MAX_NESTED_CONCURRENCY)
}
