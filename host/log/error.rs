//! Why a log cannot be found, read or written.

use std::io;
use std::path::{Path, PathBuf};

use super::format::VERSION;

/// Why a log cannot be found, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are a file and what the system said of it")]
pub enum LogError {
    /// The file cannot be read.
    #[error("cannot read `{}`: {cause}", path.display())]
    #[non_exhaustive]
    Read { path: PathBuf, cause: io::Error },
    /// The file cannot be written.
    #[error("cannot write the log `{}`: {cause}", path.display())]
    #[non_exhaustive]
    Write { path: PathBuf, cause: io::Error },
    /// The file holds something else.
    #[error("`{}` is not a toolcell log", .0.display())]
    NotALog(PathBuf),
    /// A later release wrote it, in a format with this number.
    #[error("cannot read `{}`: its format is {format}, and this toolcell reads up to {VERSION}", path.display())]
    #[non_exhaustive]
    NewerFormat { path: PathBuf, format: u64 },
    /// The system names no folder for the user's runs.
    #[error("there is no state folder for logs")]
    NoFolder,
    /// No run or file has this name.
    #[error("there is no run or file `{0}`")]
    NoSuchRun(String),
    /// Several runs have this in their ids.
    #[error("`{0}` is part of several ids")]
    AmbiguousRun(String),
    /// The run to be resumed has not ended.
    #[error("`{}` is still being written, so its run has not ended", .0.display())]
    InUse(PathBuf),
    /// The log to be resumed has only calls.
    #[error("`{}` holds no conversation", .0.display())]
    NoConversation(PathBuf),
    /// A resumed run would be copied over this file.
    #[error("`{}` exists, and a resumed run needs a new log or its own", .0.display())]
    Exists(PathBuf),
}

impl LogError {
    /// What the operator can do about it.
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::NewerFormat { .. } => Some("upgrade toolcell"),
            Self::NoFolder => Some("pass `--log FILE` or `--no-log`"),
            Self::NoSuchRun(_) | Self::AmbiguousRun(_) => Some("`toolcell log` lists the runs"),
            _ => None,
        }
    }

    pub(super) fn reading(path: &Path, cause: io::Error) -> Self {
        Self::Read { path: path.into(), cause }
    }

    pub(crate) fn writing(path: &Path, cause: io::Error) -> Self {
        Self::Write { path: path.into(), cause }
    }
}
