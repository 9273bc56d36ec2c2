//! A policy's `source`: how an [`Origin`] is written there, and read back.

use std::path::{Path, PathBuf};

use url::Url;

use super::{InstallError, Origin, PluginFolder};
use crate::policy::{MIN_SECRET_BYTES, Policy, Template};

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
        let kept = Some(old.text.clone());
        // It may be written with a variable.
        if origin.is_some() && self.origin_of(old).ok().as_ref() == origin {
            return kept;
        }
        let is_same_file = policy.pin.allows(digest);
        let Some(new) = new else { return kept.filter(|_| is_same_file) };
        let new = self.with_variables_of(old, &new);
        let lost = old.variables().find(|name| !new.contains(&format!("${{{name}}}")));
        // For the same file the old source still serves, and the new one may serve fewer people.
        let lacks_a_part = lost.is_some() || origin.is_some_and(Origin::has_login_or_query);
        let (old_reach, new_reach) = (reach(&old.text), reach(&new));
        if is_same_file && (new_reach < old_reach || (new_reach == old_reach && lacks_a_part)) {
            return kept;
        }
        if let Some(name) = lost.filter(|_| !is_same_file) {
            let hint = tracing::field::display("write the new `source` yourself");
            tracing::warn!(
                hint,
                "`source` will be left out, since it could hold what `${{{name}}}` stood for"
            );
            return None;
        }
        Some(new)
    }

    /// The text, with `${NAME}` for each value of the source's variables that could be a secret.
    pub(super) fn with_variables_of(&self, source: &Template, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, value) in source.values(&*self.variables) {
            if value.len() >= MIN_SECRET_BYTES {
                text = text.replace(&value, &format!("${{{name}}}"));
            }
        }
        text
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
        let (path, policies) = (in_real_folder(path)?, real_or_planned(&self.policies)?);
        let is_installed = in_real_folder(&self.plugin_file(name)).as_ref() == Some(&path);
        // Such as `/dev/stdin`, or a shell's `<(…)`.
        let is_passing = ["/dev", "/proc"].iter().any(|folder| path.starts_with(folder));
        if is_installed || is_passing {
            return None;
        }
        let written = match (path.strip_prefix(&policies), path.strip_prefix(policies.parent()?)) {
            (Ok(inside), _) => Path::new(".").join(inside),
            (_, Ok(beside)) => Path::new("..").join(beside),
            _ => path,
        };
        written.into_os_string().into_string().ok()
    }
}

/// To whom a source is of use, of those who share a policy.
#[derive(PartialEq, PartialOrd)]
enum Reach {
    ThisMachine,
    EachClone,
    Anyone,
}

fn reach(source: &str) -> Reach {
    if source.contains("://") || source.starts_with("${") {
        Reach::Anyone
    } else if Path::new(source).is_relative() {
        Reach::EachClone
    } else {
        Reach::ThisMachine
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
pub(super) fn without_secrets(url: &Url) -> Url {
    let mut bare = url.clone();
    let _ = (bare.set_username(""), bare.set_password(None));
    bare.set_query(None);
    bare.set_fragment(None);
    bare
}
