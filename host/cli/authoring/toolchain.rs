//! Runs a language's own tools.

use std::io::ErrorKind;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::cli::error::with_hint;

/// The tools ran, and found a fault in the project.
#[derive(Debug, thiserror::Error)]
pub(super) enum BuildFailed {
    #[error("`{0}` failed; its messages are above")]
    Shown(String),
    #[error("`{0}` failed:\n{1}")]
    Quoted(String, String),
    #[error("the dependencies cannot be bundled")]
    Dependency,
}

/// Returns what the command printed. Its messages are shown as they come. `install` is the command
/// that would install it.
pub(super) fn run(command: &mut Command, install: &str) -> Result<String> {
    let ran = output(command.stderr(Stdio::inherit()), install)?;
    ensure!(ran.status.success(), BuildFailed::Shown(name(command)));
    Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
}

/// Returns the command's messages. If it fails they are in the error.
pub(super) fn run_quietly(command: &mut Command, install: &str) -> Result<String> {
    let ran = output(command, install)?;
    let messages = String::from_utf8_lossy(&ran.stderr).trim_end().to_owned();
    ensure!(ran.status.success(), BuildFailed::Quoted(name(command), messages));
    Ok(messages)
}

fn output(command: &mut Command, install: &str) -> Result<Output> {
    let program = name(command);
    match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(with_hint(
            format!("`{program}` is not installed, or is not on PATH"),
            format!("install it with: {install}")
        )),
        ran => ran.with_context(|| format!("cannot run `{program}`")),
    }
}

fn name(command: &Command) -> String {
    command.get_program().to_string_lossy().into_owned()
}
