//! Adds what the operator has agreed to to a plugin's policy.

use std::collections::BTreeSet;

use super::changes::policy_changes;
use super::difference::widen;
use super::draft::Draft;
use super::folder::Reviewed;
use super::{InstallError, PluginFolder, PolicyRequest};
use crate::policy::Policy;
use crate::tool::Effect;
use crate::tool::manifest::Kind;
use crate::toolbox::kinds::PluginFile;

/// What granting a [`PolicyRequest`] would do.
pub(crate) struct GrantPlan<'a> {
    /// What the plugin can then do, and cannot now.
    pub gained: Vec<String>,
    /// The operator's variables that the new policy uses.
    pub variables: BTreeSet<String>,
    /// It lets the plugin change things, and does not say whether calls need approval.
    pub leaves_approval_open: bool,
    /// It may call other tools. Those calls are no changes of its own, so only `true` would ask.
    pub calls_others: bool,
    /// WebAssembly tools that ask about each call by default, and may destroy their `[state]`.
    destructive: Vec<String>,
    folder: &'a PluginFolder,
    name: &'a str,
    reviewed: Reviewed,
    draft: Draft,
}

impl PluginFolder {
    /// `None` if the policy has it all already. A policy that the host would refuse is an error.
    pub fn plan_grant<'a>(
        &'a self,
        name: &'a str,
        plugin: &PluginFile,
        request: PolicyRequest,
    ) -> Result<Option<GrantPlan<'a>>, InstallError> {
        let (reviewed, policy) = self.review(name)?;
        if !reviewed.has_plugin() || !policy.pin.allows(&plugin.digest) {
            return Err(InstallError::ChangedMeanwhile(self.plugin_file(name)));
        }
        let request = request.into_table();
        let asked = self.parse_policy(&request.to_string()).map_err(InstallError::InvalidDraft)?;
        let draft = widen(&reviewed.policy_text, &policy, request, &asked)?.explained();
        let after = draft.to_string();
        let new = self.check_draft(&after, plugin)?;
        if after == Draft::of(&reviewed.policy_text)?.to_string() {
            return Ok(None);
        }
        let had = policy.allowances();
        let variables = new.templates().flat_map(|(template, _)| template.variables());
        let manifest = plugin.backend.manifest();
        let is_service = matches!(manifest.kind, Kind::OpenApi | Kind::Mcp);
        let destructive = manifest.tools.iter().filter(|tool| {
            tool.effect == Effect::Destructive && !is_service && !new.tools.is_read_only(&tool.name)
        });
        Ok(Some(GrantPlan {
            calls_others: new.calls.is_some(),
            destructive: destructive.map(|tool| tool.name.clone()).collect(),
            gained: new.allowances().into_iter().filter(|grant| !had.contains(grant)).collect(),
            variables: variables.map(Into::into).collect(),
            leaves_approval_open: new.tools.approval("*").is_none() && new.grants_outward_change(),
            folder: self,
            name,
            reviewed,
            draft,
        }))
    }

    fn check_draft(&self, text: &str, plugin: &PluginFile) -> Result<Policy, InstallError> {
        let policy = self.parse_policy(text).map_err(InstallError::InvalidDraft)?;
        plugin.backend.check_policy(&policy).map_err(InstallError::InvalidDraft)?;
        self.toolbox.check_dirs(&policy).map_err(InstallError::RefusedFolder)?;
        Ok(policy)
    }
}

impl GrantPlan<'_> {
    /// Every line of the policy that would change, marked with `-` or `+`.
    pub fn changed_lines(&self) -> Vec<String> {
        policy_changes(&self.reviewed.policy_text, &self.draft.to_string())
    }

    /// Makes the plugin's changes need approval, and returns the lines that this changes.
    pub fn require_approval(&mut self) -> Vec<String> {
        let before = self.draft.to_string();
        if self.calls_others {
            self.draft.add(&toml::toml! { tools."*".approval = true });
        } else {
            self.draft.add(&toml::toml! { tools."*".approval = "changes" });
            // The line above would lower their default.
            let always = |name: &String| (name.clone(), toml::toml! { approval = true }.into());
            let tools = toml::Table::from_iter(self.destructive.iter().map(always));
            self.draft.add(&toml::Table::from_iter([("tools".into(), tools.into())]));
        }
        policy_changes(&before, &self.draft.to_string())
    }

    pub fn commit(self) -> Result<(), InstallError> {
        let lock = self.folder.lock_unchanged(self.name, &self.reviewed)?;
        lock.stage(self.draft.to_string().as_bytes(), &self.folder.policy_file(self.name))?.commit()
    }
}
