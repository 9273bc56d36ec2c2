//! Keeps every secret out of the log. A call is redacted of its own plugin's already, but a user
//! or a model may put any secret anywhere.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::policy::{Redactor, SecretTooLong};
use crate::toolbox::{Toolbox, WeakToolbox};
use crate::util::{TOKEN_VARIABLE, lock};

/// A shorter value, such as a placeholder for a key, would be found in ordinary words.
const MIN_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct Secrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    toolboxes: Vec<Followed>,
    /// Those of earlier policies stay, since the conversation may still hold them.
    values: BTreeSet<String>,
    /// `None` if it must be made again.
    redactor: Option<Arc<Redactor>>,
}

struct Followed {
    /// Weak, since the toolbox holds the log.
    toolbox: WeakToolbox,
    /// The version whose secrets are known.
    version: Option<u64>,
}

impl Secrets {
    /// Takes in this toolbox's secrets, now and after each reload.
    pub fn follow(&self, toolbox: &Toolbox) {
        let mut known = lock(&self.0);
        known.toolboxes.push(Followed { toolbox: toolbox.downgrade(), version: None });
    }

    #[cfg(feature = "agent")]
    pub fn follows(&self, toolbox: &Toolbox) -> bool {
        lock(&self.0).toolboxes.iter().any(|followed| followed.toolbox.is(toolbox))
    }

    pub fn add(&self, value: String) {
        lock(&self.0).add(value);
    }

    pub fn redactor(&self) -> Result<Arc<Redactor>, SecretTooLong> {
        let mut known = lock(&self.0);
        known.catch_up();
        if let Some(redactor) = &known.redactor {
            return Ok(redactor.clone());
        }
        let redactor = Redactor::new(&Vec::from_iter(known.values.clone()))?;
        Ok(known.redactor.insert(redactor.into()).clone())
    }
}

impl Known {
    fn catch_up(&mut self) {
        let mut found = Vec::new();
        self.toolboxes.retain_mut(|followed| {
            let Some(toolbox) = followed.toolbox.upgrade() else { return false };
            let version = Some(toolbox.version());
            if followed.version != version {
                followed.version = version;
                found.extend(toolbox.secrets(host_variables()));
            }
            true
        });
        for value in found {
            self.add(value);
        }
    }

    fn add(&mut self, value: String) {
        if value.len() < MIN_BYTES {
            return;
        }
        // A model's arguments are JSON inside JSON, where a secret is escaped twice.
        let quoted = serde_json::Value::from(&*value).to_string();
        self.values.extend([quoted[1..quoted.len() - 1].into(), value]);
        self.redactor = None;
    }
}

/// The variables that hold toolcell's own secrets.
fn host_variables() -> impl Iterator<Item = &'static str> {
    let names = std::iter::once(TOKEN_VARIABLE);
    #[cfg(feature = "agent")]
    let names = names.chain(crate::agent::Provider::key_variables());
    names
}
