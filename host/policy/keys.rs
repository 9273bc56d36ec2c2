//! Which keys a policy may have. It must never say more than is enforced.

use super::Policy;
use super::reader::{Item, PolicyError, Result};
use crate::tool::manifest::Kind;

const OF_A_SANDBOX: &[&str] =
    &["dirs", "state", "tmp", "limits.fuel", "limits.memory", "limits.disk"];
const OF_REQUESTS: &[&str] = &["http", "limits.http_requests", "limits.http_bytes"];
/// What a plugin may ask for at the top of a policy. A new key is the operator's until it is here.
const REQUESTABLE: &[&str] =
    &["sha256", "limits", "dirs", "state", "tmp", "http", "env", "calls", "tools"];

/// The keys at the top and under `[limits]`, each with its line.
#[derive(Debug, Default)]
pub(super) struct Keys(Vec<(String, usize)>);

impl Keys {
    pub fn read(root: Item<'_>) -> Result<Self> {
        let mut keys = Vec::new();
        for item in root.entries()? {
            keys.push((item.key.into(), item.line()));
            if item.key == "limits" {
                let limits = item.entries()?;
                keys.extend(limits.map(|limit| (format!("limits.{}", limit.key), limit.line())));
            }
        }
        Ok(Self(keys))
    }

    fn refuse(&self, is_refused: impl Fn(&str) -> bool, why: &str) -> Result<()> {
        match self.0.iter().find(|(key, _)| is_refused(key)) {
            Some((key, line)) => Err(PolicyError::at(*line, format!("`{key}` {why}"))),
            None => Ok(()),
        }
    }
}

impl Policy {
    /// Refuses a key that would have no effect on this kind of plugin.
    pub fn check_kind(&self, kind: Kind) -> Result<()> {
        let keys = &self.keys;
        if !matches!(kind, Kind::Toolcell | Kind::Typed | Kind::Program) {
            let why = "is for a component that imports `toolcell:host`, which this kind cannot";
            keys.refuse(|key| key == "calls", why)?;
        }
        match (kind, self.command()) {
            (Kind::Mcp, Some(_)) => keys.refuse(
                |key| OF_A_SANDBOX.contains(&key) || OF_REQUESTS.contains(&key),
                "cannot be enforced on a `command`, which no sandbox holds",
            ),
            (Kind::OpenApi, Some(_)) => keys.refuse(
                |key| key == "service",
                "needs a `url` for an OpenAPI description; a `command` is for an MCP server",
            ),
            (Kind::Mcp | Kind::OpenApi, None) => keys.refuse(
                |key| OF_A_SANDBOX.contains(&key) || key == "env",
                "does not apply to a service at a URL, which has no code here",
            ),
            _ => keys.refuse(
                |key| key == "service",
                "is for an OpenAPI description or an MCP server, and this plugin is WebAssembly",
            ),
        }
    }

    /// Reads what a plugin asks for, and refuses what only the operator may write.
    pub fn parse_requested(text: &str) -> Result<Self> {
        const WHY: &str = "cannot be requested: only the operator may set it";
        let policy = Self::parse(text, "".as_ref())?;
        let is_requestable = |key: &str| key.starts_with("limits.") || REQUESTABLE.contains(&key);
        policy.keys.refuse(|key| !is_requestable(key), WHY)?;
        for rule in &policy.http {
            if rule.secrets_over_http {
                return Err(PolicyError::at(rule.line, format!("`secrets_over_http` {WHY}")));
            }
            if rule.url.is_some() {
                return Err(PolicyError::at(rule.line, format!("a variable in `url` {WHY}")));
            }
        }
        for (labels, line) in policy.labels() {
            if labels.may_receive {
                return Err(PolicyError::at(line, format!("`may_receive` {WHY}")));
            }
            if labels.sensitive == Some(false) {
                return Err(PolicyError::at(line, format!("`sensitive = false` {WHY}")));
            }
        }
        if let Some((key, line)) = policy.tools.first_exemption() {
            return Err(PolicyError::at(line, format!("`{key}` {WHY}")));
        }
        Ok(policy)
    }
}
