//! A plugin's project, and the work on it that need not be done again.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use super::files::{self, WORK_DIR, write};
use super::language::Language;
use super::{javascript, python, rust};
use crate::backend::Stamp;
use crate::cli::error::with_hint;
use crate::cli::terminal;
use crate::sandbox::interpreter::Interpreter;
use crate::toolbox::folder::check_name;
use crate::util::LockableFile;

/// In the work folder: the interpreter as its own tools made it, and as the sandbox runs it.
pub(super) const PLAIN_INTERPRETER: &str = "plain.wasm";
pub(super) const INTERPRETER: &str = "interpreter.wasm";
pub(super) const INPUTS: &str = "inputs.json";

pub(super) struct Project {
    pub folder: PathBuf,
    pub name: String,
    /// What its manifest says of the package.
    pub about: Value,
    language: Language,
}

/// What a language's own tools have made of a project.
#[derive(Clone, Hash, PartialEq)]
pub(super) enum Ready {
    Component {
        path: PathBuf,
        stamp: Option<Stamp>,
    },
    /// Each is a fingerprint.
    Interpreted {
        interpreter: String,
        source: String,
    },
}

/// Short, and different for different values. It is not proof against anyone who tries.
pub(super) fn fingerprint(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Project {
    pub fn open(given: &Path) -> Result<Self> {
        let shown = given.display();
        let folder = given.canonicalize().with_context(|| format!("cannot open `{shown}`"))?;
        let language =
            Language::ALL.into_iter().find(|language| folder.join(language.manifest()).is_file());
        let language = language.ok_or_else(|| {
            let message = format!("`{shown}` has no Cargo.toml, pyproject.toml or package.json");
            with_hint(message, "start a project with `toolcell new NAME`")
        })?;

        let path = folder.join(language.manifest());
        let unreadable = || format!("cannot read `{}`", path.display());
        let text = std::fs::read_to_string(&path).with_context(unreadable)?;
        let table = || toml::from_str::<Value>(&text).with_context(unreadable);
        let about = match language {
            Language::Rust => table()?["package"].clone(),
            Language::Python => table()?["project"].clone(),
            Language::Js | Language::Ts => {
                serde_json::from_str(text.trim_start_matches('\u{feff}'))
                    .with_context(unreadable)?
            }
        };
        let name =
            about["name"].as_str().with_context(|| format!("`{}` has no name", path.display()))?;
        // An npm name may have a scope.
        let name = name.rsplit('/').next().unwrap_or(name).to_owned();
        check_name(&name).map_err(|fault| anyhow!("`{name}`: {fault}"))?;
        Ok(Self { folder, name, about, language })
    }

    /// Keeps any other `build` or `dev` out of the work folder.
    pub fn lock(&self) -> Result<LockableFile> {
        let path = self.work("lock");
        write(&path, "")?;
        let lock = File::open(&path).map(LockableFile).and_then(|lock| lock.lock().map(|()| lock));
        lock.with_context(|| format!("cannot lock `{}`", path.display()))
    }

    /// Runs the language's own tools, as far as anything has changed.
    pub fn prepare(&self) -> Result<Ready> {
        files::write_sdk(&self.folder, self.language)?;
        if self.language == Language::Rust {
            let path = rust::build(self)?;
            return Ok(Ready::Component { stamp: Stamp::of(&path).ok(), path });
        }
        let policy = self.folder.join("policy.toml");
        let policy = policy.exists().then(|| std::fs::read_to_string(policy)).transpose();
        let about = json!({
            "version": self.about["version"].as_str().unwrap_or("0.0.0"),
            "main": self.about["main"].as_str().unwrap_or("plugin.js"),
            "policy": policy.context("cannot read policy.toml")?,
        });
        write(&self.work("about.json"), about.to_string())?;
        match self.language {
            Language::Python => python::prepare(self),
            _ => javascript::prepare(self),
        }
    }

    /// Has `make` write the interpreter, unless it is `made_of` the same. Returns its fingerprint.
    pub fn interpreter(
        &self,
        made_of: impl Hash,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<String> {
        let wanted = fingerprint((made_of, files::sdk(self.language), env!("CARGO_PKG_VERSION")));
        let [plain, instrumented] = [PLAIN_INTERPRETER, INTERPRETER].map(|name| self.work(name));
        if !self.is_done("interpreter", &wanted) || !plain.exists() || !instrumented.exists() {
            terminal::note("making the interpreter; this is slow, and edits do not repeat it");
            self.mark_done("interpreter", "")?;
            make(&plain)?;
            let plain = std::fs::read(plain).context("cannot read the interpreter")?;
            write(&instrumented, Interpreter::instrument(&plain)?)?;
            self.mark_done("interpreter", &wanted)?;
        }
        Ok(wanted)
    }

    pub fn work(&self, name: &str) -> PathBuf {
        self.folder.join(WORK_DIR).join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder);
        command
    }

    /// Whether this step was last done for this fingerprint.
    pub fn is_done(&self, step: &str, wanted: &str) -> bool {
        std::fs::read(self.work(&format!("{step}.done")))
            .is_ok_and(|done| done == wanted.as_bytes())
    }

    pub fn mark_done(&self, step: &str, done: &str) -> Result<()> {
        write(&self.work(&format!("{step}.done")), done)
    }
}

/// What Cargo or the bundler last read, which may be anywhere.
pub(super) fn inputs(folder: &Path) -> Vec<PathBuf> {
    let listed = std::fs::read(folder.join(WORK_DIR).join(INPUTS)).unwrap_or_default();
    serde_json::from_slice(&listed).unwrap_or_default()
}

/// The files that a project's source may be made of, each with a stamp that an edit changes.
pub(super) fn stamps(folder: &Path) -> BTreeMap<PathBuf, Option<Stamp>> {
    let own = WalkDir::new(folder).follow_links(true).into_iter();
    let own = own.filter_entry(|entry| entry.depth() == 0 || may_be_source(entry)).flatten();
    let paths = own.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
    paths.chain(inputs(folder)).map(|path| (path.clone(), Stamp::of(&path).ok())).collect()
}

/// Leaves out what tools make. SDKs and virtual environments are among that.
fn may_be_source(entry: &DirEntry) -> bool {
    let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
    if !entry.file_type().is_dir() {
        return !name.ends_with(".wasm");
    }
    let is_marked = ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|mark| path.join(mark).exists());
    !(is_marked || name.starts_with('.') || name == "node_modules" || name == "__pycache__")
}
