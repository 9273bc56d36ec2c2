//! The child process in which a plugin is compiled, so that its parent can bound and kill it.

use std::io::{Read, Write};

use anyhow::{Context, Result};

use crate::sandbox::compile::precompile;

/// Reads a length and a component, and prints the machine code.
pub(super) fn compile_for_parent(compact: bool) -> Result<()> {
    #[cfg(unix)]
    limit_this_process();
    let mut length = [0; 8];
    let mut wasm = Vec::new();
    let mut input = std::io::stdin();
    input
        .read_exact(&mut length)
        .and_then(|()| (&mut input).take(u64::from_be_bytes(length)).read_to_end(&mut wasm))
        .context("cannot read the component")?;
    // The input closes when the parent is gone.
    std::thread::spawn(move || {
        let _ = input.read(&mut [0]);
        std::process::exit(3);
    });
    let mut output = std::io::stdout().lock();
    output.write_all(&precompile(compact, &wasm)?)?;
    Ok(output.flush()?)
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
