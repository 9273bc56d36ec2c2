//! Starts a server's command, so that it gets only `[env]` and ends when this host does.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::policy::Command;
use crate::process::{Process, on_path};

pub(super) fn start(command: &Command, env: &[(String, String)]) -> io::Result<Process> {
    let mut server = tokio::process::Command::new(find(command, env)?);
    server.args(&command.arguments).current_dir(&command.folder);
    server.env_clear().envs(env.iter().cloned());
    server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Process::spawn(&mut server)
}

/// A bare name is looked for on the `PATH` of `[env]`, or else on the host's, which the server does
/// not get. A relative path starts at the policy's folder.
fn find(command: &Command, env: &[(String, String)]) -> io::Result<PathBuf> {
    let program = Path::new(&command.program);
    if program.components().count() > 1 {
        return Ok(command.folder.join(program));
    }
    let own = env.iter().find(|(name, _)| name == "PATH").map(|(_, path)| path.into());
    on_path(program, own)
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "its program is not on `PATH`"))
}
