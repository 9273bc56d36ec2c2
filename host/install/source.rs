//! A policy's `source`: how an [`Origin`] is written there, and read back.

use std::path::{Path, PathBuf};

use url::Url;

use super::{InstallError, Origin, PluginFolder};
use crate::policy::{Policy, Template};

/// The source of an MCP server's list of tools, which is the server under `[service]`.
pub(super) const SERVER: &str = "mcp://";

impl PluginFolder {
    pub(super) fn origin_of(&self, source: &Template) -> Result<Origin, InstallError> {
        let expanded = source.expand(&*self.variables);
        let source = expanded.map_err(|name| InstallError::UnsetInSource(name.into()))?;
        match (source.strip_prefix("~/"), dirs::home_dir()) {
            (Some(in_home), Some(home)) => Origin::parse(in_home, &home),
            _ => Origin::parse(&source, &self.policies),
        }
    }

    /// The `source` for a plugin's file with this `digest`, under the policy that it had before.
    /// A build has no `origin`.
    pub(super) fn source_for(
        &self,
        name: &str,
        digest: &str,
        origin: Option<&Origin>,
        policy: &Policy,
    ) -> Option<String> {
        let new = origin.and_then(|origin| self.written(name, origin));
        let Some(old) = &policy.source else { return new };
        // It may be written with a variable.
        let is_the_same = origin.is_some() && self.origin_of(old).ok().as_ref() == origin;
        // A copy on this machine is of no use to those who share the policy.
        let is_address = |source: &str| source.contains("://");
        let is_better = policy.pin.allows(digest)
            && new.as_ref().is_none_or(|new| is_address(&old.text) && !is_address(new));
        if is_the_same || is_better { Some(old.text.clone()) } else { new }
    }

    /// `None` if nothing could be fetched from there again.
    fn written(&self, name: &str, origin: &Origin) -> Option<String> {
        let text = match origin {
            Origin::Url(url) => without_secrets(url).into(),
            Origin::Registry(reference) => format!("oci://{}", reference.whole()),
            Origin::Sample(sample) => format!("sample://{}", sample.name),
            Origin::File(path) | Origin::Package(path) => self.written_path(name, path)?,
        };
        // That would be read as a variable.
        Some(text).filter(|text| !text.contains("${"))
    }

    /// Relative if it is in the folder that holds the policies, so that the two can move together.
    fn written_path(&self, name: &str, path: &Path) -> Option<String> {
        let is_installed = path.canonicalize().ok() == self.plugin_file(name).canonicalize().ok();
        if is_installed || path.starts_with("/dev") || !(path.is_file() || path.is_dir()) {
            return None;
        }
        let (path, policies) = (in_real_folder(path)?, real_or_planned(&self.policies)?);
        let written = match path.strip_prefix(policies.parent()?) {
            Ok(relative) => Path::new("..").join(relative),
            Err(_) => path,
        };
        written.into_os_string().into_string().ok()
    }
}

/// The path with its folder's links resolved. Its own name stays, since the ending tells its kind.
fn in_real_folder(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

fn real_or_planned(folder: &Path) -> Option<PathBuf> {
    folder
        .canonicalize()
        .ok()
        .or_else(|| in_real_folder(folder))
        .or(std::path::absolute(folder).ok())
}

/// Policies are shared, and a login or a query may be a secret.
fn without_secrets(url: &Url) -> Url {
    let mut bare = url.clone();
    let _ = (bare.set_username(""), bare.set_password(None));
    bare.set_query(None);
    bare.set_fragment(None);
    bare
}
