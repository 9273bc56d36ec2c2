//! Keeps the snapshot in step with the plugins and policies.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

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

/// Publishes once, when all have loaded, so that names are given out with every plugin in view.
pub(super) async fn first(toolbox: &Arc<Inner>) -> Result<(), LoadError> {
    let jobs = lock(&toolbox.loader).scan(toolbox);
    let jobs: stream::FuturesUnordered<_> = jobs.into_iter().map(|job| run(toolbox, job)).collect();
    jobs.count().await;
    let mut loader = lock(&toolbox.loader);
    loader.publish(toolbox);
    loader.naming.take_fault().map_or(Ok(()), |fault| Err(LoadError::Setting(fault)))
}

/// Publishes policies and removals at once, and each new plugin as soon as it has loaded.
pub(super) async fn reload(toolbox: &Arc<Inner>) {
    let jobs = {
        let mut loader = lock(&toolbox.loader);
        let jobs = loader.scan(toolbox);
        loader.publish(toolbox);
        jobs
    };
    let toolbox = toolbox.clone();
    // A task of its own: the jobs are marked as tried, so they must finish even if we are dropped.
    let loading = tokio::spawn(async move {
        let jobs: stream::FuturesUnordered<_> =
            jobs.into_iter().map(|job| run(&toolbox, job)).collect();
        let mut batches = jobs.ready_chunks(1024);
        while batches.next().await.is_some() {
            lock(&toolbox.loader).publish(&toolbox);
        }
    });
    let _ = loading.await;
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
        let plugins: Vec<_> =
            self.slots.values().filter_map(|slot| slot.published.clone()).collect();
        let snapshot = Arc::new(Snapshot::new(&plugins, &mut self.naming, protected, warnings));
        let previous = toolbox.snapshot.swap(snapshot.clone());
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
