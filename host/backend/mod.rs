//! The seam between the toolbox and whatever runs a tool.
//!
//! A backend describes tools and runs one call. Argument checks, approval, the deadline, output
//! checks, redaction, the `retryable` verdict and the log are the toolbox's, so none can skip them.

mod calls;
mod error;
pub(crate) mod mcp;
mod printed;
pub(crate) mod source;
mod unsupported;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use self::calls::{Calls, EndedCall, SharedCalls};
pub(crate) use self::error::{NameError, PluginError};
pub(crate) use self::printed::Printed;
pub(crate) use self::source::{Source, Stamp};
pub(crate) use self::unsupported::Unsupported;
use crate::activity::{Ledger, Tape};
use crate::egress::{Client, Egress};
use crate::guard::GuardedFolder;
use crate::json::Json;
use crate::policy::{DirGrant, Policy, PolicyError, Settings};
use crate::tool::manifest::Manifest;
use crate::tool::text::size;
use crate::tool::{ErrorCode, Output, ToolError};

/// One plugin's tools, and the means to run them.
#[async_trait::async_trait]
pub(crate) trait Backend: Send + Sync {
    /// The tools, which have passed [`Manifest::check`].
    fn manifest(&self) -> &Manifest;

    /// Refuses a policy that says something which does not apply to this plugin.
    fn check_policy(&self, policy: &Policy) -> Result<(), PolicyError> {
        policy.check_kind(self.manifest().kind)?;
        policy.tools.check_names(&self.manifest().tool_names())
    }

    /// The backend that takes its place under this version of its policy, if it needs its own.
    fn under(&self, _policy: &Policy) -> Option<Arc<dyn Backend>> {
        None
    }

    /// The policy that it asks for, as TOML. `service` is where the operator has put its service.
    fn requested_policy(&self, _service: Option<&str>) -> Option<String> {
        self.manifest().requested_policy.clone()
    }

    /// Whether its calls count against the bound on calls that run and wait.
    fn is_queued(&self) -> bool {
        true
    }

    /// Whether [`Self::verify`] has nothing left to do.
    fn is_verified(&self) -> bool {
        true
    }

    /// Does the slow checks that listing its tools could do without. [`Self::prepare`] includes them.
    async fn verify(&self) -> Result<(), PluginError> {
        Ok(())
    }

    /// Whether [`Self::prepare`] has nothing left to do.
    fn is_prepared(&self) -> bool {
        true
    }

    /// Does slow work that calls share, such as loading code. It is not part of a call's `timeout`.
    async fn prepare(&self) -> Result<(), PluginError> {
        Ok(())
    }

    /// Runs one call. The future is dropped if the call is cancelled or runs out of time, so it
    /// must yield often, and leave nothing running behind it.
    async fn run(&self, call: Invocation<'_>) -> Result<Output, Failure>;
}

/// A call that has passed every check.
pub(crate) struct Invocation<'a> {
    /// The tool's name in the manifest.
    pub tool: &'a str,
    /// An object that fits the tool's schema.
    pub arguments: &'a Json,
    pub call_id: &'a str,
    /// How long the call has, for a tool that wants to know.
    pub timeout_ms: u64,
    pub grants: Grants,
}

/// All that one call may use.
pub(crate) struct Grants {
    pub policy: Arc<Policy>,
    pub settings: Arc<Settings>,
    pub mounts: Vec<Mount>,
    pub egress: Egress,
    /// Where the backend notes what the call does, and what it is refused.
    pub ledger: Arc<Ledger>,
    /// Set if the call is recorded or replayed. Clocks and random bytes must then come from it.
    pub tape: Option<Arc<Tape>>,
    /// Set if the policy has `[calls]`.
    pub calls: Option<SharedCalls>,
    /// Set for a tool that runs scripts. What it prints goes here, and not to the ledger.
    pub script_output: Option<Arc<Printed>>,
}

impl Grants {
    pub fn new(
        policy: Arc<Policy>,
        settings: Arc<Settings>,
        mounts: Vec<Mount>,
        client: Arc<Client>,
        tape: Option<Arc<Tape>>,
        max_open_files: usize,
    ) -> Self {
        let ledger = Ledger::new(settings.redactor.clone(), max_open_files);
        let egress =
            Egress::new(policy.clone(), settings.clone(), client, ledger.clone(), tape.clone());
        Self { policy, settings, mounts, egress, ledger, tape, calls: None, script_output: None }
    }

    /// The default limits, and no folder, host or setting.
    pub fn none() -> Self {
        Self::new(Arc::default(), Arc::default(), Vec::new(), Arc::default(), None, 0)
    }
}

/// A folder that one call sees.
pub(crate) enum Mount {
    /// From `[[dirs]]`. `resolved` is the grant's path without links.
    Granted { grant: DirGrant, resolved: PathBuf, guard: Option<Arc<GuardedFolder>> },
    /// From `[state]`.
    State { path: PathBuf, size: u64, guard: Option<Arc<GuardedFolder>> },
    /// From `[tmp]`. Nothing in it outlasts the call.
    Tmp { path: PathBuf },
}

/// How the host's name for each call's `/tmp` starts.
pub(crate) const TMP_PREFIX: &str = ".toolcell-tmp-";

/// How a call failed, as its backend saw it. The toolbox redacts it, cuts it, and decides what the
/// model is told.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The tool ran to its end, and returned this error.
    #[error("{code}: {message}")]
    Returned { code: String, message: String, retryable: bool },
    /// A limit that the backend enforces ended the tool.
    #[error("{code}: {message}")]
    Limit { code: ErrorCode, message: String },
    /// The tool ended abnormally, for this cause.
    #[error("tool_crashed: the tool crashed: {0}")]
    Crashed(String),
    /// The backend could not start the tool. The cause is for the operator alone.
    #[error("{0}")]
    NotStarted(PluginError),
}

impl Failure {
    /// The tool failed, and has no code for it.
    pub fn tool_error(message: String) -> Self {
        Self::Returned { code: ErrorCode::TOOL_ERROR.to_string(), message, retryable: false }
    }

    /// Not a `ToolError`, which would cut the text before its secrets are masked.
    pub fn invalid_output(fault: &str) -> Self {
        let message = format!("the tool's output {fault}");
        Self::Returned { code: ErrorCode::INVALID_OUTPUT.to_string(), message, retryable: false }
    }

    /// The tool went over `limits.output`.
    pub fn output_too_large(limit: u64) -> Self {
        let message = format!(
            "the tool produced more than its `output` limit of {}, in `[limits]`",
            size(limit)
        );
        Self::Limit { code: ErrorCode::LIMIT_EXCEEDED, message }
    }
}

impl From<ToolError> for Failure {
    fn from(ToolError { error_code, message, retryable }: ToolError) -> Self {
        Self::Returned { code: error_code.to_string(), message, retryable }
    }
}
