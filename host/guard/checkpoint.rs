//! What one call passes before each read, request and write.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use super::{Labelled, Leak, Reads};
use crate::activity::{Ledger, Place};
use crate::util::lock;

/// Which of a call's steps need approval.
pub(crate) struct Rules {
    pub asks_about_changes: bool,
    pub asks_about_leaks: bool,
    /// The secrets in its plugin's `[env]`.
    pub own_secrets: Vec<Place>,
}

type LogRead = dyn Fn(&Place) -> io::Result<()> + Send + Sync;

pub(crate) struct Checkpoint {
    pub plugin: String,
    rules: Rules,
    reads: Arc<Reads>,
    ledger: Arc<Ledger>,
    log: Box<LogRead>,
    holds: mpsc::UnboundedSender<HeldStep>,
    approved: Mutex<Approved>,
}

/// What a person has allowed this call.
#[derive(Default)]
struct Approved {
    changes: bool,
    /// Each with how many places had been read by then.
    files: HashMap<(Place, String), usize>,
}

/// A request, a write or a call to a server, as the rules see it.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub to: &'a Labelled,
    pub is_change: bool,
    /// For a write, what a yes to its leak covers.
    pub file: Option<&'a str>,
}

/// The same step, for the person who is asked. No secret has been masked in it yet.
#[derive(Default)]
pub(crate) struct Details {
    /// It reads on from "tried to".
    pub what: String,
    /// The origin of a request.
    pub host: Option<String>,
    pub headers: Vec<String>,
    pub content: Bytes,
    /// The change to the policy after which it would be no leak.
    pub remedy: Option<String>,
}

/// A step that waits. All that it would send or write is fixed, so no later read can get into it.
pub(crate) struct HeldStep {
    pub details: Details,
    pub to: Place,
    pub leak: Option<Leak>,
    is_change: bool,
    pub file: Option<String>,
    release: oneshot::Sender<()>,
}

/// Resolves when a held step may go ahead, and fails if its call has ended.
pub(crate) type Release = oneshot::Receiver<()>;

/// The step must not be taken. The toolbox knows why.
pub(crate) struct Stopped;

impl Checkpoint {
    /// `log` is told of each place that is new to `reads`. The receiver gets each step that waits.
    pub fn new(
        plugin: &str,
        rules: Rules,
        reads: Arc<Reads>,
        ledger: Arc<Ledger>,
        log: Box<LogRead>,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<HeldStep>) {
        // A call stands still while one of its steps waits, so few can pile up.
        let (holds, receiver) = mpsc::unbounded_channel();
        let (plugin, approved) = (plugin.into(), Mutex::default());
        (Arc::new(Self { plugin, rules, reads, ledger, log, holds, approved }), receiver)
    }

    /// Must succeed before anything from that place, even an error, reaches the plugin.
    pub fn read(&self, from: &Labelled) -> Result<(), Stopped> {
        if from.is_sensitive { self.read_sensitive(&from.place) } else { Ok(()) }
    }

    /// Must succeed before the plugin starts.
    pub fn read_own_secrets(&self) -> Result<(), Stopped> {
        self.rules.own_secrets.iter().try_for_each(|secret| self.read_sensitive(secret))
    }

    fn read_sensitive(&self, place: &Place) -> Result<(), Stopped> {
        if let Err(cause) = self.reads.add(place, || (self.log)(place)) {
            self.ledger.note_not_logged(&cause.to_string());
            return Err(Stopped);
        }
        self.ledger.note_read(place);
        Ok(())
    }

    /// Waits until the step may be taken.
    pub async fn pass(
        &self,
        step: Step<'_>,
        details: impl FnOnce() -> Details,
    ) -> Result<(), Stopped> {
        match self.hold(step, details) {
            Some(release) => release.await.map_err(|_| Stopped),
            None => Ok(()),
        }
    }

    /// `None` if the step may be taken at once.
    pub fn hold(&self, step: Step<'_>, details: impl FnOnce() -> Details) -> Option<Release> {
        if self.is_approved_file(step) {
            return None;
        }
        let mut leak = None;
        if self.rules.asks_about_leaks {
            leak = self.reads.leak(step.to, step.is_change, &self.rules.own_secrets);
        }
        if leak.is_none() && !(step.is_change && self.asks_about_changes()) {
            return None;
        }
        let (release, released) = oneshot::channel();
        // If the call has ended this drops `release`, which stops the step.
        let _ = self.holds.send(HeldStep {
            details: details(),
            to: step.to.place.clone(),
            leak,
            is_change: step.is_change,
            file: step.file.map(Into::into),
            release,
        });
        Some(released)
    }

    fn is_approved_file(&self, step: Step<'_>) -> bool {
        let approved = lock(&self.approved);
        let Some(file) = step.file.filter(|_| !approved.files.is_empty()) else { return false };
        let place = &step.to.place;
        let count = approved.files.get(&(place.clone(), file.into()));
        count.is_some_and(|&count| self.reads.has_none_since(count, place))
    }

    fn asks_about_changes(&self) -> bool {
        self.rules.asks_about_changes && !lock(&self.approved).changes
    }

    /// Whether this step is a change that nobody has approved yet.
    pub fn is_unapproved_change(&self, hold: &HeldStep) -> bool {
        hold.is_change && self.asks_about_changes()
    }

    /// A yes to a change covers the rest of the call's.
    pub fn approve_changes(&self) {
        lock(&self.approved).changes = true;
    }

    /// A yes to a leak covers this step, and further writes to its file until more is read.
    pub fn approve_leak(&self, hold: &HeldStep) {
        if let (Some(file), Some(leak)) = (&hold.file, &hold.leak) {
            lock(&self.approved).files.insert((hold.to.clone(), file.clone()), leak.count);
        }
    }
}

impl HeldStep {
    /// The plugin no longer wants to take the step.
    pub fn is_withdrawn(&self) -> bool {
        self.release.is_closed()
    }

    pub fn release(self) {
        let _ = self.release.send(());
    }
}
