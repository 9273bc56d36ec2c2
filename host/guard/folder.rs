//! A granted folder or `[state]`, as one call's file operations meet the guard.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;

use super::{Checkpoint, Details, Labelled, Release, Step, Stopped};
use crate::policy::{DirGrant, Labels};

pub(crate) struct GuardedFolder {
    checkpoint: Arc<Checkpoint>,
    place: Labelled,
    /// `None` for `[state]`, where a write is no change.
    grant: Option<DirGrant>,
    is_used: AtomicBool,
}

impl GuardedFolder {
    pub fn new(checkpoint: Arc<Checkpoint>, place: Labelled, grant: Option<DirGrant>) -> Arc<Self> {
        Arc::new(Self { checkpoint, place, grant, is_used: false.into() })
    }

    /// Must succeed before any operation, since even a failed write tells what is there.
    pub fn read(&self) -> Result<(), Stopped> {
        if !self.is_used() {
            self.checkpoint.read(&self.place)?;
            self.is_used.store(true, Relaxed);
        }
        Ok(())
    }

    pub fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    /// `None` if the write may go ahead at once. `verb` and `file` say what it is, as in "delete"
    /// and "/out/a.txt".
    pub fn hold(&self, verb: &str, file: &str, content: impl FnOnce() -> Bytes) -> Option<Release> {
        let step = Step { to: &self.place, is_change: self.grant.is_some(), file: Some(file) };
        self.checkpoint.hold(step, || Details {
            what: format!("{verb} {file}"),
            content: content(),
            remedy: Some(self.remedy()),
            ..Details::default()
        })
    }

    fn remedy(&self) -> String {
        match &self.grant {
            Some(grant) => grant.remedy(Labels { may_receive: true, ..grant.labels }),
            None => "under [state], set:\nmay_receive = true".into(),
        }
    }
}
