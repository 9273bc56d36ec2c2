//! Each language's own tools, from a project to a component.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::files::{WORK_DIR, write};
use super::language::Language;
use crate::cli::error::with_hint;

pub(super) const ADD_TARGET: &str = "rustup target add wasm32-wasip2";
pub(super) const INSTALL_COMPONENTIZE_PY: &str = "pip install componentize-py==0.25.1";
const INSTALL_RUST: &str = "curl --proto '=https' -sSf https://sh.rustup.rs | sh";
const INSTALL_PYTHON: &str = "sudo apt install python3-pip";
const INSTALL_NODE: &str = "conda install -c conda-forge nodejs=22, or see https://nodejs.org";

/// The tools ran, and have shown what is wrong with the project.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` failed; its messages are above")]
pub(super) struct BuildFailed(String);

pub(super) struct Project {
    pub folder: PathBuf,
    pub language: Language,
}

impl Project {
    /// The plugin's name and its file.
    pub fn build(&self) -> Result<(String, PathBuf)> {
        let path = self.folder.join(self.language.manifest());
        let unreadable = || format!("cannot read `{}`", path.display());
        let text = std::fs::read_to_string(&path).with_context(unreadable)?;
        let manifest: Value = match self.language {
            Language::Js => serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .with_context(unreadable)?,
            _ => toml::from_str(&text).with_context(unreadable)?,
        };
        let about = match self.language {
            Language::Rust => &manifest["package"],
            Language::Python => &manifest["project"],
            Language::Js => &manifest,
        };
        let name =
            about["name"].as_str().with_context(|| format!("`{}` has no name", path.display()))?;
        let output = self.folder.join(WORK_DIR).join("plugin.wasm");
        let built = match self.language {
            Language::Rust => self.rust(&path)?,
            Language::Python => self.python(about, &output).map(|()| output)?,
            Language::Js => self.js(&output).map(|()| output)?,
        };
        // An npm name may have a scope.
        Ok((name.rsplit('/').next().unwrap_or(name).into(), built))
    }

    fn rust(&self, manifest: &Path) -> Result<PathBuf> {
        let target = ["--target", "wasm32-wasip2"];
        let libraries = self.run(
            Command::new("rustc").args(["--print", "target-libdir"]).args(target),
            INSTALL_RUST,
        )?;
        ensure!(
            Path::new(libraries.trim()).is_dir(),
            with_hint(
                "Rust's WebAssembly target is missing",
                format!("install it with: {ADD_TARGET}")
            )
        );
        let mut cargo = Command::new("cargo");
        cargo
            .args(["build", "--release", "--message-format", "json-render-diagnostics"])
            .args(target);
        let messages = self.run(&mut cargo, INSTALL_RUST)?;
        let ours = messages
            .lines()
            .flat_map(serde_json::from_str::<Value>)
            .filter(|message| message["manifest_path"].as_str().map(Path::new) == Some(manifest));
        let files = ours
            .flat_map(|message| {
                serde_json::from_value::<Vec<PathBuf>>(message["filenames"].clone())
            })
            .flatten();
        let built = files
            .into_iter()
            .find(|file| file.extension().is_some_and(|extension| extension == "wasm"));
        let hint = "set `crate-type = [\"cdylib\"]` under `[lib]`";
        Ok(built.ok_or_else(|| with_hint("the build made no .wasm file", hint))?)
    }

    fn python(&self, about: &Value, output: &Path) -> Result<()> {
        let work = self.folder.join(WORK_DIR);
        ensure!(
            self.folder.join("plugin.py").is_file(),
            "`{}` has no plugin.py",
            self.folder.display()
        );
        self.python_packages(&about["dependencies"], &work.join("packages"))?;
        // A JSON string is a Python string too.
        let version = Value::from(about["version"].as_str().unwrap_or("0.0.0"));
        let policy = self.folder.join("policy.toml");
        let policy = if policy.exists() {
            Value::from(std::fs::read_to_string(policy).context("cannot read policy.toml")?)
                .to_string()
        } else {
            "None".into()
        };
        let entry = format!(
            "import plugin\nfrom toolcell_sdk._exports import Exports\n\n\nclass Tools(Exports):\n    version = {version}\n    policy = {policy}\n"
        );
        write(&work.join("sdk/toolcell_entry.py"), &entry)?;

        let mut componentize = Command::new("componentize-py");
        componentize
            .args(["--quiet", "--world", "toolcell:python/guest", "--wit-path"])
            .arg(work.join("sdk/wit"));
        componentize.args(["componentize", "toolcell_entry", "--output"]).arg(output);
        for folder in [work.join("sdk"), self.folder.clone(), work.join("packages")] {
            componentize.arg("--python-path").arg(folder);
        }
        self.run(&mut componentize, INSTALL_COMPONENTIZE_PY).map(drop)
    }

    fn python_packages(&self, wanted: &Value, folder: &Path) -> Result<()> {
        let wanted: Vec<_> =
            wanted.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let (list, installed) = (wanted.join("\n"), folder.join("installed.txt"));
        if std::fs::read_to_string(&installed).is_ok_and(|installed| installed == list) {
            return Ok(());
        }
        let _ = std::fs::remove_dir_all(folder);
        if !wanted.is_empty() {
            let mut pip = Command::new("python3");
            pip.args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--no-compile",
            ]);
            // Native code cannot run in the guest, so only wheels without any are taken.
            pip.args([
                "--only-binary=:all:",
                "--platform=any",
                "--python-version=3.14",
                "--target",
            ]);
            self.run(pip.arg(folder).arg("--").args(wanted), INSTALL_PYTHON)
                .context("only pure Python packages can be bundled")?;
        }
        write(&installed, &list)
    }

    fn js(&self, output: &Path) -> Result<()> {
        self.run(
            Command::new("npm").args([
                "install",
                "--include=dev",
                "--no-audit",
                "--no-fund",
                "--loglevel=error",
            ]),
            INSTALL_NODE,
        )?;
        self.run(
            Command::new("node").arg(Path::new(WORK_DIR).join("sdk/build.js")).arg(output),
            INSTALL_NODE,
        )
        .map(drop)
    }

    /// Returns what the command printed.
    fn run(&self, command: &mut Command, install: &str) -> Result<String> {
        let program = command.get_program().to_string_lossy().into_owned();
        let ran = match command
            .current_dir(&self.folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::inherit())
            .output()
        {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!(with_hint(
                    format!("`{program}` is not installed"),
                    format!("install it with: {install}")
                ))
            }
            ran => ran.with_context(|| format!("cannot run `{program}`"))?,
        };
        ensure!(ran.status.success(), BuildFailed(program));
        Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
    }
}
