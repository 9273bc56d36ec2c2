//! Makes a plugins folder hold what its policies pin. It writes no policy and starts no command.

use std::collections::BTreeSet;

use url::Url;

use super::add::Download;
use super::folder::Reviewed;
use super::source::{SERVER, without_secrets};
use super::{FetchError, InstallError, Origin, PluginFolder, ServerArgs};
use crate::activity::Activity;
use crate::egress::Network;
use crate::policy::{Pin, Policy};
use crate::toolbox::file_type::plugin_name;
use crate::util::paths_in;

/// Why a pinned plugin cannot be put in place. Its text calls the plugin "it".
#[derive(Debug, thiserror::Error)]
pub(crate) enum SyncError {
    #[error("its policy has no `source`")]
    NoSource,
    #[error("only its server's command could list its tools, and `sync` starts none")]
    NeedsCommand { name: String, pin: Pin },
    #[error("its `source` has a file with the SHA-256 {digest}, and its policy pins {}", pin.digests().join(" or "))]
    NotPinned { digest: String, pin: Pin },
    #[error("cannot reach `{from}`")]
    Unreachable { from: String, source: FetchError },
    #[error("cannot fetch `{from}`")]
    Fetch { from: String, source: FetchError },
    #[error(transparent)]
    Install(#[from] InstallError),
}

impl SyncError {
    /// What the operator can do about it.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::NoSource => Some("`toolcell add` its file, which records the source".into()),
            Self::NeedsCommand { name, pin } => Some(format!(
                "run `toolcell add --mcp --name {name} --sha256 {}`, or keep its file in git",
                pin.digests().last()?
            )),
            Self::NotPinned { .. } => {
                Some("correct the `source`, or review what is there now with `toolcell add`".into())
            }
            Self::Install(error) => error.hint(),
            Self::Unreachable { .. } | Self::Fetch { .. } => None,
        }
    }
}

/// A plugin whose file is not there, or is not the one that its policy pins.
pub(crate) struct Missing {
    pub name: String,
    /// Its variables are not looked up, since a machine that is being set up may have none.
    policy: Policy,
    reviewed: Reviewed,
    pub needs_network: bool,
}

impl Missing {
    /// As the policy has it, so with no secret from a variable, and less any login.
    pub fn source(&self) -> String {
        let text = self.policy.source.as_ref().map_or("", |source| &source.text);
        match Url::parse(text) {
            Ok(url) if url.authority().contains('@') => without_secrets(&url).into(),
            _ => text.into(),
        }
    }

    /// Another file is in its place.
    pub fn replaces_a_file(&self) -> bool {
        self.reviewed.has_plugin()
    }

    fn fetch_error(&self, error: FetchError) -> SyncError {
        let from = self.source();
        match error {
            FetchError::WrongDigest { digest, .. } => {
                SyncError::NotPinned { digest, pin: self.policy.pin.clone() }
            }
            source if source.is_unreachable() => SyncError::Unreachable { from, source },
            source => SyncError::Fetch { from, source },
        }
    }
}

impl PluginFolder {
    /// Those of the plugins, and those of the policies.
    pub fn all_names(&self) -> BTreeSet<String> {
        let plugins = paths_in(&self.plugins).filter_map(|path| plugin_name(&path));
        let policies = paths_in(&self.policies)
            .filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(".toml")?.to_owned()));
        plugins.chain(policies).filter(|name| !name.starts_with('.')).collect()
    }

    /// `None` if the plugin is not pinned, or is as it is pinned.
    pub async fn missing(&self, name: &str) -> Result<Option<Missing>, InstallError> {
        let reviewed = self.as_it_is(name)?;
        let policy = self.policy_as_written(name, &reviewed.policy_text)?;
        if policy.pin.digests().is_empty() || self.allowed_digest(name, &policy.pin).await.is_some()
        {
            return Ok(None);
        }
        Self::check_new_name(name)?;
        let needs_network = match &policy.source {
            Some(source) if source.text == SERVER => policy.command().is_none(),
            Some(source) => {
                matches!(self.origin_of(source), Ok(Origin::Url(_) | Origin::Registry(_)))
            }
            None => false,
        };
        Ok(Some(Missing { name: name.into(), policy, reviewed, needs_network }))
    }

    /// A message about its download, which may quote a URL, with no secret from a variable.
    pub fn masked(&self, missing: &Missing, message: &str) -> String {
        match &missing.policy.source {
            Some(source) => self.with_variables_of(source, message),
            None => message.into(),
        }
    }

    /// Fetches the pinned file, and puts it in the folder.
    pub async fn restore(
        &self,
        missing: &Missing,
        network: &Network,
        authorities: Option<&[u8]>,
    ) -> Result<(), SyncError> {
        let Missing { name, policy, reviewed, .. } = missing;
        let download = match &policy.source {
            None => return Err(SyncError::NoSource),
            Some(source) if source.text == SERVER => self.ask_again(missing, network).await?,
            Some(source) => {
                let origin = self.origin_of(source)?;
                let download = self.download(name, origin, policy.pin.digests(), authorities).await;
                download.map_err(|error| missing.fetch_error(error))?
            }
        };
        let lock = self.lock_unchanged(name, reviewed)?;
        self.keep_bundled(&lock, name, &download)?;
        let (old, new) = (self.plugin_file(name), download.file_type.path(&self.plugins, name));
        lock.stage(&download.bytes, &new)?.commit()?;
        self.delete_other_versions(&lock, name, &old, &new)?;
        self.delete_bundled(&lock, name, Some(&download.file.digest));
        Ok(())
    }

    async fn ask_again(&self, missing: &Missing, network: &Network) -> Result<Download, SyncError> {
        let (name, pin) = (&missing.name, &missing.policy.pin);
        let plan = self.plan_server(name, &ServerArgs::default())?;
        if plan.policy.command().is_some() {
            return Err(SyncError::NeedsCommand { name: name.clone(), pin: pin.clone() });
        }
        let mut activity = Activity::default();
        let asked =
            self.ask_server(name, &plan, network.clone(), pin.digests(), &mut activity).await;
        let is_unreachable = !activity.requests.is_empty()
            && activity.requests.iter().all(|request| request.status.is_none());
        asked.map_err(|error| match plan.policy.service_url() {
            Some((url, _)) if is_unreachable => {
                SyncError::Unreachable { from: url.text.clone(), source: error }
            }
            _ => missing.fetch_error(error),
        })
    }

    /// Compiles an installed plugin into the cache, and checks that its policy fits it. A sample
    /// also gets its data.
    pub async fn make_ready(&self, name: &str) -> Result<(), InstallError> {
        let policy = self.policy_as_written(name, &self.policy_text(name)?)?;
        if let Some(Ok(Origin::Sample(sample))) =
            policy.source.as_ref().map(|it| self.origin_of(it))
        {
            sample.copy_data(&policy, &self.policies)?;
        }
        let file = self.open(name, &policy.pin).await?;
        // Its tools may be known from a cache that no longer has its code.
        let prepared = file.backend.prepare().await;
        prepared.map_err(|fault| InstallError::Compile { name: name.into(), fault })?;
        file.backend.check_policy(&policy).map_err(|fault| self.policy_error(name, fault))
    }

    fn policy_as_written(&self, name: &str, text: &str) -> Result<Policy, InstallError> {
        let base = std::path::absolute(&self.policies).unwrap_or_default();
        Policy::parse(text, &base).map_err(|fault| self.policy_error(name, fault))
    }
}
