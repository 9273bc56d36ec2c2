//! What the guard saw of a call: the sensitive places that it read, and where it was held.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One grant of one plugin, or under a wildcard rule one origin.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The plugin that has the grant.
    pub plugin: String,
    /// Such as `folder /home/me/notes`, `https://api.example.com/v1/`, `state`, `command` or
    /// `[env] API_KEY`. Under a wildcard, a plugin has chosen it.
    pub name: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (plugin {})", self.name, self.plugin)
    }
}

/// A request or a write at which a running call waited for approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Held {
    /// What the call tried, such as `write /out/a.txt`.
    pub what: String,
    /// It could have carried private data away. Otherwise it was only a change.
    pub is_leak: bool,
    /// `None` if the call ended first.
    pub approval: Option<Approval>,
    /// Who gave the answer, if it [said so](crate::Answer::by).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
}

/// The decision on an [`ApprovalRequest`](crate::ApprovalRequest).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Approval {
    /// This call, with these arguments. For a leak, only the request or the file that was shown.
    Yes,
    /// Every call by this caller to this tool, through the same chain of tools, until a plugin or
    /// policy of theirs changes. In a [`Session`](crate::Session), it holds for that session alone.
    /// For a leak, it covers only the host that was shown, until another place is read.
    YesForRun,
    /// The tool was named in advance, as with `--approve`, or the arguments are `preapproved`.
    InAdvance,
    /// A person refused.
    No,
    /// Nobody could be asked.
    Unavailable,
}

impl Approval {
    /// Whether the call may run.
    pub fn is_granted(self) -> bool {
        matches!(self, Self::Yes | Self::YesForRun | Self::InAdvance)
    }
}
