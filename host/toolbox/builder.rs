//! How a toolbox is set up.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::approvals::{Approvals, MAX_UNANSWERED_BYTES};
use super::folder::{Folders, InMemory};
use super::load::{self, Loader};
use super::project::Developed;
use super::sinks::Sinks;
use super::warm_up::warm_up;
use super::watch::{FolderStamps, watch};
use super::{Approver, EventSink, Inner, ReadSink, Toolbox};
use crate::egress::{Client, Network};
use crate::policy::Variables;
use crate::room::Room;
use crate::sandbox::Runtime;

/// A toolbox could not be made. One bad plugin never causes this; see [`Toolbox::warnings`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The plugins folder, or a policies folder that was named, cannot be read.
    #[error("cannot read the folder `{}`: {cause}", path.display())]
    #[non_exhaustive]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A setting is wrong, such as a tool's name or a proxy's URL.
    #[error("{0}")]
    Setting(String),
}

/// Settings for a [`Toolbox`].
#[derive(Default)]
#[must_use]
pub struct ToolboxBuilder {
    runtime: Option<Runtime>,
    plugins: Option<PathBuf>,
    policies: Option<PathBuf>,
    state: Option<PathBuf>,
    in_memory: BTreeMap<String, InMemory>,
    private: Vec<PathBuf>,
    only: Vec<String>,
    approved: Vec<String>,
    approvals: Approvals,
    approver_files: Vec<PathBuf>,
    variables: Option<Arc<Variables>>,
    network: Network,
    is_guarded: bool,
    watch: bool,
    records: bool,
    verifies_first: bool,
    project: Option<Developed>,
    sinks: Sinks,
    when_built: Vec<Box<WhenBuilt>>,
}

type WhenBuilt = dyn FnOnce(&Toolbox) + Send + Sync;

impl ToolboxBuilder {
    /// By default, the process's [`Runtime::default`].
    pub fn runtime(mut self, runtime: &Runtime) -> Self {
        self.runtime = Some(runtime.clone());
        self
    }

    /// Loads every `NAME.wasm` in this folder.
    pub fn folder(mut self, plugins: impl Into<PathBuf>) -> Self {
        self.plugins = Some(plugins.into());
        self
    }

    /// Where each `NAME.toml` is. By default `policies` beside the plugins folder.
    pub fn policies(mut self, dir: impl Into<PathBuf>) -> Self {
        self.policies = Some(dir.into());
        self
    }

    /// Where plugins' `[state]` folders are made. By default `state` beside the plugins folder.
    pub fn state(mut self, dir: impl Into<PathBuf>) -> Self {
        self.state = Some(dir.into());
        self
    }

    /// Adds a plugin from memory, with its policy as TOML; an empty policy grants nothing. Relative
    /// paths in it start at the policies folder, and are refused if there is none.
    pub fn plugin(
        mut self,
        name: impl Into<String>,
        wasm: impl Into<Vec<u8>>,
        policy: impl Into<String>,
    ) -> Self {
        self.in_memory
            .insert(name.into(), InMemory { wasm: wasm.into().into(), policy: policy.into() });
        self
    }

    /// Refuses any policy that would let a plugin reach this file or folder, such as a log.
    pub fn keep_private(mut self, path: impl Into<PathBuf>) -> Self {
        self.private.push(path.into());
        self
    }

    /// Offers only the tools named in this way. By default, all. A `*` stands for any run of
    /// characters in a long name, as in `crm__get_*`, among the tools of the first load.
    pub fn only(mut self, tool: impl Into<String>) -> Self {
        self.only.push(tool.into());
        self
    }

    /// Approves every call to this tool in advance. It takes a `*` as [`Self::only`] does.
    pub fn approve(mut self, tool: impl Into<String>) -> Self {
        self.approved.push(tool.into());
        self
    }

    /// Who is asked about calls that need approval. By default nobody, so they are denied.
    pub fn approver(mut self, approver: impl Approver) -> Self {
        self.approvals = Approvals::asking(approver);
        self
    }

    /// The same for `--approver`. No plugin may change the files that it `runs`.
    #[cfg(feature = "cli")]
    pub(crate) fn external_approver(mut self, approver: impl Approver, runs: Vec<PathBuf>) -> Self {
        self = self.approver(approver);
        self.approvals.is_external = true;
        self.approver_files = runs;
        self
    }

    /// Turns the guard on for each session, as [`Session::guard`](crate::Session::guard) does, and for
    /// the calls outside any session, which then count as one. By default off.
    pub fn guard(mut self, guard: bool) -> Self {
        self.is_guarded = guard;
        self
    }

    /// Where a policy's `${NAME}` is looked up, at each call. By default the process's environment.
    pub fn variables(
        mut self,
        lookup: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.variables = Some(Arc::new(lookup));
        self
    }

    /// How plugins' requests reach the network.
    pub fn network(mut self, network: Network) -> Self {
        self.network = network;
        self
    }

    /// Adds a receiver of events.
    pub fn events(mut self, sink: impl EventSink) -> Self {
        self.sinks.read_values = true;
        self.own_events(sink)
    }

    /// The same for one that reads only `arguments_text`, so that no `Value` is made for it.
    pub(crate) fn own_events(mut self, sink: impl EventSink) -> Self {
        self.sinks.all.push(Arc::new(sink));
        self
    }

    pub(crate) fn reads(mut self, sink: impl ReadSink) -> Self {
        self.sinks.of_reads.push(Box::new(sink));
        self
    }

    /// Whether each call's report also keeps what it took in, so that its log can be
    /// [replayed](Toolbox::replay). By default off.
    pub fn record(mut self, record: bool) -> Self {
        self.records = record;
        self
    }

    /// Offers this project in place of the plugins folder's files, or beside them if it may call them.
    #[cfg(feature = "cli")]
    pub(crate) fn project(mut self, source: Arc<dyn super::project::Project>) -> Self {
        self.project = Some(Developed::new(source));
        self
    }

    /// Compiles each plugin before it is offered, so that all of their faults are known.
    #[cfg(feature = "cli")]
    pub(crate) fn verify_first(mut self) -> Self {
        self.verifies_first = true;
        self
    }

    /// Shows the toolbox to `notify` before it has loaded or run anything.
    pub(crate) fn when_built(
        mut self,
        notify: impl FnOnce(&Toolbox) + Send + Sync + 'static,
    ) -> Self {
        self.when_built.push(Box::new(notify));
        self
    }

    /// Reloads whenever a plugin or policy is added, changed or deleted. Calls wait until a changed
    /// policy has been left alone for about a second. By default off.
    pub fn watch(mut self, watch: bool) -> Self {
        self.watch = watch;
        self
    }

    /// Loads the plugins.
    pub async fn build(self) -> Result<Toolbox, LoadError> {
        let (toolbox, loading) = self.begin(Duration::MAX)?;
        loading.await.map(|()| toolbox)
    }

    /// Returns at once, with a toolbox that is empty as yet and the work of loading it. A server can
    /// answer its handshake meanwhile, and [`Toolbox::inspect`] needs no load at all.
    ///
    /// Plugins are offered when all have loaded, or after 29 seconds those that have. A folder that
    /// cannot be read is an error of the load.
    pub fn start(
        self,
    ) -> Result<(Toolbox, impl Future<Output = Result<(), LoadError>>), LoadError> {
        self.begin(Toolbox::FIRST_LOAD_PATIENCE)
    }

    fn begin(
        mut self,
        patience: Duration,
    ) -> Result<(Toolbox, impl Future<Output = Result<(), LoadError>>), LoadError> {
        let (watches, readable) = (self.watch, self.check_folders());
        let when_built = std::mem::take(&mut self.when_built);
        let toolbox = self.assemble()?;
        for notify in when_built {
            notify(&toolbox);
        }
        let inner = toolbox.0.clone();
        Ok((toolbox, async move {
            readable?;
            let stamps = watches.then(|| FolderStamps::of(&inner.folders));
            let start_watching = || {
                if let Some(stamps) = stamps {
                    tokio::spawn(watch(Arc::downgrade(&inner), stamps));
                    tokio::spawn(warm_up(Arc::downgrade(&inner)));
                }
            };
            load::first(&inner, patience, start_watching).await
        }))
    }

    /// A mistyped policies folder would otherwise drop every rule without a word.
    fn check_folders(&self) -> Result<(), LoadError> {
        for path in self.plugins.iter().filter(|_| self.project.is_none()).chain(&self.policies) {
            path.read_dir().map_err(|cause| LoadError::Folder { path: path.clone(), cause })?;
        }
        Ok(())
    }

    fn assemble(self) -> Result<Toolbox, LoadError> {
        let from_environment = || Arc::new(|name: &str| std::env::var(name).ok()) as Arc<Variables>;
        let mut folders =
            Folders::new(self.plugins, self.policies, self.state, self.in_memory, self.private)?;
        folders.project = self.project;
        folders.approver_files = self.approver_files;
        Ok(Toolbox(Arc::new(Inner {
            runtime: self.runtime.unwrap_or_default(),
            folders,
            loader: Mutex::new(Loader::new(self.only, self.approved)),
            snapshot: Default::default(),
            version: Default::default(),
            variables: self.variables.unwrap_or_else(from_environment),
            client: Client::new(self.network)
                .map_err(|error| LoadError::Setting(error.to_string()))?
                .into(),
            approvals: self.approvals,
            reads: Arc::default(),
            is_guarded: self.is_guarded,
            cut_results: Arc::default(),
            unanswered: Room::new(MAX_UNANSWERED_BYTES),
            shares: Mutex::default(),
            sinks: self.sinks.into(),
            is_watched: self.watch,
            wants_reload: false.into(),
            records: self.records,
            verifies_first: self.verifies_first,
        })))
    }
}
