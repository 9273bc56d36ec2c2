//! Keeps every secret out of the log. A call is redacted of its own plugin's already, but a user
//! or a model may put any secret anywhere.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::json;
use crate::json::tokens::{self, Kind};
use crate::policy::{Redactor, SecretTooLong, is_long_enough_to_mask};
use crate::toolbox::{Toolbox, WeakToolbox};
use crate::util::{APPROVER_TOKEN_VARIABLE, TOKEN_VARIABLE, lock};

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
        if is_long_enough_to_mask(&value) {
            lock(&self.0).add(value);
        }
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
        // A model's arguments are JSON inside JSON, where a secret is escaped twice.
        let quoted = json::quoted(&value);
        self.values.extend([quoted[1..quoted.len() - 1].into(), value]);
        self.redactor = None;
    }
}

/// The fields whose text is the host's own, and must stay as it is for the line to be read.
const OWN_FIELDS: [&str; 13] = [
    "type",
    "time",
    "run",
    "version",
    "command",
    "stop",
    "ending",
    "approval",
    "effect",
    "error_code",
    "plugin_sha256",
    "policy_sha256",
    "result_salt",
];
/// The fields in which a model chooses the keys and numbers too.
const FREE_FIELDS: [&str; 2] = ["arguments", "raw"];

/// A line with its secrets masked. The format's own keys and numbers are left alone, though a secret
/// may happen to be spelt like one.
pub(super) fn mask_line<'a>(line: &'a str, redactor: &Redactor) -> Cow<'a, str> {
    if let Cow::Borrowed(_) = redactor.bytes(line.as_bytes()) {
        return line.into();
    }
    let (mut key, mut free_depth) = ("", 0_usize);
    tokens::replace(line, |token| match token.kind {
        Kind::Open if free_depth > 0 || FREE_FIELDS.contains(&key) => {
            free_depth += 1;
            None
        }
        Kind::Close if free_depth > 0 => {
            free_depth -= 1;
            None
        }
        _ if free_depth > 0 => redactor.token(token),
        Kind::String if token.is_key(line) => {
            key = token.text.trim_matches('"');
            None
        }
        Kind::String if !OWN_FIELDS.contains(&key) => redactor.token(token),
        Kind::Number if FREE_FIELDS.contains(&key) => redactor.token(token),
        _ => {
            key = "";
            None
        }
    })
}

/// The variables that hold toolcell's own secrets.
fn host_variables() -> impl Iterator<Item = &'static str> {
    let names = [TOKEN_VARIABLE, APPROVER_TOKEN_VARIABLE].into_iter();
    #[cfg(feature = "agent")]
    let names = names.chain(crate::agent::Provider::key_variables());
    names
}
