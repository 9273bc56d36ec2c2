//! Keeps every secret out of the log. A call is redacted of its own plugin's already, but a user
//! or a model may put any secret anywhere.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::Toolbox;
use crate::agent::Provider;
use crate::policy::Variables;
use crate::sandbox::{Redactor, lock};

/// A shorter value, such as a placeholder for a key, would be found in ordinary words.
const MIN_BYTES: usize = 8;

pub(super) struct Secrets {
    toolbox: Toolbox,
    variables: Arc<Variables>,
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
    pub fn new(toolbox: Toolbox, variables: Arc<Variables>) -> Self {
        Self { toolbox, variables, known: Mutex::default() }
    }

    pub fn redactor(&self) -> Result<Arc<Redactor>, String> {
        let (mut known, version) = (lock(&self.known), Some(self.toolbox.version()));
        if known.version != version {
            known.values.extend(self.values().into_iter().filter(|value| value.len() >= MIN_BYTES));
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
        for plugin in self.toolbox.plugins() {
            let secret = plugin.policy.templates().filter(|(_, is_secret)| *is_secret);
            values.extend(
                secret.flat_map(|(template, _)| template.variables()).filter_map(&*self.variables),
            );
            let seen = plugin.policy.env.iter().filter(|entry| entry.secret);
            values.extend(seen.filter_map(|entry| entry.value.expand(&*self.variables).ok()));
        }
        values
    }
}
