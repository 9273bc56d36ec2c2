//! Another program's server on loopback, which says `listening on PORT.` once it is.

use std::path::PathBuf;
use std::process::Command;

use super::{Running, repository, tool};

/// It is killed when dropped.
pub struct Served {
    /// Such as `http://127.0.0.1:4000`.
    pub url: String,
    _process: Running,
}

impl Served {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Running::start(command);
        process.until("listening on ");
        let port = process.until(".");
        Self { url: format!("http://127.0.0.1:{}", port.trim_end_matches('.')), _process: process }
    }

    /// A file in `tests/service/servers`.
    pub fn script(name: &str) -> PathBuf {
        repository("tests/service/servers").join(name)
    }

    /// By its whole path, for a command that gets no `PATH`.
    pub fn python() -> String {
        repository("target/tools/python/bin/python3").display().to_string()
    }

    pub fn node(arguments: &[&str]) -> Self {
        Self::start(tool("node").arg("--import").arg(Self::script("loopback.js")).args(arguments))
    }
}
