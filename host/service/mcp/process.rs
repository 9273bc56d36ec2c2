//! Starts a server's command, so that it gets only `[env]` and ends when this host does.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Child;

use crate::policy::Command;

/// The server, and all that it has started, end when this is dropped.
pub(super) struct Process {
    pub child: Child,
    #[cfg(unix)]
    _watchdog: Child,
}

impl Process {
    pub fn start(command: &Command, env: &[(String, String)]) -> io::Result<Self> {
        let mut server = tokio::process::Command::new(find(command, env)?);
        server.args(&command.arguments).current_dir(&command.folder);
        server.env_clear().envs(env.iter().cloned());
        server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self::spawn(&mut server)
    }

    /// The server joins the process group of a shell, which ends that group once its input closes.
    /// The system closes it however this process ends, even by SIGKILL, when no code of ours runs.
    #[cfg(unix)]
    fn spawn(server: &mut tokio::process::Command) -> io::Result<Self> {
        const SCRIPT: &str = "trap '' HUP INT TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0";
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).env_clear().process_group(0);
        let watchdog = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog =
            watchdog.spawn().map_err(|error| io::Error::other(format!("/bin/sh: {error}")))?;
        let group = watchdog.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::Other)?;
        Ok(Self { child: server.process_group(group).spawn()?, _watchdog: watchdog })
    }

    #[cfg(not(unix))]
    fn spawn(server: &mut tokio::process::Command) -> io::Result<Self> {
        Ok(Self { child: server.kill_on_drop(true).spawn()? })
    }
}

/// A bare name is looked for on the `PATH` of `[env]`, or else on the host's, which the server does
/// not get. A relative path starts at the policy's folder.
fn find(command: &Command, env: &[(String, String)]) -> io::Result<PathBuf> {
    let program = Path::new(&command.program);
    if program.components().count() > 1 {
        return Ok(command.folder.join(program));
    }
    let own = env.iter().find(|(name, _)| name == "PATH").map(|(_, path)| path.into());
    let path = own.or_else(|| std::env::var_os("PATH")).unwrap_or("/usr/bin:/bin".into());
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let found = folders.map(|folder| folder.join(program)).find(|file| file.is_file());
    found.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "its program is not on `PATH`"))
}
