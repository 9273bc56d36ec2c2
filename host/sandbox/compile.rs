//! Turns a component into machine code, in a child process where one is configured.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::engine::{Engine, Layout};
use crate::tool::text::clip;

/// The hidden subcommand that runs [`serve_parent`].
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
        engine: &Engine,
        wasm: Bytes,
        label: &str,
    ) -> Result<Vec<u8>, String> {
        if wasm.len() > SLOW_TO_COMPILE_BYTES {
            tracing::info!("compiling {label}; this takes some seconds, once");
        }
        let mut work = std::pin::pin!(async {
            match &self.program {
                Some(program) => in_child(program, engine.layout, wasm).await,
                None => on_thread(engine.wasmtime.clone(), wasm).await,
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
        tokio::time::timeout(self.timeout, compiled).await.unwrap_or_else(|_| {
            let limit = humantime::format_duration(self.timeout);
            Err(format!("it took more than {limit} to compile"))
        })
    }
}

fn precompile(engine: &wasmtime::Engine, wasm: &[u8]) -> Result<Vec<u8>, String> {
    engine.precompile_component(wasm).map_err(|error| {
        format!("it is not a valid component: {}", clip(&format!("{error:#}"), 500))
    })
}

async fn on_thread(engine: wasmtime::Engine, wasm: Bytes) -> Result<Vec<u8>, String> {
    let compiled = tokio::task::spawn_blocking(move || precompile(&engine, &wasm)).await;
    compiled.unwrap_or_else(|_| Err("the compiler crashed on it".into()))
}

async fn in_child(program: &Path, layout: Layout, wasm: Bytes) -> Result<Vec<u8>, String> {
    let failed = |error| format!("cannot run the compiler `{}`: {error}", program.display());
    let mut child = Command::new(program)
        .arg(CHILD_COMMAND)
        .args((layout == Layout::Compact).then_some("--compact"))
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
        Some(1) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        _ => Err(format!("the compiler crashed or ran out of memory on it ({})", output.status)),
    }
}

/// The child's side: a length and a component in, machine code out.
#[cfg(feature = "cli")]
pub(crate) fn serve_parent(compact: bool, output: &mut impl std::io::Write) -> Result<(), String> {
    use std::io::Read;

    #[cfg(unix)]
    limit_this_process();
    let mut length = [0; 8];
    let mut wasm = Vec::new();
    let mut input = std::io::stdin();
    input
        .read_exact(&mut length)
        .and_then(|()| (&mut input).take(u64::from_be_bytes(length)).read_to_end(&mut wasm))
        .map_err(|error| format!("cannot read the component: {error}"))?;
    std::thread::spawn(move || {
        let _ = input.read(&mut [0]);
        std::process::exit(3);
    });
    let config = super::engine::config(if compact { Layout::Compact } else { Layout::Spacious });
    let engine = wasmtime::Engine::new(&config).map_err(|error| format!("{error:#}"))?;
    let code = precompile(&engine, &wasm)?;
    output.write_all(&code).and_then(|()| output.flush()).map_err(|error| error.to_string())
}

#[cfg(all(unix, feature = "cli"))]
fn limit_this_process() {
    use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};

    const MEMORY: u64 = 4 << 30;
    // Lowering a limit or a priority cannot fail on Linux; elsewhere the timeout still holds.
    for (resource, limit) in [(Resource::Data, MEMORY), (Resource::Core, 0)] {
        let limit = Some(getrlimit(resource).current.map_or(limit, |now| now.min(limit)));
        let _ = setrlimit(resource, Rlimit { current: limit, maximum: limit });
    }
    let _ = nice(5);
}
