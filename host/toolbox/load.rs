//! Keeps the snapshot in step with the plugins and policies.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, future, stream};
use tokio::task::{JoinError, JoinHandle};
use tokio_util::task::AbortOnDropHandle;

use super::kinds::{self, PluginFile};
use super::names::Names;
use super::plugin::{Limiters, Plugin};
use super::protected::Protected;
use super::snapshot::Snapshot;
use super::strays::{self, Stray};
use super::tracked::{PolicyFault, Tracked, Version};
use super::{Inner, LoadError, project};
use crate::backend::{PluginError, Source};
use crate::diagnostic::Diagnostic;
use crate::policy::MIN_SECRET_BYTES;
use crate::tool::manifest::Kind;
use crate::util::lock;

/// How soon a folder or a policy that cannot be read is tried again.
const RESCAN_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Loader {
    plugins: BTreeMap<String, Tracked>,
    /// Never forgotten, so that removing and adding a plugin does not reset its rate limit.
    limiters: BTreeMap<String, Arc<Limiters>>,
    /// Plugins that went with a whole folder, or after they had lost their policy.
    need_a_policy: BTreeSet<String>,
    names: Names,
    strays: Vec<Stray>,
    shadowed: Vec<Diagnostic>,
    scan_fault: Option<Diagnostic>,
    rescan_at: Option<Instant>,
}

struct Job {
    name: String,
    source: Result<Source, PluginError>,
    version: Version,
    /// Only a first load is in a hurry. Later, a version that works must not give way to one that does not.
    verifies: bool,
}

pub(super) const FIRST_VERSION: u64 = 1;

/// Publishes when all have loaded, so that names are given out with every plugin in view, or else
/// once `patience` has run out.
pub(super) async fn first(
    toolbox: &Arc<Inner>,
    patience: Duration,
    on_published: impl FnOnce(),
) -> Result<(), LoadError> {
    let jobs = lock(&toolbox.loader).scan(toolbox);
    let mut jobs = start(toolbox, jobs);
    let loading = future::join(jobs.by_ref().count(), project::catch_up(toolbox));
    let _ = tokio::time::timeout(patience, loading).await;
    lock(&toolbox.loader).publish(toolbox);
    on_published();
    publish_as_they_load(toolbox, jobs).await;
    project::catch_up(toolbox).await;
    match lock(&toolbox.loader).names.take_unresolved() {
        Some(unknown) => Err(LoadError::Setting(unknown.message)),
        None => Ok(()),
    }
}

/// Publishes policies and removals at once. The task loads new plugins, and goes on if it is
/// dropped: its jobs are marked as tried.
pub(super) fn reload(toolbox: &Arc<Inner>) -> JoinHandle<()> {
    let jobs = {
        let mut loader = lock(&toolbox.loader);
        let jobs = loader.scan(toolbox);
        loader.publish(toolbox);
        jobs
    };
    let toolbox = toolbox.clone();
    tokio::spawn(async move { publish_as_they_load(&toolbox, start(&toolbox, jobs)).await })
}

/// Each job gets a task, so that manifests are read on every core. Dropping the stream stops them.
fn start(toolbox: &Arc<Inner>, jobs: Vec<Job>) -> impl Stream<Item = ()> + Unpin + use<> {
    let tasks = stream::FuturesUnordered::new();
    for job in jobs {
        let toolbox = toolbox.clone();
        tasks.push(AbortOnDropHandle::new(tokio::spawn(async move { run(&toolbox, job).await })));
    }
    tasks.map(|ended| {
        if let Err(Ok(panic)) = ended.map_err(JoinError::try_into_panic) {
            std::panic::resume_unwind(panic);
        }
    })
}

async fn publish_as_they_load(toolbox: &Inner, jobs: impl Stream<Item = ()> + Unpin) {
    let mut batches = jobs.ready_chunks(1024);
    while batches.next().await.is_some() {
        lock(&toolbox.loader).publish(toolbox);
    }
}

async fn run(toolbox: &Inner, job: Job) {
    let (runtime, pin) = (&toolbox.runtime, &job.version.pin);
    let opened = match job.source {
        Ok(source) if job.verifies => kinds::open(runtime, &job.name, source, pin).await,
        Ok(source) => kinds::open_unverified(runtime, &job.name, source, pin).await,
        Err(fault) => Err(fault),
    };
    // An old version's code is loaded on first use. With its file gone, only the cache may have it.
    let old = lock(&toolbox.loader).plugins.get(&job.name).and_then(|tracked| tracked.file.clone());
    let old_is_lost = match old {
        Some(old) if opened.is_err() => old.backend.prepare().await.is_err(),
        _ => false,
    };
    let mut loader = lock(&toolbox.loader);
    // The file may have changed again meanwhile; then a later job has the say.
    let Some(tracked) = loader
        .plugins
        .get_mut(&job.name)
        .filter(|tracked| tracked.tried.as_ref() == Some(&job.version))
    else {
        return;
    };
    match opened {
        Ok(file) => {
            tracked.file = Some(file);
            tracked.fault = None;
        }
        Err(fault) => {
            tracked.file.take_if(|_| old_is_lost);
            tracked.retry_at =
                fault.retry_delay(tracked.failures).map(|delay| Instant::now() + delay);
            tracked.failures += 1;
            tracked.fault = Some(fault);
        }
    }
}

impl Loader {
    pub fn new(only: Vec<String>, approved: Vec<String>) -> Self {
        Self {
            plugins: BTreeMap::new(),
            limiters: BTreeMap::new(),
            names: Names::new(only, approved),
            need_a_policy: BTreeSet::new(),
            strays: Vec::new(),
            shadowed: Vec::new(),
            scan_fault: None,
            rescan_at: None,
        }
    }

    /// Whether it is time to try again something that failed, though no file has changed.
    pub fn is_retry_due(&self) -> bool {
        let loadable = self.plugins.values().filter(|tracked| tracked.policy.is_ok());
        let first = loadable.filter_map(|tracked| tracked.retry_at).chain(self.rescan_at).min();
        first.is_some_and(|at| at <= Instant::now())
    }

    /// Reads every policy, and returns the plugins whose files are new or are due another try.
    fn scan(&mut self, toolbox: &Inner) -> Vec<Job> {
        let is_reload = *toolbox.version.borrow() >= FIRST_VERSION;
        let names = self.list(toolbox);
        for (name, removed) in self.plugins.extract_if(.., |name, _| !names.contains(name)) {
            // A plugin that the operator has removed may come back as a new one.
            let was_removed =
                self.scan_fault.is_none() && !matches!(removed.policy, Err(PolicyFault::Lost));
            if removed.has_had_a_policy && !was_removed {
                self.need_a_policy.insert(name);
            }
        }
        let mut jobs = Vec::new();
        for name in names {
            let tracked = self.plugins.entry(name.clone()).or_insert_with(Tracked::new);
            tracked.has_had_a_policy |= self.need_a_policy.remove(&name);
            tracked.read_policy(&name, toolbox, &self.strays, is_reload);
            if matches!(tracked.policy, Err(PolicyFault::Unreadable(_))) {
                self.rescan_at = Some(Instant::now() + RESCAN_DELAY);
            }
            if toolbox.folders.is_project(&name) {
                continue;
            }
            // A policy that is not in force may hold a `sha256`, so not even `describe` runs.
            let Ok(policy) = &tracked.policy else { continue };
            let source = toolbox.folders.source(&name);
            let stamp = source.as_ref().ok().and_then(Source::stamp).cloned();
            let version = Version { stamp, pin: policy.pin.clone() };
            if tracked.tried.as_ref() != Some(&version) {
                tracked.tried = Some(version.clone());
                tracked.fault = None;
                tracked.failures = 0;
            } else if tracked.retry_at.is_none_or(|at| at > Instant::now()) {
                continue;
            }
            tracked.retry_at = None;
            jobs.push(Job { name, source, version, verifies: is_reload || toolbox.verifies_first });
        }
        jobs
    }

    /// Under `dev`, puts the source as it now is on offer. No older version stands in for a broken one.
    pub fn replace(&mut self, toolbox: &Inner, name: &str, new: Result<PluginFile, PluginError>) {
        let Some(tracked) = self.plugins.get_mut(name) else { return };
        (tracked.file, tracked.fault) = match new {
            Ok(file) => (Some(file), None),
            Err(fault) => (None, Some(fault)),
        };
        self.publish(toolbox);
    }

    /// The names of the plugins. While a folder is there and cannot be read, they are those that were known.
    fn list(&mut self, toolbox: &Inner) -> BTreeSet<String> {
        let folders = &toolbox.folders;
        let listed = match (folders.policies_fault(), folders.scan()) {
            (Some(error), _) => Err(("policies", error)),
            (None, Err(error)) => Err(("plugins", error)),
            (None, Ok(names)) => match strays::find(folders, &names) {
                Ok(strays) => Ok((names, strays)),
                Err(error) => Err(("policies", error)),
            },
        };
        match listed {
            Ok((names, strays)) => {
                (self.strays, self.scan_fault, self.rescan_at) = (strays, None, None);
                self.shadowed = folders.shadowed();
                names
            }
            Err((folder, error)) => {
                self.scan_fault = Some(format!("cannot read the {folder} folder: {error}").into());
                self.rescan_at = Some(Instant::now() + RESCAN_DELAY);
                let is_gone = error.kind() == io::ErrorKind::NotFound;
                self.plugins.keys().filter(|_| !is_gone).cloned().collect()
            }
        }
    }

    pub fn published(&self) -> Vec<Arc<Plugin>> {
        self.plugins.values().filter_map(|tracked| tracked.published.clone()).collect()
    }

    fn publish(&mut self, toolbox: &Inner) {
        let mut snapshot = Snapshot::default();
        snapshot.protected =
            Protected::new(&toolbox.folders, &toolbox.runtime, self.plugins.keys());
        snapshot.faults.extend(self.scan_fault.clone());
        snapshot.notices.extend(self.shadowed.clone());
        for (name, tracked) in &mut self.plugins {
            match &tracked.policy {
                Ok(policy) => snapshot.sensitive_folders.add(name, policy),
                Err(_) => snapshot
                    .sensitive_folders
                    .keep(name, &toolbox.snapshot.load().sensitive_folders),
            }
            let limiters = self.limiters.entry(name.clone()).or_default();
            let plugin = tracked.plugin(name, limiters, toolbox, &snapshot.protected);
            tracked.published = plugin.clone().ok().flatten();
            let outcome = if tracked.published.is_some() {
                "keeps its last working version"
            } else {
                "is left out"
            };
            match (&plugin, &tracked.fault) {
                (Err(fault), _) => snapshot.faults.push(fault.warning(name, toolbox)),
                (Ok(_), Some(fault)) => {
                    let file = toolbox.folders.plugin_label(name);
                    snapshot.faults.push(fault.after(&format!("`{file}` {outcome}")));
                }
                (Ok(_), None) => {}
            }
            match &tracked.published {
                Some(plugin) => {
                    snapshot.notices.extend(unmasked_variables(plugin, toolbox));
                    snapshot.faults.extend(unreachable_service(plugin, toolbox));
                }
                None => snapshot.left_out.push(tracked.left_out(name, plugin.as_ref().err())),
            }
            if toolbox.is_watched {
                snapshot.policies.insert(name.clone(), tracked.policy_state.clone());
            }
        }
        snapshot.notices.extend(
            self.strays
                .iter()
                .filter(|stray| !self.stops_a_plugin(stray) && toolbox.folders.project.is_none())
                .filter_map(|stray| stray.warning.clone()),
        );
        let is_loading = self.plugins.values().any(Tracked::is_loading);
        let tools = self.names.offer(&self.published(), is_loading, &mut snapshot.faults);
        let snapshot = Arc::new(snapshot.offering(tools));
        let previous = toolbox.snapshot.swap(snapshot.clone());
        if !snapshot.offers_the_same(&previous) || *toolbox.version.borrow() < FIRST_VERSION {
            toolbox.version.send_modify(|version| *version += 1);
        }
        for warning in snapshot
            .diagnostics()
            .filter(|warning| previous.diagnostics().all(|old| old != *warning))
        {
            warning.warn();
        }
    }

    fn stops_a_plugin(&self, stray: &Stray) -> bool {
        self.plugins.values().any(|tracked| matches!(&tracked.policy, Err(PolicyFault::Misplaced(path)) if *path == stray.path))
    }
}

/// What a policy lacks for a service's tools to be of any use.
fn unreachable_service(plugin: &Plugin, toolbox: &Inner) -> Option<Diagnostic> {
    let (name, manifest) = (&plugin.name, plugin.backend.manifest());
    let file = || toolbox.folders.policy_label(name);
    let unset = plugin.policy.urls().find_map(|url| url.expand(&*toolbox.variables).err());
    let (fault, hint) = match (manifest.kind, &plugin.policy.service) {
        (Kind::OpenApi, Some(_))
            if let Some(unset) = unset.filter(|_| manifest.tools.is_empty()) =>
        {
            (
                format!("`{name}` offers no tool, since the variable `{unset}` is not set"),
                "set it, or put it in the env file".into(),
            )
        }
        (Kind::OpenApi, None) => (
            format!("`{name}` offers no tool, since `{}` has no `[service] url`", file()),
            format!("say where the API is, with `toolcell grant {name} --url URL`"),
        ),
        (Kind::OpenApi, Some(_)) if manifest.tools.is_empty() => (
            format!("`{name}` offers no tool, since no `[[http]]` rule in `{}` allows one", file()),
            format!("write a rule under its `[service] url`, or run `toolcell grant {name}`"),
        ),
        (Kind::Mcp, None) => (
            format!("`{name}` cannot be called, since `{}` has no `[service]`", file()),
            format!("say where the server is, with `toolcell add --mcp URL --name {name}`"),
        ),
        _ => return None,
    };
    Some(Diagnostic::new(fault).with_hint(hint))
}

fn unmasked_variables(plugin: &Plugin, toolbox: &Inner) -> Vec<Diagnostic> {
    let warning = |name| {
        let file = toolbox.folders.policy_label(&plugin.name);
        let message = format!(
            "{file}: the value of `{name}` is under {MIN_SECRET_BYTES} bytes, too short to be a secret, so it is not masked"
        );
        let hint = format!(
            "to mask it all the same, write `{{ value = \"${{{name}}}\", secret = true }}`; if it is no secret, write the value itself"
        );
        Diagnostic::new(message).with_hint(hint)
    };
    plugin.policy.unmasked_variables(&*toolbox.variables).into_iter().map(warning).collect()
}
