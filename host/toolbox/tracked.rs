//! One plugin's name, and what has been loaded under it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Inner;
use super::kinds::PluginFile;
use super::plugin::{Limiters, Plugin};
use super::protected::Protected;
use super::snapshot::{LeftOut, PolicyState};
use super::strays::Stray;
use crate::backend::{PluginError, Stamp};
use crate::diagnostic::Diagnostic;
use crate::policy::{Pin, Policy, PolicyError};

/// A policy that is written in place is valid at the end of any line, so calls wait until it has been
/// left alone for this long.
const POLICY_QUIET_TIME: Duration = Duration::from_millis(1200);

pub(super) struct Tracked {
    pub policy: Result<Arc<Policy>, PolicyFault>,
    pub policy_state: PolicyState,
    pub has_had_a_policy: bool,
    /// What was last tried, so that a file's own fault is not tried again.
    pub tried: Option<Version>,
    pub fault: Option<PluginError>,
    /// When a fault that may pass is tried again.
    pub retry_at: Option<Instant>,
    pub failures: u32,
    /// The newest version that loaded.
    pub file: Option<PluginFile>,
    pub published: Option<Arc<Plugin>>,
}

/// What decides whether a plugin loads: its file's stamp, and its policy's `sha256`.
#[derive(Clone, PartialEq)]
pub(super) struct Version {
    pub stamp: Option<Stamp>,
    pub pin: Pin,
}

/// Why a plugin stops for its policy.
#[derive(Clone)]
pub(super) enum PolicyFault {
    Invalid(PolicyError),
    Unreadable(PolicyError),
    /// It had one, and has none now.
    Lost,
    /// It has none, and this file was evidently meant to be it.
    Misplaced(PathBuf),
    /// Under `dev`. Its grants are for a file that the operator has reviewed.
    Pinned,
}

impl Tracked {
    pub fn new() -> Self {
        Self {
            policy: Err(PolicyFault::Lost),
            policy_state: PolicyState::default(),
            has_had_a_policy: false,
            tried: None,
            fault: None,
            retry_at: None,
            failures: 0,
            file: None,
            published: None,
        }
    }

    /// Whether its first version is on its way.
    pub fn is_loading(&self) -> bool {
        self.tried.is_some() && self.file.is_none() && self.fault.is_none()
    }

    /// Reads the policy again. `is_reload` is false at the first load, when no call need wait.
    pub fn read_policy(&mut self, name: &str, toolbox: &Inner, strays: &[Stray], is_reload: bool) {
        let folders = &toolbox.folders;
        let stamp = folders.policy_stamp(name);
        let has_changed = stamp != self.policy_state.stamp;
        if has_changed {
            let settles_at =
                (is_reload && toolbox.is_watched).then(|| Instant::now() + POLICY_QUIET_TIME);
            self.policy_state = PolicyState { stamp, settles_at };
        }
        let text = folders.policy_text(name);
        self.has_had_a_policy |= matches!(text, Ok(Some(_)));
        self.policy = match text {
            // The process may be out of descriptors, and the file is what it was.
            Err(_) if !has_changed && self.policy_state.stamp.is_some() && self.policy.is_ok() => {
                return;
            }
            Err(error) => Err(PolicyFault::Unreadable(error)),
            Ok(None) if let Some(stray) = strays.iter().find(|stray| stray.is_meant_for(name)) => {
                Err(PolicyFault::Misplaced(stray.path.clone()))
            }
            Ok(None) if self.has_had_a_policy => Err(PolicyFault::Lost),
            Ok(text) => folders
                .parse_policy(text.as_deref(), &*toolbox.variables)
                .map(Arc::new)
                .map_err(PolicyFault::Invalid),
        };
    }

    /// What to offer under this name, or `None` if no version has loaded that the policy allows.
    pub fn plugin(
        &self,
        name: &str,
        limiters: &Arc<Limiters>,
        toolbox: &Inner,
        protected: &Protected,
    ) -> Result<Option<Arc<Plugin>>, PolicyFault> {
        let policy = self.policy.clone()?;
        if toolbox.folders.project.is_some() && !policy.pin.digests().is_empty() {
            return Err(PolicyFault::Pinned);
        }
        let Some(file) = self.file.as_ref().filter(|file| policy.pin.allows(&file.digest)) else {
            return Ok(None);
        };
        file.backend.check_policy(&policy).map_err(PolicyFault::Invalid)?;
        protected.resolve(&policy.dirs).map_err(PolicyFault::Invalid)?;
        if policy.state.is_some() && toolbox.folders.state.is_none() {
            let error =
                PolicyError::whole("`[state]` needs a state folder, and this toolbox has none");
            return Err(PolicyFault::Invalid(error));
        }
        // Calls that wait see by the pointer whether their plugin has changed.
        let unchanged = |plugin: &Arc<Plugin>| {
            plugin.digest.as_ref() == Some(&file.digest)
                && plugin.policy.digest == policy.digest
                && plugin.policy.dirs == policy.dirs
                && plugin.policy.http == policy.http
                && plugin.policy.service == policy.service
        };
        let plugin = self.published.clone().filter(unchanged);
        Ok(Some(
            plugin.unwrap_or_else(|| Plugin::new(name, file.clone(), policy, limiters.clone())),
        ))
    }

    /// What a model is told of the plugin while it is not on offer. It names none of the host's paths,
    /// except in what is wrong with the source under `dev`.
    pub fn left_out(&self, name: &str, fault: Option<&PolicyFault>) -> LeftOut {
        let why = match (fault, &self.fault) {
            (Some(PolicyFault::Invalid(_)), _) => "its policy is invalid",
            (Some(PolicyFault::Unreadable(_)), _) => "its policy cannot be read",
            (Some(PolicyFault::Lost), _) => "its policy is gone",
            (Some(PolicyFault::Misplaced(_)), _) => "its policy is misnamed or in the wrong folder",
            (Some(PolicyFault::Pinned), _) => "its policy is pinned to an installed file",
            (None, Some(PluginError::Source(fault))) => &fault.message,
            (None, Some(PluginError::WrongDigest { .. })) => {
                "its file is not the one that its policy pins"
            }
            (None, Some(_)) => "its file cannot be loaded",
            (None, None) => "it is still being loaded",
        };
        LeftOut {
            plugin: name.into(),
            file: self.file.clone(),
            why: why.into(),
            may_return: fault.is_none() && (self.fault.is_none() || self.retry_at.is_some()),
        }
    }
}

impl PolicyFault {
    pub fn warning(&self, name: &str, toolbox: &Inner) -> Diagnostic {
        let file = toolbox.folders.policy_label(name);
        match self {
            Self::Invalid(error) | Self::Unreadable(error) => Diagnostic::new(error.in_file(&file))
                .with_hint(format!("the plugin `{name}` is left out until its policy is mended")),
            Self::Lost => Diagnostic::new(format!(
                "the plugin `{name}` is left out, since its policy `{file}` is gone"
            ))
            .with_hint("put the policy back, or an empty file in its place for the default one"),
            Self::Pinned => Diagnostic::new(format!(
                "the plugin `{name}` is left out, since `{file}` is pinned to an installed file"
            ))
            .with_hint(
                "remove its `sha256` and `source`, or work in another folder with `--plugins DIR`",
            ),
            Self::Misplaced(stray) => {
                let message = format!(
                    "the plugin `{name}` is left out, since `{}` looks like its policy and is not read",
                    stray.display()
                );
                Diagnostic::new(message).with_hint(format!(
                    "move it to `{file}`; if it is not the plugin's, put an empty file there"
                ))
            }
        }
    }
}
