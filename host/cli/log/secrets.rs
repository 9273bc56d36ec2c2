//! Keeps every secret out of the log. A call is redacted of its own plugin's already, but a user
//! or a model may put any secret anywhere.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::Toolbox;
use crate::agent::Provider;
use crate::cli::setup::Setup;
use crate::policy::{Policy, Variables};
use crate::{policy::Redactor, util::lock};

/// A shorter value, such as a placeholder for a key, would be found in ordinary words.
const MIN_BYTES: usize = 8;

pub(super) struct Secrets {
    toolbox: Toolbox,
    variables: Arc<Variables>,
    policies: PathBuf,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    version: Option<u64>,
    /// Those of earlier policies stay, since the conversation may still hold them.
    values: BTreeSet<String>,
    redactor: Arc<Redactor>,
}

impl Secrets {
    pub fn new(toolbox: Toolbox, setup: &Setup) -> Self {
        Self {
            toolbox,
            variables: setup.variables.clone(),
            policies: setup.policies.clone(),
            known: Mutex::default(),
        }
    }

    pub fn redactor(&self) -> Result<Arc<Redactor>, crate::policy::SecretTooLong> {
        let (mut known, version) = (lock(&self.known), Some(self.toolbox.version()));
        if known.version != version {
            for value in self.values().into_iter().filter(|value| value.len() >= MIN_BYTES) {
                // A model's arguments are JSON inside JSON, where a secret is escaped twice.
                let quoted = serde_json::Value::from(&*value).to_string();
                known.values.extend([quoted[1..quoted.len() - 1].into(), value]);
            }
            known.redactor = Redactor::new(&Vec::from_iter(known.values.clone()))?.into();
            known.version = version;
        }
        Ok(known.redactor.clone())
    }

    fn values(&self) -> Vec<String> {
        let mut values: Vec<_> = Provider::key_variables()
            .chain([crate::cli::serve::TOKEN])
            .filter_map(&*self.variables)
            .collect();
        let loaded: BTreeMap<_, _> = self
            .toolbox
            .plugins()
            .iter()
            .map(|plugin| {
                (self.policies.join(format!("{}.toml", plugin.name)), plugin.policy.clone())
            })
            .collect();
        // A plugin that failed to load has its secrets all the same.
        let files =
            self.policies.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let others = files
            .filter(|path| !loaded.contains_key(path))
            .filter_map(|path| Policy::parse(&Policy::read(&path).ok()??, &self.policies).ok());
        for policy in others.map(Arc::new).chain(loaded.values().cloned()) {
            let secret = policy.templates().filter(|(_, is_secret)| *is_secret);
            values.extend(
                secret.flat_map(|(template, _)| template.variables()).filter_map(&*self.variables),
            );
            let seen = policy.env.iter().filter(|entry| entry.secret);
            values.extend(seen.filter_map(|entry| entry.value.expand(&*self.variables).ok()));
        }
        values
    }
}
