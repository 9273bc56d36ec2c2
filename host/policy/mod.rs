//! A plugin's policy: its limits, its grants and the rules on its tools.

pub(crate) mod address;
mod calls;
mod dirs;
pub(crate) mod http;
mod keys;
mod labels;
mod limits;
mod path_secrets;
mod pin;
pub(crate) mod reader;
mod redact;
mod service;
mod settings;
mod source;
mod state;
pub(crate) mod target;
mod template;
#[cfg(test)]
mod tests;
mod tools;
mod url;

use std::path::Path;

use sha2::{Digest, Sha256};

pub(crate) use calls::{CallsGrant, calls_remedy};
pub(crate) use dirs::{DirGrant, STATE_MOUNT, TMP_MOUNT};
pub(crate) use labels::Labels;
pub(crate) use limits::Limits;
pub(crate) use pin::Pin;
pub(crate) use reader::PolicyError;
use reader::{Item, Result};
pub(crate) use redact::{Masked, RedactingStream, Redactor, SecretTooLong};
pub(crate) use service::{Command, Service};
pub(crate) use settings::{MIN_SECRET_BYTES, Settings, SettingsError, is_long_enough_to_mask};
pub(crate) use state::StateGrant;
pub(crate) use template::{Template, Variables};
pub(crate) use tools::{Asking, ToolPolicies};

/// What `[tmp]` allows, for a person.
pub(crate) const USE_TMP: &str = "use an empty /tmp in each call";
const MAX_POLICY_BYTES: u64 = 1 << 20;

/// The default has the default limits and no grant.
#[derive(Debug, Default)]
pub(crate) struct Policy {
    /// SHA-256 of the policy's text; `None` where there is no policy.
    pub digest: Option<String>,
    pub pin: Pin,
    pub source: Option<Template>,
    pub limits: Limits,
    pub dirs: Vec<DirGrant>,
    pub state: Option<StateGrant>,
    pub has_tmp: bool,
    pub http: Vec<http::HttpRule>,
    pub env: Vec<EnvEntry>,
    pub calls: Option<CallsGrant>,
    pub tools: ToolPolicies,
    pub service: Option<Service>,
    keys: keys::Keys,
}

#[derive(Debug)]
pub(crate) struct EnvEntry {
    pub name: String,
    pub value: Template,
    pub secret: bool,
    /// While a variable in it is unset, the plugin runs without it.
    pub optional: bool,
}

impl Policy {
    /// The text of a policy file, or `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<String>> {
        let unreadable = |cause: String| PolicyError::whole(format!("cannot read it: {cause}"));
        // A link that leads nowhere is a policy that was meant to apply.
        if path.symlink_metadata().is_err_and(|e| e.kind() == std::io::ErrorKind::NotFound) {
            return Ok(None);
        }
        let metadata = path.metadata().map_err(|error| unreadable(error.to_string()))?;
        if !metadata.is_file() || metadata.len() > MAX_POLICY_BYTES {
            return Err(unreadable("a policy is a regular file of at most 1 MiB".into()));
        }
        let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        String::from_utf8(bytes).map(Some).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            PolicyError::at(line, "not UTF-8; save the file in that encoding")
        })
    }

    /// For a policy that is only looked at: a variable in a path or a URL stays as it is written.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        Self::parse_with(text, base, &|name| Some(format!("${{{name}}}")))
    }

    /// Relative paths in the policy start at `base`, and their variables are looked up now.
    pub fn parse_with(text: &str, base: &Path, variables: &Variables) -> Result<Self> {
        // The parser would keep CRLF inside a multi-line string.
        let with_plain_line_ends = text.replace("\r\n", "\n");
        let document = reader::parse(&with_plain_line_ends)?;
        let keys = [
            "sha256", "source", "limits", "dirs", "state", "tmp", "http", "env", "calls", "tools",
            "service",
        ];
        let root = document.root().table(&keys)?;
        let state = root.read("state", StateGrant::read)?;
        let has_tmp = root.read("tmp", |item| item.table(&[]).map(drop))?.is_some();
        let own_mounts = [state.map(|_| STATE_MOUNT), has_tmp.then_some(TMP_MOUNT)];
        let own_mounts: Vec<_> = own_mounts.into_iter().flatten().collect();
        let pin = root.read("sha256", Pin::read)?.unwrap_or_default();
        Ok(Self {
            digest: Some(hex::encode(Sha256::digest(text))),
            source: root.read("source", |item| source::read(item, &pin))?,
            pin,
            limits: root.read("limits", Limits::read)?.unwrap_or_default(),
            dirs: root
                .read("dirs", |item| dirs::read(item, base, &own_mounts, variables))?
                .unwrap_or_default(),
            state,
            has_tmp,
            http: root.read("http", |item| http::read(item, variables))?.unwrap_or_default(),
            env: root.read("env", env)?.unwrap_or_default(),
            calls: root.read("calls", CallsGrant::read)?,
            tools: root.read("tools", ToolPolicies::read)?.unwrap_or_default(),
            service: root.read("service", |item| Service::read(item, base, variables))?,
            keys: keys::Keys::read(document.root())?,
        })
    }

    /// The default policy with other limits.
    pub fn with_limits(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// The most that its `[state]` may hold, if it has that.
    pub fn state_size(&self) -> Option<u64> {
        self.state.map(|state| state.size)
    }

    /// The process that runs its tools, if one does.
    pub fn command(&self) -> Option<&Command> {
        match &self.service {
            Some(Service::Command(command)) => Some(command),
            _ => None,
        }
    }

    /// The `url` of `[service]`, as it is written and as it was when the policy was read.
    pub fn service_url(&self) -> Option<(&Template, &target::Target)> {
        match &self.service {
            Some(Service::Url { written, base }) => Some((written, base)),
            _ => None,
        }
    }

    /// Each `url` that may hold a variable.
    pub fn urls(&self) -> impl Iterator<Item = &Template> {
        let rules = self.http.iter().filter_map(|rule| rule.url.as_ref());
        rules.chain(self.service_url().map(|(written, _)| written))
    }

    /// Whether a plugin could read, send or write anything that concerns the guard.
    pub fn grants_a_place(&self) -> bool {
        !self.dirs.is_empty()
            || !self.http.is_empty()
            || self.state.is_some()
            || self.command().is_some()
            || self.env.iter().any(|entry| entry.secret)
    }

    /// Whether a plugin could change anything under this policy.
    pub fn grants_change(&self) -> bool {
        self.state.is_some() || self.grants_outward_change()
    }

    /// The same, leaving aside its own state.
    pub fn grants_outward_change(&self) -> bool {
        self.command().is_some()
            || self.calls.is_some()
            || self.dirs.iter().any(|dir| dir.write)
            || self
                .http
                .iter()
                .flat_map(|rule| &rule.methods)
                .any(|method| !http::only_reads(method))
    }

    /// Every value that may hold a variable, and whether it is a secret.
    pub fn templates(&self) -> impl Iterator<Item = (&Template, bool)> {
        let injected =
            self.http.iter().flat_map(http::HttpRule::templates).map(|template| (template, true));
        let env = self.env.iter().map(|entry| (&entry.value, entry.secret));
        injected.chain(env).chain(self.urls().map(|url| (url, false)))
    }

    /// All that it allows beyond the default policy, a line each.
    pub fn allowances(&self) -> Vec<String> {
        [self.limits.raised(), self.grants()].concat()
    }

    /// One line for each grant, for a person. It names secrets and never their values.
    pub fn grants(&self) -> Vec<String> {
        let dirs = self.dirs.iter().map(|dir| {
            let access = if dir.write { "read and write" } else { "read" };
            format!("{access} {} (as {}){}", dir.path.display(), dir.mount, dir.labels.summary())
        });
        let state = self.state.map(StateGrant::summary);
        let env = self.env.iter().map(|entry| {
            let kind = if entry.secret { "secret" } else { "setting" };
            let sources: Vec<_> =
                entry.value.variables().map(|name| format!(", made from ${name}")).collect();
            format!("see the {kind} {}{}", entry.name, sources.concat())
        });
        let tmp = self.has_tmp.then(|| USE_TMP.into());
        let http = self.http.iter().map(http::HttpRule::summary);
        let command = self.command().map(Command::summary).into_iter();
        let calls = self.calls.as_ref().map(CallsGrant::summary);
        command.chain(dirs).chain(state).chain(tmp).chain(http).chain(env).chain(calls).collect()
    }
}

fn env(item: Item<'_>) -> Result<Vec<EnvEntry>> {
    let entry = |item: Item<'_>| {
        let name = item.key.to_owned();
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(item.fault("is not a valid name for a variable"));
        }
        if !item.is_table() {
            let value = Template::read(item)?;
            return Ok(EnvEntry { name, value, secret: false, optional: false });
        }
        let table = item.table(&["value", "secret", "optional"])?;
        let value = Template::read(table.require("value")?)?;
        let secret = table.flag("secret")?.unwrap_or(false);
        Ok(EnvEntry { name, value, secret, optional: table.flag("optional")?.unwrap_or(false) })
    };
    item.entries()?.map(entry).collect()
}

/// `text` as a TOML string, for policy lines that the host suggests.
pub(crate) fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
