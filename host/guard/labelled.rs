//! Each kind of grant as a place, with its labels and their defaults.

use std::path::Path;

use super::SensitiveFolders;
use super::overlap::Overlap;
use crate::activity::Place;
use crate::policy::http::HttpRule;
use crate::policy::target::Target;
use crate::policy::{Command, DirGrant, Policy, StateGrant};

/// A place, and how the guard treats it.
#[derive(Clone)]
pub(crate) struct Labelled {
    pub place: Place,
    /// A session remembers a read of it.
    pub is_sensitive: bool,
    /// It is a sensitive folder or `[state]`, so what is written there is read as sensitive again.
    pub keeps_private: bool,
    pub may_receive: bool,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Files,
    /// An exact host or a command, which the operator has named.
    NamedServer,
    /// A host that the plugin has chosen, under a wildcard.
    AnyHost,
}

fn place(plugin: &str, name: impl Into<String>) -> Place {
    Place { plugin: plugin.into(), name: name.into() }
}

/// The place that is the secret `name` of a plugin's `[env]`.
pub(crate) fn secret_place(plugin: &str, name: &str) -> Place {
    place(plugin, format!("[env] {name}"))
}

impl Labelled {
    /// `path` is the grant's, without links.
    pub fn folder(plugin: &str, grant: &DirGrant, path: &Path, others: &SensitiveFolders) -> Self {
        let overlap = match grant.labels.sensitive {
            Some(false) => others.overlap(path),
            _ => Overlap::Inside,
        };
        Self {
            place: place(plugin, format!("folder {}", path.display())),
            // A folder around a sensitive one can be read for what is in that. But what is written
            // beside that stays in the open.
            is_sensitive: overlap != Overlap::None,
            keeps_private: overlap == Overlap::Inside,
            may_receive: grant.labels.may_receive,
            kind: Kind::Files,
        }
    }

    pub fn state(plugin: &str, grant: StateGrant) -> Self {
        let is_sensitive = grant.labels.sensitive.unwrap_or(true);
        Self {
            place: place(plugin, "state"),
            is_sensitive,
            keeps_private: is_sensitive,
            may_receive: grant.labels.may_receive,
            kind: Kind::Files,
        }
    }

    pub fn command(plugin: &str, command: &Command) -> Self {
        Self {
            place: place(plugin, "command"),
            is_sensitive: command.labels.sensitive.unwrap_or(true),
            keeps_private: false,
            may_receive: command.labels.may_receive,
            kind: Kind::NamedServer,
        }
    }

    /// The host of `target`, which `rule` covers. `is_private` says that it has no public address.
    pub fn host(
        plugin: &str,
        policy: &Policy,
        rule: &HttpRule,
        target: &Target,
        is_private: bool,
    ) -> Self {
        let (name, kind) = match rule.prefix.wildcard_suffix() {
            Some(_) => (target.url.origin().ascii_serialization(), Kind::AnyHost),
            None => (rule.written_url(), Kind::NamedServer),
        };
        let may_get_a_secret = rule.sends_credentials() || policy.env.iter().any(|it| it.secret);
        Self {
            place: place(plugin, name),
            is_sensitive: rule.labels.sensitive.unwrap_or(is_private || may_get_a_secret),
            keeps_private: false,
            may_receive: rule.labels.may_receive,
            kind,
        }
    }

    /// Whether it is a host or a command.
    pub fn is_server(&self) -> bool {
        self.kind != Kind::Files
    }

    /// Whether its plugin's own `[env]` secrets may go there unasked.
    pub fn takes_own_secrets(&self) -> bool {
        self.kind == Kind::NamedServer
    }
}
