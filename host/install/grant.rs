//! Adds what the operator has agreed to to a plugin's policy.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::staged::Staged;
use super::{InstallError, PluginFolder, PolicyRequest, changed_lines};
use crate::policy::Policy;
use crate::toolbox::kinds::PluginFile;

/// What granting a [`PolicyRequest`] would do.
pub(crate) struct GrantPlan<'a> {
    /// The lines of the policy that change, marked with `-` and `+`.
    pub changed_lines: Vec<String>,
    /// What the plugin can then do, and cannot now.
    pub gained: Vec<String>,
    /// The operator's variables that the new policy uses.
    pub variables: BTreeSet<String>,
    /// It lets the plugin change things, and does not say whether calls need approval.
    pub leaves_approval_open: bool,
    folder: &'a PluginFolder,
    name: &'a str,
    before: String,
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
        let before = self.policy_text(name)?;
        let draft = Draft::of(&before)?.with(&request.into_additions());
        let after = draft.to_string();
        let had = self.policy(name)?.allowances();
        let new = self.check_draft(&after, plugin)?;
        if after == Draft::of(&before)?.to_string() {
            return Ok(None);
        }
        let mut changed_lines = changed_lines(before.replace("\r\n", "\n").trim(), after.trim());
        // A blank line has only its mark.
        changed_lines.retain(|line| line.len() > 2);
        let variables = new.templates().flat_map(|(template, _)| template.variables());
        Ok(Some(GrantPlan {
            changed_lines,
            gained: new.allowances().into_iter().filter(|grant| !had.contains(grant)).collect(),
            variables: variables.map(Into::into).collect(),
            leaves_approval_open: new.tools.approval("*").is_none() && new.grants_outward_change(),
            folder: self,
            name,
            before,
            draft,
        }))
    }

    fn check_draft(&self, text: &str, plugin: &PluginFile) -> Result<Policy, InstallError> {
        let policy = self.parse_policy(text).map_err(InstallError::InvalidDraft)?;
        plugin.check_policy(&policy).map_err(InstallError::InvalidDraft)?;
        self.toolbox.check_dirs(&policy).map_err(InstallError::RefusedFolder)?;
        Ok(policy)
    }
}

impl GrantPlan<'_> {
    /// Makes each of the plugin's calls need approval.
    pub fn requiring_approval(self) -> Self {
        Self { draft: self.draft.with(&toml::toml! { tools."*".approval = true }), ..self }
    }

    pub fn commit(self) -> Result<(), InstallError> {
        self.folder.check_unchanged(self.name, &self.before)?;
        let path = self.folder.policy_file(self.name);
        Staged::write(self.draft.to_string().as_bytes(), &path)?.commit()
    }
}
