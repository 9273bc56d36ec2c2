//! The files of a package. None outside its folder is read, or a stranger's manifest could put the
//! operator's keys in a tool's description.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::util::paths_in;

/// For all of the text that is read from one package.
const MAX_TEXT_BYTES: u64 = 2 << 20;

/// Why a folder gave no plugin. Its text calls the folder "it".
#[derive(Debug, thiserror::Error)]
pub(crate) enum PackageError {
    #[error(
        "it is a folder with no `manifest.toml` or `NAME.capabilities.json`, which an IronClaw package has; name a .wasm file"
    )]
    NotAPackage,
    #[error(
        "it is an IronClaw package with no WebAssembly `module` under `[runtime]`; only IronClaw runs it"
    )]
    NotWasm,
    #[error(
        "its module is not built; run `cargo build --release --target wasm32-wasip2` on its source, and put the result in it as `{0}`"
    )]
    NotBuilt(String),
    #[error(
        "its `{0}` is not an IronClaw tool, which is a component that exports `near:agent/tool`"
    )]
    NotATool(String),
    #[error("its manifest has no tool that a model may see")]
    NoTools,
    #[error("it has more than one file whose name ends in `{0}`; keep one")]
    Several(&'static str),
    #[error("its `{0}` is outside its folder")]
    Outside(String),
    #[error("its `{0}` is not a regular file")]
    NotAFile(String),
    #[error("with `{0}`, its manifest and schemas are over the limit of 2 MiB")]
    TooLarge(String),
    #[error("it names more than {0} addresses, too many to review")]
    TooManyAddresses(usize),
    #[error("cannot read its `{name}`")]
    Unreadable { name: String, source: Box<dyn std::error::Error + Send + Sync> },
    #[error(transparent)]
    Tools(#[from] crate::tool::manifest::ManifestError),
}

type Result<T> = std::result::Result<T, PackageError>;

pub(super) struct PackageFiles {
    folder: PathBuf,
    bytes_read: Cell<u64>,
}

impl PackageFiles {
    pub fn open(folder: &Path) -> io::Result<Self> {
        Ok(Self { folder: folder.canonicalize()?, bytes_read: 0.into() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.join(name).symlink_metadata().is_ok()
    }

    /// The name of the file that has this ending, if there is one.
    pub fn only_one(&self, ending: &'static str) -> Result<Option<String>> {
        let names =
            paths_in(&self.folder).filter_map(|path| Some(path.file_name()?.to_str()?.into()));
        // macOS leaves a hidden twin of each file in an archive.
        let mut found =
            names.filter(|name: &String| name.ends_with(ending) && !name.starts_with('.'));
        match (found.next(), found.next()) {
            (first, None) => Ok(first),
            _ => Err(PackageError::Several(ending)),
        }
    }

    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name).canonicalize().map_err(unreadable(name))?;
        if !path.starts_with(&self.folder) {
            return Err(PackageError::Outside(name.into()));
        }
        if !path.is_file() {
            return Err(PackageError::NotAFile(name.into()));
        }
        Ok(path)
    }

    pub fn text(&self, name: &str) -> Result<String> {
        let path = self.path(name)?;
        let bytes = path.metadata().map_err(unreadable(name))?.len();
        self.bytes_read.update(|before| before.saturating_add(bytes));
        if self.bytes_read.get() > MAX_TEXT_BYTES {
            return Err(PackageError::TooLarge(name.into()));
        }
        let text = std::fs::read_to_string(path).map_err(unreadable(name))?;
        // A checkout on Windows must give the same plugin, with the same digest.
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_str(&self.text(name)?).map_err(unreadable(name))
    }

    pub fn toml<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        toml::from_str(&self.text(name)?).map_err(unreadable(name))
    }
}

fn unreadable<E>(name: &str) -> impl FnOnce(E) -> PackageError
where
    E: std::error::Error + Send + Sync + 'static,
{
    move |error| PackageError::Unreadable { name: name.into(), source: error.into() }
}
