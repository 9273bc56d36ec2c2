//! Finds a program, and runs it so that it ends when this process does.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use tokio::process::{Child, Command};

/// The child, and all that it has started, end when this is dropped.
pub(crate) struct Process {
    pub child: Child,
    #[cfg(unix)]
    _watchdog: Child,
}

impl Process {
    /// The child joins the process group of a shell, which ends that group once its input closes.
    /// The system closes it however this process ends, even by SIGKILL, when no code of ours runs.
    #[cfg(unix)]
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        use std::process::Stdio;

        const SCRIPT: &str =
            "trap '' HUP INT TERM TSTP TTIN TTOU; read _; kill -TERM 0; sleep 1; kill -KILL 0";
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).env_clear().process_group(0);
        let watchdog = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog =
            watchdog.spawn().map_err(|error| io::Error::other(format!("/bin/sh: {error}")))?;
        let group = watchdog.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::Other)?;
        Ok(Self { child: command.process_group(group).spawn()?, _watchdog: watchdog })
    }

    #[cfg(not(unix))]
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { child: command.kill_on_drop(true).spawn()? })
    }
}

/// A child such as `timeout` leaves for a group of its own, which the watchdog does not reach.
#[cfg(unix)]
impl Drop for Process {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};

        // It has an id only until it has been waited for, so no other process can have that.
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

/// Looks for a program in the folders of `path`, or else in those of this process's `PATH`.
pub(crate) fn on_path(program: &Path, path: Option<OsString>) -> Option<PathBuf> {
    let path = path.or_else(|| std::env::var_os("PATH")).unwrap_or("/usr/bin:/bin".into());
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(program)).find(|file| file.is_file())
}
