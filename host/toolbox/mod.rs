//! A set of plugins with their policies, and the one path that every call takes.

mod approval;
mod approvals;
mod builder;
mod call;
mod deadline;
pub(crate) mod file_type;
pub(crate) mod folder;
pub(crate) mod inspect;
pub(crate) mod kinds;
mod load;
mod names;
mod nested;
mod output;
pub(crate) mod places;
mod plugin;
pub(crate) mod project;
mod protected;
mod report;
pub(crate) mod request;
mod script;
mod secrets;
mod sinks;
mod snapshot;
pub(crate) mod state;
mod strays;
mod tmp;
mod tracked;
mod user;
mod verdict;
mod warm_up;
mod watch;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use arc_swap::ArcSwap;

pub use approval::{Action, Answer, ApprovalRequest, Approver};
pub(crate) use approvals::Approvals;
pub use builder::{LoadError, ToolboxBuilder};
pub(crate) use call::call;
pub use inspect::{InspectError, InspectedTool, Inspection};
pub(crate) use nested::Entrance;
pub(crate) use plugin::{OfferedTool, Plugin};
pub(crate) use protected::default_log_dir;
pub(crate) use report::ReadSink;
pub use report::{CallInfo, CallReport, Event, EventSink};
pub use request::{Arguments, CallOptions};
pub(crate) use request::{CallRequest, ParsedArguments};
#[cfg(feature = "cli")]
pub(crate) use user::ToolList;
pub(crate) use user::User;
pub use watch::Changes;

use self::folder::Folders;
use self::load::Loader;
use self::sinks::Sinks;
use self::snapshot::Snapshot;
use crate::diagnostic::Diagnostic;
use crate::egress::Client;
use crate::guard::Reads;
use crate::policy::Variables;
use crate::room::Room;
use crate::sandbox::Runtime;
use crate::sandbox::queue::Share;
use crate::tool::{Catalog, MAX_ERROR_TEXT_BYTES, Output, ResultStore, Tool, ToolError};

/// Plugins, ready to be called. Clones share everything.
#[derive(Clone)]
pub struct Toolbox(Arc<Inner>);

/// Does not keep a [`Toolbox`] alive.
pub(crate) struct WeakToolbox(Weak<Inner>);

impl WeakToolbox {
    pub fn upgrade(&self) -> Option<Toolbox> {
        self.0.upgrade().map(Toolbox)
    }

    #[cfg(feature = "agent")]
    pub fn is(&self, toolbox: &Toolbox) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&toolbox.0)
    }
}

struct Inner {
    runtime: Runtime,
    folders: Folders,
    loader: Mutex<Loader>,
    snapshot: ArcSwap<Snapshot>,
    /// Counts the sets of plugins that have been on offer.
    version: tokio::sync::watch::Sender<u64>,
    variables: Arc<Variables>,
    client: Arc<Client>,
    /// For calls made outside any session.
    approvals: Approvals,
    /// Likewise.
    reads: Arc<Reads>,
    /// For those calls, and for each session that does not say otherwise.
    is_guarded: bool,
    cut_results: Arc<ResultStore>,
    /// For the calls that wait for approval, in any session.
    unanswered: Arc<Room>,
    /// Each user's part of the queue, by name.
    shares: Mutex<HashMap<String, Arc<Share>>>,
    sinks: Arc<Sinks>,
    /// A task reloads when the folders change.
    is_watched: bool,
    /// Asks that task to reload, though it has seen no change.
    wants_reload: AtomicBool,
    records: bool,
    /// No plugin is offered until it has been compiled.
    verifies_first: bool,
}

impl Toolbox {
    /// Loads every plugin in `plugins`, with the policies in `policies` beside it.
    /// A plugin that fails to load is left out, and named in [`Self::warnings`].
    pub async fn open(plugins: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::builder().folder(plugins.as_ref()).build().await
    }

    /// Starts from the defaults that [`ToolboxBuilder`]'s methods state.
    pub fn builder() -> ToolboxBuilder {
        ToolboxBuilder::default()
    }

    /// The tools on offer, in a stable order.
    pub fn tools(&self) -> Vec<Tool> {
        self.catalog().tools().to_vec()
    }

    /// The tool that this name calls.
    pub fn tool(&self, name: &str) -> Option<Tool> {
        self.0.snapshot.load().find(name).ok().map(|offered| offered.tool.clone())
    }

    /// Why each plugin that is left out, or is out of date, failed to load, and what in the policies
    /// has no effect.
    pub fn warnings(&self) -> Vec<String> {
        self.diagnostics().iter().map(Diagnostic::to_text).collect()
    }

    /// The same as [`Self::warnings`], with each hint apart from its message.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.0.snapshot.load().diagnostics().cloned().collect()
    }

    /// Runs one call in a new instance. `arguments` is a JSON object, as a value or as text.
    ///
    /// Nothing is repaired or cut. For calls that a model makes, use a [`Self::session`].
    pub async fn call(
        &self,
        tool: &str,
        arguments: impl Into<Arguments>,
    ) -> Result<Output, ToolError> {
        self.call_unrepaired(tool, arguments.into(), CallOptions::default()).await.result
    }

    /// Like [`Self::call`], with options and a report of what the call did.
    ///
    /// Dropping the future stops the guest too, but only cancelling gives the call a last event.
    pub async fn call_with(
        &self,
        tool: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> CallReport {
        self.call_unrepaired(tool, arguments.into(), options).await.filled_in().await
    }

    async fn call_unrepaired(
        &self,
        tool: &str,
        arguments: Arguments,
        options: CallOptions,
    ) -> CallReport {
        let arguments = crate::offload::by_size(arguments.len(), || arguments.parse()).await;
        call(self, CallRequest::new(tool, arguments), options).await
    }

    /// Reads the plugins and policies again. Running calls finish on the version that they started
    /// with. A plugin whose new file is broken keeps its old code; one whose policy is invalid or
    /// gone stops.
    pub async fn reload(&self) {
        let _ = load::reload(&self.0).await;
    }

    /// Tells of each reload from now on that changes a plugin or a policy.
    pub fn changes(&self) -> Changes {
        Changes(self.0.version.subscribe())
    }
}

/// For sessions and their fronts.
impl Toolbox {
    /// After this long, a first load in the background offers the plugins that are ready.
    pub(crate) const FIRST_LOAD_PATIENCE: std::time::Duration = std::time::Duration::from_secs(29);

    #[cfg(feature = "mcp")]
    pub(crate) fn is_loaded(&self) -> bool {
        self.version() >= load::FIRST_VERSION
    }

    /// Waits until plugins are on offer.
    #[cfg(feature = "mcp")]
    pub(crate) async fn loaded(&self) {
        let mut version = self.0.version.subscribe();
        let _ = version.wait_for(|&version| version >= load::FIRST_VERSION).await;
    }

    pub(crate) fn downgrade(&self) -> WeakToolbox {
        WeakToolbox(Arc::downgrade(&self.0))
    }

    /// Whether the policy of this tool has only just changed, so that it may yet be offered.
    pub(crate) fn is_settling(&self, user: Option<&User>, name: &str) -> bool {
        self.0.snapshot.load().is_settling_for(user, name)
    }

    /// Waits until that policy has been read as it now is, and left alone.
    pub(crate) async fn settled(&self, name: &str) {
        self.0.policy_settled(name).await;
    }

    pub(crate) fn find(&self, name: &str) -> Result<Arc<OfferedTool>, ToolError> {
        self.0.snapshot.load().find(name).cloned()
    }

    /// The same among a user's tools, if there is a user.
    pub(crate) fn find_for(
        &self,
        user: Option<&User>,
        name: &str,
    ) -> Result<Arc<OfferedTool>, ToolError> {
        self.0.snapshot.load().find_for(user, name).cloned()
    }

    pub(crate) fn catalog_for(&self, user: Option<&User>) -> Arc<Catalog> {
        self.0.snapshot.load().catalog_for(user)
    }

    /// Those of the diagnostics that keep no plugin out.
    #[cfg(feature = "cli")]
    pub(crate) fn notices(&self) -> Vec<Diagnostic> {
        self.0.snapshot.load().notices.clone()
    }

    /// A warning for each policy that has no plugin. It needs no load.
    #[cfg(feature = "cli")]
    pub(crate) fn stray_policies(&self) -> Vec<Diagnostic> {
        let found =
            self.0.folders.scan().and_then(|plugins| strays::find(&self.0.folders, &plugins));
        found.unwrap_or_default().into_iter().filter_map(|stray| stray.warning).collect()
    }

    /// It grows with each change to the plugins or policies.
    pub(crate) fn version(&self) -> u64 {
        *self.0.version.borrow()
    }

    /// Every plugin that has loaded, with or without a tool on offer.
    pub(crate) fn plugins(&self) -> Vec<Arc<Plugin>> {
        crate::util::lock(&self.0.loader).published()
    }

    /// The most bytes that any tool's policy lets a result have.
    pub(crate) fn largest_result(&self) -> u64 {
        let snapshot = self.0.snapshot.load();
        let limits = snapshot.tools.iter().map(|tool| tool.plugin.policy.limits.output);
        limits.max().map_or(0, |output| output.max(MAX_ERROR_TEXT_BYTES as u64))
    }

    /// The tools that run scripts, and whose policies let those call other tools.
    pub(crate) fn script_tools(&self) -> Vec<Arc<OfferedTool>> {
        let snapshot = self.0.snapshot.load();
        let calling = snapshot.tools.iter().filter(|tool| tool.plugin.policy.calls.is_some());
        calling.filter(|tool| tool.declared().runs_scripts).cloned().collect()
    }

    pub(crate) fn result_store(&self) -> Arc<ResultStore> {
        self.0.cut_results.clone()
    }

    /// Under `dev`, waits until what is on offer is the source as it now is.
    pub(crate) async fn catch_up(&self) {
        project::catch_up(&self.0).await;
    }
}
