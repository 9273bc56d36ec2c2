//! Turns a plugin into machine code, in a child process where one is configured.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::cache::Cache;
use super::engine::{self, Layout};
use super::functions::Functions;
use super::{Runtime, features, module};
use crate::backend::PluginError;

/// The hidden subcommand of `toolcell` that runs [`precompile`] for its parent.
pub(crate) const CHILD_COMMAND: &str = "__compile";
/// Each compilation uses every core; more than one keeps a slow plugin from holding up the rest.
const AT_ONCE: usize = 3;
const SLOW_TO_COMPILE_BYTES: usize = 4 << 20;

pub(super) struct Compiler {
    pub program: Option<PathBuf>,
    pub timeout: Duration,
    slots: Semaphore,
}

/// What a child process is told, beside the plugin.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub compact: bool,
    pub timeout: Duration,
    pub cache: Option<std::ffi::OsString>,
    pub cache_bytes: u64,
    /// The code's key in the cache.
    pub key: String,
}

impl Compiler {
    pub fn new(program: Option<PathBuf>, timeout: Duration) -> Self {
        Self { program, timeout, slots: Semaphore::new(AT_ONCE) }
    }

    /// Held from before a plugin is read until it is compiled, which bounds the memory in use.
    pub async fn slot(&self) -> SemaphorePermit<'_> {
        self.slots.acquire().await.expect("the semaphore is never closed")
    }

    pub async fn compile(
        &self,
        runtime: &Runtime,
        wasm: Bytes,
        key: &str,
        label: &str,
    ) -> Result<Vec<u8>, PluginError> {
        if wasm.len() > SLOW_TO_COMPILE_BYTES {
            tracing::info!("compiling {label}; this takes some seconds, once");
        }
        let (compact, cache) = (runtime.engine()?.layout == Layout::Compact, &runtime.0.cache);
        let job = Job {
            compact,
            timeout: self.timeout,
            cache: cache.dir().map(Into::into),
            cache_bytes: cache.max_bytes,
            key: key.into(),
        };
        let mut work = std::pin::pin!(async {
            match &self.program {
                Some(program) => in_child(program, &job, wasm).await,
                None => on_thread(runtime.clone(), &job, wasm).await,
            }
        });
        let (start, interval) = (std::time::Instant::now(), Duration::from_secs(15));
        loop {
            match tokio::time::timeout(interval, &mut work).await {
                Ok(done) => return done,
                Err(_) => {
                    tracing::info!("still compiling {label}, after {} s", start.elapsed().as_secs())
                }
            }
        }
    }
}

async fn on_thread(runtime: Runtime, job: &Job, wasm: Bytes) -> Result<Vec<u8>, PluginError> {
    let compact = job.compact;
    let work = tokio::task::spawn_blocking(move || precompile(compact, &wasm, &runtime.0.cache));
    let done = tokio::time::timeout(job.timeout, work).await;
    done.map_err(|_| PluginError::CompileTimeout(job.timeout))??
}

/// Compiles on this thread. `compact` is for a host with little address space.
pub(super) fn precompile(
    compact: bool,
    wasm: &[u8],
    cache: &Cache,
) -> Result<Vec<u8>, PluginError> {
    let no_engine = |error| PluginError::Engine(format!("{error:#}"));
    let mut config = engine::config(if compact { Layout::Compact } else { Layout::Spacious });
    let functions = cache.dir().and_then(|_| Functions::open(cache, wasm, compact)).map(Arc::new);
    if let Some(functions) = &functions {
        config.enable_incremental_compilation(functions.clone()).map_err(no_engine)?;
    }
    let code = precompile_on(&wasmtime::Engine::new(&config).map_err(no_engine)?, wasm)?;
    if let Some(functions) = functions {
        functions.save(cache);
    }
    Ok(code)
}

fn precompile_on(engine: &wasmtime::Engine, wasm: &[u8]) -> Result<Vec<u8>, PluginError> {
    let refused = |error| features::explain(wasm, &error);
    if !wasmparser::Parser::is_core_wasm(wasm) {
        return engine.precompile_component(wasm).map_err(refused);
    }
    wasmtime::Module::validate(engine, wasm).map_err(refused)?;
    engine.precompile_component(&module::to_component(wasm)?).map_err(refused)
}

/// The child prints the code, or exits with 1 and says why not.
async fn in_child(program: &Path, job: &Job, wasm: Bytes) -> Result<Vec<u8>, PluginError> {
    let failed = |cause| PluginError::NoCompiler { program: program.into(), cause };
    let mut command = Command::new(program);
    // Neither a terminal's Ctrl-C nor a client that ends our group is meant for the child.
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command
        .arg(CHILD_COMMAND)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;
    // The pipe stays open: the child takes its closing as the sign that we are gone.
    let mut input = child.stdin.take().expect("stdin is piped");
    let mut stdout = child.stdout.take().expect("stdout is piped");
    let mut stderr = child.stderr.take().expect("stderr is piped");
    let (mut code, mut complaint) = (Vec::new(), Vec::new());
    let feed = async {
        for part in [&serde_json::to_vec(job).expect("a job is plain JSON")[..], &wasm] {
            input.write_u32(part.len() as u32).await?;
            input.write_all(part).await?;
        }
        std::io::Result::Ok(())
    };
    let run = async {
        // A child that stops reading says why in its status.
        let (_, read, _) =
            tokio::join!(feed, stdout.read_to_end(&mut code), stderr.read_to_end(&mut complaint));
        read.and(child.wait().await)
    };
    let Ok(status) = tokio::time::timeout(job.timeout, run).await else {
        let _ = child.kill().await;
        return Err(PluginError::CompileTimeout(job.timeout));
    };
    let status = status.map_err(failed)?;
    match status.code() {
        Some(0) => Ok(code),
        Some(1) => {
            Err(PluginError::CompilerRefused(String::from_utf8_lossy(&complaint).trim().into()))
        }
        _ if was_asked_to_stop(status) => Err(PluginError::CompilerStopped(status)),
        _ => Err(PluginError::CompilerCrashed(status)),
    }
}

/// As when a service manager stops all of a server's processes.
#[cfg(unix)]
fn was_asked_to_stop(status: ExitStatus) -> bool {
    use rustix::process::Signal;
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    [Signal::TERM, Signal::INT, Signal::HUP].iter().any(|stop| signal == Some(stop.as_raw()))
}

#[cfg(not(unix))]
fn was_asked_to_stop(_: ExitStatus) -> bool {
    false
}
