//! Why a plugin cannot be fetched, installed, granted or removed.

use std::io;
use std::path::PathBuf;

use oci_client::errors::OciDistributionError;

use super::ironclaw::PackageError;
use super::wassette::WassetteError;
use crate::backend::source::MAX_PLUGIN_BYTES;
use crate::backend::{NameError, PluginError};
use crate::policy::PolicyError;
use crate::tool::text::size;
use crate::toolbox::InspectError;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum InstallError {
    #[error("the source is not a valid URL or reference")]
    Source(#[source] AnyError),
    #[error("its `source` needs the variable `{0}`, which is not set")]
    UnsetInSource(String),
    #[error("no samples came with this program")]
    NoSamples,
    #[error("there is no sample `{name}`; the samples are {}", known.join(", "))]
    NoSuchSample { name: String, known: Vec<String> },
    #[error("`{name}` cannot be compiled: {fault}")]
    Compile { name: String, fault: PluginError },
    #[error("`{name}`: {fault}")]
    Name { name: String, fault: NameError },
    #[error(transparent)]
    Plugin(#[from] InspectError),
    #[error("{}", fault.in_file(file))]
    Policy { file: String, fault: PolicyError },
    /// The policy names a tool that the new code lacks.
    #[error("{}", fault.in_file(file))]
    OutdatedPolicy { file: String, fault: PolicyError },
    #[error("the new policy would be invalid: {}", .0.cause)]
    InvalidDraft(PolicyError),
    #[error("{}", .0.cause)]
    RefusedFolder(PolicyError),
    #[error("the policy is not valid TOML")]
    NotToml(#[source] AnyError),
    #[error("`{0}` has grants, which `--yes` alone does not hand to new code")]
    HasGrants(String),
    #[error("the requested policy is over {0} bytes, too long to review")]
    RequestTooLong(usize),
    #[error("`{plugin}` asks for no folder at `{mount}`")]
    NoSuchMount { plugin: String, mount: String },
    #[error("the policy has another folder at `{0}` already")]
    MountTaken(String),
    #[error("the policy has another `[service] url` already")]
    ServiceTaken,
    #[error("the policy of `{0}` does not say where its server is")]
    NoServer(String),
    #[error("`{0}` is installed already, and is no MCP server")]
    NotAServer(String),
    #[error("cannot convert `{}`", path.display())]
    Wassette { path: PathBuf, source: WassetteError },
    #[error("`{}` changed meanwhile; try again", .0.display())]
    ChangedMeanwhile(PathBuf),
    #[error("cannot {action} `{}`", path.display())]
    File { action: &'static str, path: PathBuf, source: io::Error },
}

impl InstallError {
    /// What the operator can do about it.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Name { .. } | Self::NotAServer(_) => Some("choose a name with `--name`".into()),
            Self::Plugin(error) => error.hint().map(Into::into),
            Self::OutdatedPolicy { .. } | Self::MountTaken(_) | Self::ServiceTaken => {
                Some("edit the policy first".into())
            }
            Self::NoSamples => Some(
                "a package has them in `samples`, beside its `bin`, so link to its binary in place \
                 of copying it; in a checkout, `make plugins` builds them"
                    .into(),
            ),
            Self::NoServer(_) => Some("give its URL, or its command after `--`".into()),
            Self::HasGrants(name) => Some(format!(
                "name the new code with `--sha256 HEX`, run this at a terminal without `--yes`, \
                 or `toolcell remove {name}` first"
            )),
            _ => None,
        }
    }

    /// For `map_err`. `action` is a verb, such as `write`.
    pub(super) fn file(
        action: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { action, path: path.into(), source }
    }
}

/// Why a source gave no plugin. Its text calls the plugin "it".
#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error(transparent)]
    Registry(#[from] OciDistributionError),
    #[error("the registry's name is not valid")]
    RegistryName(#[from] url::ParseError),
    #[error("anyone on the way could change a download that is not over HTTPS")]
    NotHttps,
    #[error("the download is cut short or damaged")]
    CutShort(#[source] AnyError),
    #[error("it is over the limit of {}", size(MAX_PLUGIN_BYTES))]
    TooLarge,
    #[error(
        "it is not a Wasm artifact, which has exactly one layer of a type such as `application/wasm`"
    )]
    NotAnArtifact,
    #[error("its layer is kept outside the registry")]
    ForeignLayer,
    #[error("its bytes do not match the digest in its manifest")]
    WrongLayerDigest,
    #[error("its SHA-256 is {digest}, not {expected}")]
    WrongDigest { digest: String, expected: String },
    #[error("{0}")]
    Server(String),
    #[error("it has not listed its tools after {}", humantime::format_duration(*.0))]
    Silent(std::time::Duration),
    #[error(transparent)]
    Settings(#[from] crate::policy::SettingsError),
    #[error(transparent)]
    Package(#[from] PackageError),
    #[error(transparent)]
    Plugin(#[from] PluginError),
}

impl FetchError {
    /// No connection was made, as when there is no network.
    pub fn is_unreachable(&self) -> bool {
        match self {
            Self::Http(error) | Self::Registry(OciDistributionError::RequestError(error)) => {
                error.is_connect()
            }
            _ => false,
        }
    }

    /// What the operator can do about it.
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::Plugin(error) => error.hint(),
            Self::Silent(_) => Some(
                "a command gets only its policy's `[env]`; put there any proxy or registry that it needs",
            ),
            _ => None,
        }
    }
}
