//! The process in which a plugin is compiled, so that its parent can bound and kill it.
//!
//! With a cache it stores the code itself, and outlives a parent that leaves: a client that gives up
//! on a first start finds the work done, or nearly, when it tries again.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use super::cache::Cache;
use super::compile::{Job, precompile};
use crate::backend::PluginError;

/// The status when the parent is gone, or the time is up.
const GAVE_UP: i32 = 3;
/// A parent that is still there gets this long to end a late child itself, and to say why.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ChildError {
    #[error("cannot talk to the parent process: {0}")]
    Parent(#[from] io::Error),
    #[error("the parent process is another version of toolcell: {0}")]
    Job(#[from] serde_json::Error),
    #[error(transparent)]
    Plugin(#[from] PluginError),
}

/// Reads a job and a component, each after its length, and prints the machine code.
pub(crate) fn compile_for_parent() -> Result<(), ChildError> {
    #[cfg(unix)]
    limit_this_process();
    let job: Job = serde_json::from_slice(&read_part()?)?;
    let wasm = read_part()?;
    let cache = Cache::new(job.cache.map(Into::into), job.cache_bytes);

    let is_worth_finishing = Arc::new(AtomicBool::new(true));
    exit_with_parent_unless(is_worth_finishing.clone());
    std::thread::spawn(move || {
        std::thread::sleep(job.timeout.saturating_add(GRACE));
        std::process::exit(GAVE_UP);
    });

    let turn = cache.take_turn(&job.key, || is_worth_finishing.store(false, SeqCst));
    let from_another = turn.as_ref().filter(|turn| turn.waited).and_then(|_| cache.get(&job.key));
    let code = match from_another {
        Some(code) => code,
        None => {
            is_worth_finishing.store(turn.is_some(), SeqCst);
            let code = precompile(job.compact, &wasm, &cache)?;
            cache.put(&job.key, &code);
            cache.prune(&job.key);
            code
        }
    };
    drop(turn);
    let mut output = io::stdout().lock();
    output.write_all(&code)?;
    Ok(output.flush()?)
}

fn read_part() -> io::Result<Vec<u8>> {
    let (mut input, mut length) = (io::stdin(), [0; 4]);
    input.read_exact(&mut length)?;
    let mut part = vec![0; u32::from_be_bytes(length) as usize];
    input.read_exact(&mut part)?;
    Ok(part)
}

/// The input closes when the parent is gone.
fn exit_with_parent_unless(is_worth_finishing: Arc<AtomicBool>) {
    std::thread::spawn(move || {
        let _ = io::stdin().read(&mut [0]);
        while is_worth_finishing.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(50));
        }
        std::process::exit(GAVE_UP);
    });
}

#[cfg(unix)]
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
