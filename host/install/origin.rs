//! Where a plugin is fetched from.

use std::path::{Path, PathBuf};

use oci_client::Reference;
use url::Url;

use super::{FetchError, InstallError, Sample, download, ironclaw, oci};
use crate::service::openapi::Syntax;
use crate::toolbox::file_type::FileType;

#[derive(PartialEq)]
pub(crate) enum Origin {
    File(PathBuf),
    /// The folder of an IronClaw package.
    Package(PathBuf),
    Url(Url),
    Registry(Reference),
    Sample(Sample),
}

/// What an origin gave.
pub(super) struct Fetched {
    pub plugin: Vec<u8>,
    /// A Wassette policy, which only a registry can bundle.
    pub policy: Option<Vec<u8>>,
}

impl Origin {
    /// `source` is a path from `base`, a URL, `oci://REGISTRY/REPOSITORY:TAG` or `sample://NAME`.
    pub fn parse(source: &str, base: &Path) -> Result<Self, InstallError> {
        let path = base.join(source);
        let origin = match source.split_once("://") {
            Some(("oci", reference)) => reference.parse().map(Self::Registry).map_err(Into::into),
            Some(("sample", name)) => return Sample::find(name).map(Self::Sample),
            Some(_) => source.parse().map(Self::Url).map_err(Into::into),
            // Its real path has its name, which `.` does not.
            None if path.is_dir() => path.canonicalize().map(Self::Package).map_err(Into::into),
            None => Ok(Self::File(path)),
        };
        origin.map_err(InstallError::Source)
    }

    /// The source's last part, as a name for the plugin.
    pub fn name(&self) -> String {
        let last = self.last_part();
        FileType::of(last.as_ref()).map_or(last, |(name, _)| name)
    }

    /// A `source` leaves those out.
    pub fn has_login_or_query(&self) -> bool {
        matches!(self, Self::Url(url) if url.query().is_some() || url.authority().contains('@'))
    }

    /// A file's ending tells it. Servers give a description at paths such as `/v3/api-docs` too.
    pub(super) fn file_type(&self, plugin: &[u8]) -> FileType {
        match (self, FileType::of(self.last_part().as_ref())) {
            _ if plugin.starts_with(b"\0asm") => FileType::Wasm,
            (Self::File(_) | Self::Url(_), Some((_, file_type))) => file_type,
            (Self::File(_) | Self::Url(_), None) if plugin.starts_with(b"{") => {
                FileType::OpenApi(Syntax::Json)
            }
            _ => FileType::Wasm,
        }
    }

    fn last_part(&self) -> String {
        let path = match self {
            Self::File(path) | Self::Package(path) => path.to_string_lossy(),
            Self::Url(url) => percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy(),
            Self::Registry(reference) => reference.repository().into(),
            Self::Sample(sample) => sample.name.as_str().into(),
        };
        Path::new(&*path).file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// `authorities` are certificates in PEM, to trust beside the system's.
    pub(super) async fn fetch(&self, authorities: Option<&[u8]>) -> Result<Fetched, FetchError> {
        let plugin = match self {
            Self::File(path) => download::from_file(path)?,
            Self::Sample(sample) => download::from_file(&sample.plugin_file())?,
            Self::Package(folder) => ironclaw::pack(folder)?,
            Self::Url(url) => download::from_url(url, authorities).await?,
            Self::Registry(reference) => return oci::pull(reference, authorities).await,
        };
        Ok(Fetched { plugin, policy: None })
    }
}
