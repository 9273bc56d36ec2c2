//! Keeps the snapshot in step with the plugins and policies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use tokio::task::JoinHandle;

use super::plugin::{Lasting, Plugin};
use super::protected::Protected;
use super::snapshot::{Naming, Snapshot};
use super::{Inner, LoadError};
use crate::policy::{Policy, PolicyError};
use crate::sandbox::{Component, Source, Stamp, lock};

pub(super) struct Loader {
    slots: BTreeMap<String, Slot>,
    /// Never forgotten, so that removing and adding a plugin does not reset its rate limit.
    lasting: BTreeMap<String, Arc<Lasting>>,
    naming: Naming,
    scan_fault: Option<String>,
}

/// One plugin's name, and what has been loaded under it.
struct Slot {
    policy: Result<Arc<Policy>, PolicyError>,
    /// The file and `sha256` that were last tried, so that a failure is not tried again.
    tried: Option<Attempt>,
    fault: Option<String>,
    /// The newest version that loaded.
    component: Option<Component>,
    published: Option<Arc<Plugin>>,
}

#[derive(Clone, PartialEq)]
struct Attempt {
    stamp: Option<Stamp>,
    pin: Option<String>,
}

struct Job {
    name: String,
    source: Source,
    attempt: Attempt,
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
    lock(&toolbox.loader).naming.take_fault().map_or(Ok(()), |fault| Err(LoadError::Setting(fault)))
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
    let opened = Component::open(&toolbox.runtime, job.source, job.attempt.pin.as_deref()).await;
    let mut loader = lock(&toolbox.loader);
    // The file may have changed again meanwhile; then a later job has the say.
    let Some(slot) =
        loader.slots.get_mut(&job.name).filter(|slot| slot.tried.as_ref() == Some(&job.attempt))
    else {
        return;
    };
    match opened {
        Ok(component) => (slot.component, slot.fault) = (Some(component), None),
        Err(fault) => slot.fault = Some(fault),
    }
}

impl Loader {
    pub fn new(only: Vec<String>, approved: Vec<String>) -> Self {
        Self {
            slots: BTreeMap::new(),
            lasting: BTreeMap::new(),
            naming: Naming::new(only, approved),
            scan_fault: None,
        }
    }

    /// Reads every policy, and returns the plugins whose files are new.
    fn scan(&mut self, toolbox: &Inner) -> Vec<Job> {
        let found = toolbox.folders.scan();
        self.scan_fault =
            found.as_ref().err().map(|error| format!("cannot read the plugins folder: {error}"));
        let mut before = std::mem::take(&mut self.slots);
        let mut jobs = Vec::new();
        for (name, source) in found.unwrap_or_default() {
            let policy = toolbox.folders.policy(&name).map(Arc::new);
            let slot = match before.remove(&name) {
                Some(slot) => Slot { policy, ..slot },
                None => Slot { policy, tried: None, fault: None, component: None, published: None },
            };
            let slot = self.slots.entry(name.clone()).or_insert(slot);
            match (source, &slot.policy) {
                (Err(fault), _) => (slot.tried, slot.fault) = (None, Some(fault)),
                // An invalid policy may hold a `sha256`, so not even `describe` runs under it.
                (Ok(_), Err(_)) => {}
                (Ok(source), Ok(policy)) => {
                    let attempt =
                        Attempt { stamp: source.stamp().cloned(), pin: policy.sha256.clone() };
                    if slot.tried.replace(attempt.clone()).as_ref() != Some(&attempt) {
                        slot.fault = None;
                        jobs.push(Job { name, source, attempt });
                    }
                }
            }
        }
        jobs
    }

    pub fn published(&self) -> Vec<Arc<Plugin>> {
        self.slots.values().filter_map(|slot| slot.published.clone()).collect()
    }

    fn publish(&mut self, toolbox: &Inner) {
        let protected = Protected::new(&toolbox.folders, &toolbox.runtime, self.slots.keys());
        let mut warnings: Vec<_> = self.scan_fault.iter().cloned().collect();
        for (name, slot) in &mut self.slots {
            let lasting = self.lasting.entry(name.clone()).or_default();
            let label = || toolbox.folders.plugin_label(name);
            match slot.plugin(name, lasting, toolbox, &protected) {
                Ok(plugin) => {
                    let outcome = if plugin.is_some() {
                        "keeps its last working version"
                    } else {
                        "is left out"
                    };
                    warnings.extend(
                        slot.fault.iter().map(|fault| format!("`{}` {outcome}: {fault}", label())),
                    );
                    slot.published = plugin;
                }
                Err(error) => {
                    let fault = error.in_file(&toolbox.folders.policy_label(name));
                    warnings.push(format!(
                        "{fault}\nhint: the plugin `{name}` is left out until its policy is mended"
                    ));
                    slot.published = None;
                }
            }
        }
        let snapshot =
            Arc::new(Snapshot::new(&self.published(), &mut self.naming, protected, warnings));
        let previous = toolbox.snapshot.swap(snapshot.clone());
        if !snapshot.offers_the_same(&previous) || *toolbox.version.borrow() < FIRST_VERSION {
            toolbox.version.send_modify(|version| *version += 1);
        }
        for warning in
            snapshot.warnings.iter().filter(|warning| !previous.warnings.contains(warning))
        {
            tracing::warn!("{warning}");
        }
    }
}

impl Slot {
    fn plugin(
        &self,
        name: &str,
        lasting: &Arc<Lasting>,
        toolbox: &Inner,
        protected: &Protected,
    ) -> Result<Option<Arc<Plugin>>, PolicyError> {
        let policy = self.policy.clone()?;
        let pin = policy.sha256.as_deref();
        let Some(component) =
            self.component.as_ref().filter(|component| component.check_pin(pin).is_ok())
        else {
            return Ok(None);
        };
        let declared: Vec<_> =
            component.manifest().tools.iter().map(|tool| tool.name.as_str()).collect();
        policy.tools.check_names(&declared)?;
        protected.resolve(&policy.dirs)?;
        if policy.state_size.is_some() && toolbox.folders.state.is_none() {
            return Err(PolicyError::whole(
                "`[state]` needs a state folder, and this toolbox has none",
            ));
        }
        // Calls that wait see by the pointer whether their plugin has changed.
        let unchanged = |plugin: &Arc<Plugin>| {
            plugin.component.digest == component.digest && plugin.policy.digest == policy.digest
        };
        let plugin = self.published.clone().filter(unchanged);
        Ok(Some(
            plugin.unwrap_or_else(|| Plugin::new(name, component.clone(), policy, lasting.clone())),
        ))
    }
}
