//! Keeps the snapshot in step with the plugins and policies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use tokio::task::JoinHandle;

use super::kinds::{self, PluginFile};
use super::names::Names;
use super::plugin::{Limiters, Plugin};
use super::protected::Protected;
use super::snapshot::Snapshot;
use super::{Inner, LoadError};
use crate::backend::{PluginError, Source, Stamp};
use crate::diagnostic::Diagnostic;
use crate::policy::{Pin, Policy, PolicyError};
use crate::util::lock;

pub(super) struct Loader {
    plugins: BTreeMap<String, Tracked>,
    /// Never forgotten, so that removing and adding a plugin does not reset its rate limit.
    limiters: BTreeMap<String, Arc<Limiters>>,
    names: Names,
    scan_fault: Option<Diagnostic>,
}

/// One plugin's name, and what has been loaded under it.
struct Tracked {
    policy: Result<Arc<Policy>, PolicyError>,
    /// What was last tried, so that a failure is not tried again.
    tried: Option<Version>,
    fault: Option<PluginError>,
    /// The newest version that loaded.
    file: Option<PluginFile>,
    published: Option<Arc<Plugin>>,
}

/// What decides whether a plugin loads: its file's stamp, and its policy's `sha256`.
#[derive(Clone, PartialEq)]
struct Version {
    stamp: Option<Stamp>,
    pin: Pin,
}

struct Job {
    name: String,
    source: Source,
    version: Version,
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
    let mut jobs: stream::FuturesUnordered<_> =
        jobs.into_iter().map(|job| run(toolbox, job)).collect();
    let _ = tokio::time::timeout(patience, jobs.by_ref().count()).await;
    lock(&toolbox.loader).publish(toolbox);
    on_published();
    publish_as_they_load(toolbox, jobs).await;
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
    tokio::spawn(async move {
        let jobs: stream::FuturesUnordered<_> =
            jobs.into_iter().map(|job| run(&toolbox, job)).collect();
        publish_as_they_load(&toolbox, jobs).await;
    })
}

async fn publish_as_they_load(toolbox: &Inner, jobs: impl Stream<Item = ()> + Unpin) {
    let mut batches = jobs.ready_chunks(1024);
    while batches.next().await.is_some() {
        lock(&toolbox.loader).publish(toolbox);
    }
}

async fn run(toolbox: &Inner, job: Job) {
    let opened = kinds::open(&toolbox.runtime, job.source, &job.version.pin).await;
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
        Err(fault) => tracked.fault = Some(fault),
    }
}

impl Loader {
    pub fn new(only: Vec<String>, approved: Vec<String>) -> Self {
        Self {
            plugins: BTreeMap::new(),
            limiters: BTreeMap::new(),
            names: Names::new(only, approved),
            scan_fault: None,
        }
    }

    /// Reads every policy, and returns the plugins whose files are new.
    fn scan(&mut self, toolbox: &Inner) -> Vec<Job> {
        let found = toolbox.folders.names_to_load();
        self.scan_fault = found.as_ref().err().cloned();
        let mut before = std::mem::take(&mut self.plugins);
        let mut jobs = Vec::new();
        for name in found.unwrap_or_default() {
            let source = toolbox.folders.source(&name);
            let policy = toolbox.folders.policy(&name).map(Arc::new);
            let tracked = match before.remove(&name) {
                Some(tracked) => Tracked { policy, ..tracked },
                None => Tracked { policy, tried: None, fault: None, file: None, published: None },
            };
            let tracked = self.plugins.entry(name.clone()).or_insert(tracked);
            match (source, &tracked.policy) {
                (Err(fault), _) => {
                    tracked.tried = None;
                    tracked.fault = Some(fault);
                }
                // An invalid policy may hold a `sha256`, so not even `describe` runs under it.
                (Ok(_), Err(_)) => {}
                (Ok(source), Ok(policy)) => {
                    let version =
                        Version { stamp: source.stamp().cloned(), pin: policy.pin.clone() };
                    if tracked.tried.as_ref() != Some(&version) {
                        tracked.tried = Some(version.clone());
                        tracked.fault = None;
                        jobs.push(Job { name, source, version });
                    }
                }
            }
        }
        jobs
    }

    pub fn published(&self) -> Vec<Arc<Plugin>> {
        self.plugins.values().filter_map(|tracked| tracked.published.clone()).collect()
    }

    fn publish(&mut self, toolbox: &Inner) {
        let protected = Protected::new(&toolbox.folders, &toolbox.runtime, self.plugins.keys());
        let mut warnings: Vec<_> = self.scan_fault.iter().cloned().collect();
        for (name, tracked) in &mut self.plugins {
            let limiters = self.limiters.entry(name.clone()).or_default();
            match tracked.plugin(name, limiters, toolbox, &protected) {
                Ok(plugin) => {
                    let outcome = if plugin.is_some() {
                        "keeps its last working version"
                    } else {
                        "is left out"
                    };
                    if let Some(fault) = &tracked.fault {
                        warnings.push(
                            fault.after(&format!(
                                "`{}` {outcome}",
                                toolbox.folders.plugin_label(name)
                            )),
                        );
                    }
                    tracked.published = plugin;
                }
                Err(error) => {
                    let fault = error.in_file(&toolbox.folders.policy_label(name));
                    let hint =
                        format!("the plugin `{name}` is left out until its policy is mended");
                    warnings.push(Diagnostic::new(fault).with_hint(hint));
                    tracked.published = None;
                }
            }
        }
        let tools = self.names.offer(&self.published(), &mut warnings);
        let snapshot = Arc::new(Snapshot::new(tools, protected, warnings));
        let previous = toolbox.snapshot.swap(snapshot.clone());
        if !snapshot.offers_the_same(&previous) || *toolbox.version.borrow() < FIRST_VERSION {
            toolbox.version.send_modify(|version| *version += 1);
        }
        for warning in
            snapshot.warnings.iter().filter(|warning| !previous.warnings.contains(warning))
        {
            warning.warn();
        }
    }
}

impl Tracked {
    /// What to offer under this name, or `None` if no version has loaded that the policy allows.
    fn plugin(
        &self,
        name: &str,
        limiters: &Arc<Limiters>,
        toolbox: &Inner,
        protected: &Protected,
    ) -> Result<Option<Arc<Plugin>>, PolicyError> {
        let policy = self.policy.clone()?;
        let Some(file) = self.file.as_ref().filter(|file| policy.pin.allows(&file.digest)) else {
            return Ok(None);
        };
        file.check_policy(&policy)?;
        protected.resolve(&policy.dirs)?;
        if policy.state_size.is_some() && toolbox.folders.state.is_none() {
            return Err(PolicyError::whole(
                "`[state]` needs a state folder, and this toolbox has none",
            ));
        }
        // Calls that wait see by the pointer whether their plugin has changed.
        let unchanged = |plugin: &Arc<Plugin>| {
            plugin.digest.as_ref() == Some(&file.digest) && plugin.policy.digest == policy.digest
        };
        let plugin = self.published.clone().filter(unchanged);
        Ok(Some(
            plugin.unwrap_or_else(|| Plugin::new(name, file.clone(), policy, limiters.clone())),
        ))
    }
}
