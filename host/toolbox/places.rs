//! The places that a toolbox's policies grant, before any call has used one.

use super::plugin::Plugin;
use super::{Inner, User};
use crate::activity::Place;
use crate::guard::{Labelled, secret_place};
use crate::policy::http::{HttpRule, only_reads};

/// One grant of a plugin. A wildcard rule stands for all of its hosts.
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "`check` reads the rest"))]
pub(crate) struct Granted {
    pub labelled: Labelled,
    /// What is sent or written there is no longer private: a host, a command, or a writable folder
    /// that is not sensitive.
    pub is_exit: bool,
    /// The plugin may write there, or send more than GET and HEAD.
    pub can_be_changed: bool,
}

impl Inner {
    pub(super) fn places_of(&self, plugin: &Plugin) -> Vec<Granted> {
        let (name, policy, snapshot) = (&plugin.name, &*plugin.policy, self.snapshot.load());
        let mut places = Vec::new();
        let mut add = |labelled: Labelled, can_be_changed| {
            let is_exit = labelled.is_server() || (can_be_changed && !labelled.keeps_private);
            places.push(Granted { labelled, is_exit, can_be_changed });
        };
        for grant in &policy.dirs {
            let path = grant.path.canonicalize().unwrap_or_else(|_| grant.path.clone());
            add(Labelled::folder(name, grant, &path, &snapshot.sensitive_folders), grant.write);
        }
        if let Some(grant) = policy.state {
            add(Labelled::state(name, grant), true);
        }
        if let Some(command) = policy.command() {
            add(Labelled::command(name, command), true);
        }
        for rule in &policy.http {
            let host = Labelled::host(name, policy, rule, &rule.prefix, self.may_be_private(rule));
            add(host, !rule.methods.iter().all(only_reads));
        }
        places
    }

    fn may_be_private(&self, rule: &HttpRule) -> bool {
        rule.private || self.client.is_known_private(&rule.prefix)
    }

    pub(super) fn sensitive_places_of(&self, plugin: &Plugin) -> Vec<Place> {
        let granted = self.places_of(plugin).into_iter().map(|granted| granted.labelled);
        let sensitive = granted.filter(|it| it.is_sensitive).map(|it| it.place);
        let secrets = plugin.policy.env.iter().filter(|entry| entry.secret);
        sensitive.chain(secrets.map(|entry| secret_place(&plugin.name, &entry.name))).collect()
    }

    pub(super) fn sensitive_places_on_offer(&self, user: Option<&User>) -> Vec<Place> {
        let snapshot = self.snapshot.load();
        let tools =
            snapshot.tools.iter().filter(|it| user.is_none_or(|user| user.may_use(&it.tool)));
        let mut plugins: Vec<_> = tools.map(|it| &it.plugin).collect();
        plugins.dedup_by(|one, other| one.name == other.name);
        plugins.iter().flat_map(|plugin| self.sensitive_places_of(plugin)).collect()
    }
}

impl super::Toolbox {
    #[cfg(feature = "cli")]
    pub(crate) fn offered(&self) -> Vec<std::sync::Arc<super::OfferedTool>> {
        self.0.snapshot.load().tools.clone()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn places_of(&self, plugin: &Plugin) -> Vec<Granted> {
        self.0.places_of(plugin)
    }

    #[cfg(feature = "agent")]
    pub(crate) fn sensitive_places_of(&self, plugin: &Plugin) -> Vec<Place> {
        self.0.sensitive_places_of(plugin)
    }
}
