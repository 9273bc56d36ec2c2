//! From a Rust project to a component.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::files::write;
use super::project::{INPUTS, Project};
use super::toolchain::run;
use crate::cli::error::with_hint;

pub(super) const ADD_TARGET: &str = "rustup target add wasm32-wasip2";
const INSTALL: &str = "curl --proto '=https' -sSf https://sh.rustup.rs | sh";
const TARGET: [&str; 2] = ["--target", "wasm32-wasip2"];

pub(super) fn build(project: &Project) -> Result<PathBuf> {
    let libraries =
        run(project.command("rustc").args(["--print", "target-libdir"]).args(TARGET), INSTALL)?;
    ensure!(
        Path::new(libraries.trim()).is_dir(),
        with_hint("Rust's WebAssembly target is missing", format!("install it with: {ADD_TARGET}"))
    );
    let mut cargo = project.command("cargo");
    cargo.args(["build", "--release", "--message-format", "json-render-diagnostics"]).args(TARGET);
    let (messages, manifest) = (run(&mut cargo, INSTALL)?, project.folder.join("Cargo.toml"));
    let ours = messages
        .lines()
        .flat_map(serde_json::from_str::<Value>)
        .filter(|message| message["manifest_path"].as_str().map(Path::new) == Some(&manifest));
    let mut files = ours
        .flat_map(|message| serde_json::from_value::<Vec<PathBuf>>(message["filenames"].clone()))
        .flatten();
    let built = files.find(|file| file.extension().is_some_and(|extension| extension == "wasm"));
    let hint = "set `crate-type = [\"cdylib\"]` under `[lib]`";
    let built = built.ok_or_else(|| with_hint("the build made no .wasm file", hint))?;
    let inputs: Vec<_> = inputs(&built).iter().map(|path| project.folder.join(path)).collect();
    write(&project.work(INPUTS), serde_json::to_vec(&inputs)?)?;
    Ok(built)
}

/// The sources in the Makefile rule that Cargo writes beside its output, and its target folder.
fn inputs(built: &Path) -> Vec<PathBuf> {
    let rule = std::fs::read_to_string(built.with_extension("d")).unwrap_or_default();
    let sources = rule.split_once(": ").unwrap_or_default().1.replace("\\ ", "\0");
    let sources = sources.split_whitespace().map(|path| path.replace('\0', " ").into());
    sources.chain(built.ancestors().nth(3).map(Into::into)).collect()
}
