//! Every secret that a toolbox's policies name, for a log to keep out.

use std::sync::Arc;

use super::Toolbox;
use crate::policy::{Policy, is_long_enough_to_mask};
use crate::util::paths_in;

impl Toolbox {
    /// The values of the policies' secrets, and of these further variables.
    pub(crate) fn secrets<'a>(&self, further: impl Iterator<Item = &'a str>) -> Vec<String> {
        let variables = &*self.0.variables;
        let mut values: Vec<_> =
            further.filter_map(variables).filter(|value| is_long_enough_to_mask(value)).collect();
        for policy in self.all_policies() {
            // A plugin may request a policy, and must not blank the log with secrets such as `e`.
            let is_the_operators = |value: &str| {
                policy
                    .templates()
                    .any(|(template, _)| template.values(variables).any(|(_, set)| set == value))
            };
            let secrets = policy.secrets(variables).into_iter();
            values.extend(
                secrets.filter(|value| is_long_enough_to_mask(value) || is_the_operators(value)),
            );
        }
        values
    }

    /// A plugin that failed to load has its secrets all the same, so its policy's file counts too.
    fn all_policies(&self) -> Vec<Arc<Policy>> {
        let (folders, loaded) = (&self.0.folders, self.plugins());
        let mut policies: Vec<_> = loaded.iter().map(|plugin| plugin.policy.clone()).collect();
        let Some(folder) = &folders.policies else { return policies };
        let known: std::collections::HashSet<_> =
            loaded.iter().filter_map(|plugin| folders.policy_file(&plugin.name)).collect();
        for path in paths_in(folder) {
            if !known.contains(&path)
                && let Ok(Some(text)) = Policy::read(&path)
                && let Ok(policy) = Policy::parse(&text, folder)
            {
                policies.push(policy.into());
            }
        }
        policies
    }
}
