//! Turns a plugin into machine code, in a child process where one is configured.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::engine::{self, Layout};
use super::{features, module};
use crate::backend::PluginError;

/// The hidden subcommand of `toolcell` that runs [`precompile`] for its parent.
pub(crate) const CHILD_COMMAND: &str = "__compile";
/// Each compilation uses every core; more than one keeps a slow plugin from holding up the rest.
const AT_ONCE: usize = 3;
const SLOW_TO_COMPILE_BYTES: usize = 4 << 20;

pub(super) struct Compiler {
    pub program: Option<PathBuf>,
    timeout: Duration,
    slots: Semaphore,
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
        layout: Layout,
        wasm: Bytes,
        label: &str,
    ) -> Result<Vec<u8>, PluginError> {
        if wasm.len() > SLOW_TO_COMPILE_BYTES {
            tracing::info!("compiling {label}; this takes some seconds, once");
        }
        let compact = layout == Layout::Compact;
        let mut work = std::pin::pin!(async {
            match &self.program {
                Some(program) => in_child(program, compact, wasm).await,
                None => tokio::task::spawn_blocking(move || precompile(compact, &wasm)).await?,
            }
        });
        let (start, interval) = (std::time::Instant::now(), Duration::from_secs(15));
        let compiled = async {
            loop {
                match tokio::time::timeout(interval, &mut work).await {
                    Ok(done) => return done,
                    Err(_) => tracing::info!(
                        "still compiling {label}, after {} s",
                        start.elapsed().as_secs()
                    ),
                }
            }
        };
        let compiled = tokio::time::timeout(self.timeout, compiled).await;
        compiled.unwrap_or(Err(PluginError::CompileTimeout(self.timeout)))
    }
}

/// Compiles on this thread. `compact` is for a host with little address space.
pub(crate) fn precompile(compact: bool, wasm: &[u8]) -> Result<Vec<u8>, PluginError> {
    let config = engine::config(if compact { Layout::Compact } else { Layout::Spacious });
    let engine = wasmtime::Engine::new(&config)
        .map_err(|error| PluginError::Engine(format!("{error:#}")))?;
    let refused = |error| features::explain(wasm, &error);
    if !wasmparser::Parser::is_core_wasm(wasm) {
        return engine.precompile_component(wasm).map_err(refused);
    }
    wasmtime::Module::validate(&engine, wasm).map_err(refused)?;
    engine.precompile_component(&module::to_component(wasm)?).map_err(refused)
}

/// The child gets the length and the bytes. It prints the code, or exits with 1 and says why not.
async fn in_child(program: &Path, compact: bool, wasm: Bytes) -> Result<Vec<u8>, PluginError> {
    let failed = |cause| PluginError::NoCompiler { program: program.into(), cause };
    let mut command = Command::new(program);
    // A terminal's Ctrl-C is for us, and we end the child.
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command
        .arg(CHILD_COMMAND)
        .args(compact.then_some("--compact"))
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(failed)?;
    // The pipe stays open: the child takes its closing as the sign that we are gone.
    let mut input = child.stdin.take().expect("stdin is piped");
    let feed = async {
        input.write_u64(wasm.len() as u64).await?;
        input.write_all(&wasm).await
    };
    // A child that stops reading says why in its status.
    let (_, output) = tokio::join!(feed, child.wait_with_output());
    let output = output.map_err(failed)?;
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(1) => {
            Err(PluginError::CompilerRefused(String::from_utf8_lossy(&output.stderr).trim().into()))
        }
        _ if was_asked_to_stop(output.status) => Err(PluginError::CompilerStopped(output.status)),
        _ => Err(PluginError::CompilerCrashed(output.status)),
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
