//! What a person is asked about a call, and what they can answer.

use serde::Serialize;
use serde_json::Value;

use crate::activity::{Approval, Place};
use crate::json::Json;
use crate::tool::text::clip;

const MAX_NAME_BYTES: usize = 1024;

/// Decides on calls that need approval. A toolbox's approver is asked about one call at a time.
#[async_trait::async_trait]
pub trait Approver: Send + Sync + 'static {
    /// The time that this takes does not count against the call's `timeout`.
    async fn approve(&self, request: &ApprovalRequest) -> Approval;

    /// What the host calls. Implement it too, if a refusal should tell the model why.
    async fn answer(&self, request: &ApprovalRequest) -> Answer {
        self.approve(request).await.into()
    }

    /// Decides whether [`ApprovalRequest::action`] may go ahead, though it could carry away what was
    /// read from [`ApprovalRequest::reads`]. Show a person both. By default nobody could be asked.
    async fn answer_leak(&self, _request: &ApprovalRequest) -> Answer {
        Approval::Unavailable.into()
    }
}

/// A call that waits for approval. Its arguments and names are untrusted text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The plugin's name.
    pub plugin: String,
    /// The tool's advertised name.
    pub tool: String,
    /// What the tool will get. A number that no 64-bit type holds is rounded here, so show a person
    /// [`Self::arguments_text`].
    pub arguments: Value,
    #[serde(skip)]
    pub(super) exact_arguments: Json,
    /// What the policy lets the plugin do, a line each.
    pub grants: Vec<String>,
    /// SHA-256 of the plugin's file.
    pub plugin_sha256: String,
    /// SHA-256 of its policy, if it has one.
    pub policy_sha256: Option<String>,
    /// Who asked for the call, if that was given.
    pub caller: Option<String>,
    /// Whom the server has signed in.
    #[serde(skip)]
    #[cfg_attr(not(feature = "mcp"), expect(dead_code, reason = "only a server has users"))]
    pub(crate) user: Option<String>,
    /// If a tool makes this call: the tools that led to it, from the one that the caller called.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<String>,
    /// If the call is running: the request or write at which it is held. Unless that is a leak, a
    /// yes covers the call's further changes too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// For a leak: the sensitive places that it could carry data from. Otherwise empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Place>,
}

/// What a running call is about to send or write. It is untrusted text, with secrets masked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// Such as `send GET to https://example.com/?q=1`, or `create /out/a.txt`.
    pub what: String,
    /// The grant that it uses.
    pub to: Place,
    /// It is a change to a file, and not a request or a call to an MCP server.
    pub is_write: bool,
    /// For a request: its scheme, host and port.
    pub host: Option<String>,
    /// The headers that the plugin has set, each as `name: value`.
    pub headers: Vec<String>,
    /// The first MiB of the body or of the bytes to be written, as text. A file is asked about when
    /// it is created, which is before it has any.
    pub content: String,
    /// The size of all of it.
    pub content_bytes: u64,
}

impl Action {
    pub(crate) const MAX_CONTENT_BYTES: usize = 1 << 20;
}

impl ApprovalRequest {
    /// Exactly the JSON that the tool will get.
    pub fn arguments_text(&self) -> &str {
        self.exact_arguments.as_str()
    }

    /// About how large it is.
    #[cfg(feature = "mcp")]
    pub(crate) fn bytes(&self) -> usize {
        self.arguments_text().len() + self.action.as_ref().map_or(0, |action| action.content.len())
    }

    pub(crate) fn is_leak(&self) -> bool {
        !self.reads.is_empty()
    }
}

/// An [`Approval`], and for a refusal perhaps the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Whether the call may run.
    pub approval: Approval,
    /// Why not, in words for the model.
    pub reason: Option<String>,
    /// Who gave the answer, for the log.
    pub by: Option<String>,
}

impl Answer {
    /// A refusal. A blank reason counts as none.
    pub fn no(reason: impl AsRef<str>) -> Self {
        let reason = Some(reason.as_ref().trim()).filter(|reason| !reason.is_empty());
        Self { approval: Approval::No, reason: reason.map(Into::into), by: None }
    }

    /// Names who gave the answer. A blank name counts as none.
    #[must_use]
    pub fn by(self, name: impl AsRef<str>) -> Self {
        let name = Some(name.as_ref().trim()).filter(|name| !name.is_empty());
        Self { by: name.map(|name| clip(name, MAX_NAME_BYTES).into()), ..self }
    }
}

impl From<Approval> for Answer {
    fn from(approval: Approval) -> Self {
        Self { approval, reason: None, by: None }
    }
}
