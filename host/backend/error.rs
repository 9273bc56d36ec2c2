//! Why a plugin cannot be used.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::Unsupported;
use crate::diagnostic::Diagnostic;
use crate::policy::Pin;
use crate::tool::BUILT_IN;
use crate::tool::manifest::ManifestError;

/// Why a plugin's file cannot be loaded or started. Its text calls the plugin "it".
#[derive(Debug, thiserror::Error)]
pub(crate) enum PluginError {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error("cannot read it: {0}")]
    Unreadable(io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is over the limit of 256 MiB")]
    TooLarge,
    #[error("it changed while it was being loaded")]
    Changed,
    #[error("its SHA-256 is {digest}, but its policy has `sha256 = {pin}`")]
    WrongDigest { digest: String, pin: Pin },
    #[error("it is over the limit of {0}")]
    Over(String),
    #[error("it is Swagger 2.0, and this host reads OpenAPI 3")]
    Swagger,
    #[error("it is empty, not a WebAssembly component")]
    Empty,
    #[error("it is not a WebAssembly component")]
    NotWasm,
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error("it is built for `{0}`, and this host knows only version 0.1")]
    NewerInterface(String),
    #[error("it is not a valid {what}: {cause}")]
    Invalid { what: &'static str, cause: String },
    #[error(
        "it is valid WebAssembly that this host cannot compile ({0}); build it for plain `wasm32-wasip1` or `wasm32-wasip2`"
    )]
    Uncompilable(String),
    #[error("it took more than {} to compile", humantime::format_duration(*.0))]
    CompileTimeout(Duration),
    #[error("cannot run the compiler `{}`: {cause}", program.display())]
    NoCompiler { program: PathBuf, cause: io::Error },
    #[error("the compiler crashed or ran out of memory on it ({0})")]
    CompilerCrashed(ExitStatus),
    #[error("the compiler was stopped before it had finished ({0})")]
    CompilerStopped(ExitStatus),
    /// What the compiler's process said, which is the text of another of these errors.
    #[error("{0}")]
    CompilerRefused(String),
    #[error("cannot start the WebAssembly engine: {0}")]
    Engine(String),
    #[error("its code cannot be loaded: {0}")]
    Unloadable(String),
    #[error(
        "it imports something that this host does not offer ({0}); build it without that, or compose it with a component that exports it"
    )]
    UnknownImport(String),
    #[error("its `toolcell:plugin/tools` is not as the WIT has it: {0}")]
    WrongExport(String),
    #[error("it is a library with no entry point: it does not export `toolcell:plugin/tools`, or any function that can be a tool; call it from a project from `toolcell new`{}", notes(.skipped))]
    NoTools { skipped: Vec<String> },
    #[error("it lists no tool that can be offered{}", notes(.skipped))]
    NoneListed { skipped: Vec<String> },
    #[error("the IronClaw package in it cannot be read: {0}")]
    Package(String),
    #[error("it failed to describe itself ({cause}){}", quote(.printed))]
    Describe { cause: String, printed: String },
    #[error("it failed to describe itself (timeout: it ran out of time after {})", humantime::format_duration(*.0))]
    DescribeTimeout(Duration),
    #[error("it describes itself otherwise than its `toolcell:manifest` section says")]
    NotAsListed,
    /// What a project's own tools or its interpreter said of it.
    #[error("{}", .0.message)]
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only commands build projects"))]
    Source(Diagnostic),
    /// An earlier error, which is not yet due another try.
    #[error("{cause}")]
    AsBefore { cause: String, hint: Option<&'static str>, retry_at: Option<Instant> },
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error("cannot open `{}`: {cause}", path.display())]
    Mount { path: PathBuf, cause: String },
    #[error("the host failed while it loaded it")]
    Panicked,
}

fn notes(skipped: &[String]) -> String {
    skipped.iter().take(8).map(|note| format!("; {note}")).collect()
}

fn quote(printed: &str) -> String {
    if printed.is_empty() { String::new() } else { format!("; it printed {printed:?}") }
}

impl From<tokio::task::JoinError> for PluginError {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::Panicked
    }
}

impl PluginError {
    /// How long to wait before loading the same file again, after `failures` earlier failures. It is
    /// `None` if the fault is the file's own.
    pub fn retry_delay(&self, failures: u32) -> Option<Duration> {
        let longest = match self {
            Self::Unreadable(_)
            | Self::Changed
            | Self::NoCompiler { .. }
            | Self::CompilerStopped(_) => Duration::from_secs(4),
            // These may be the machine's or the file's, and each try is costly.
            Self::CompilerCrashed(_)
            | Self::CompileTimeout(_)
            | Self::DescribeTimeout(_)
            | Self::Panicked => Duration::from_hours(6),
            Self::AsBefore { retry_at, .. } => return retry_at.map(|at| at - Instant::now()),
            _ => return None,
        };
        Some(Duration::from_secs(4_u64.saturating_pow(failures) - 1).min(longest))
    }

    /// What the operator can do about it.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::Empty | Self::NotWasm => {
                "a plugin is a binary component or module, as `cargo build --target wasm32-wasip2` makes"
            }
            Self::Swagger => "convert it, as with `npx swagger2openapi FILE -o NAME.openapi.json`",
            Self::NewerInterface(_) => "upgrade toolcell, or build the plugin again with this one",
            Self::WrongDigest { .. } => {
                "if you trust this file, put its digest in the policy; `toolcell sync` gets the pinned one from its `source`"
            }
            Self::AsBefore { hint, .. } => return *hint,
            Self::NotAsListed => "run `toolcell build` on its project or its file",
            Self::CompileTimeout(_) => "give it longer with `--compile-timeout`",
            _ => return None,
        })
    }

    /// The error and its hint, after words that say which plugin it is about.
    pub fn after(&self, subject: &str) -> Diagnostic {
        let hint = match self {
            Self::Source(diagnostic) => diagnostic.hint.clone(),
            _ => self.hint().map(Into::into),
        };
        Diagnostic { message: format!("{subject}: {self}"), hint }
    }
}

/// Why a plugin cannot have its name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NameError {
    #[error("the name `{BUILT_IN}` is kept for built-in tools; rename it")]
    Reserved,
    #[error("its name must be valid text, with no slash and no leading dot")]
    Invalid,
}
