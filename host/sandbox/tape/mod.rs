//! Records what a call takes in from the world, or plays that back in the world's place.

mod http;
mod sources;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use self::http::Exchange;
use super::{Settings, lock};

/// Part of the log's format. Secrets are redacted from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recording {
    /// Every random byte of the call follows from this.
    seed: String,
    timeout_ms: u64,
    wall_ns: Vec<u64>,
    monotonic_ns: Vec<u64>,
    /// The variables that the policy names; a secret is as many `*`.
    pub variables: BTreeMap<String, Option<String>>,
    http: Vec<Exchange>,
    /// The call read the clocks more often than is kept.
    pub incomplete: bool,
}

#[derive(Debug)]
pub(crate) struct Tape {
    is_replay: bool,
    recording: Mutex<Recording>,
    unrecorded_requests: Mutex<Vec<String>>,
}

impl Tape {
    pub fn record(settings: &Settings) -> Arc<Self> {
        let (seed, variables) =
            (hex::encode(rand::random::<[u8; 32]>()), settings.redacted_variables());
        Self::with(false, Recording { seed, variables, ..Recording::default() })
    }

    #[cfg(feature = "cli")]
    pub fn replay(recording: Recording) -> Arc<Self> {
        Self::with(true, recording)
    }

    fn with(is_replay: bool, recording: Recording) -> Arc<Self> {
        Arc::new(Self {
            is_replay,
            recording: recording.into(),
            unrecorded_requests: Mutex::default(),
        })
    }

    pub(super) fn is_replay(&self) -> bool {
        self.is_replay
    }

    /// The time that the guest is told it has.
    pub(super) fn timeout_ms(&self, now: u64) -> u64 {
        let recorded = &mut lock(&self.recording).timeout_ms;
        if *recorded == 0 {
            *recorded = now;
        }
        *recorded
    }

    /// What was recorded, unless this is a replay.
    pub(super) fn finish(&self, redactor: &super::Redactor) -> Option<Box<Recording>> {
        let mut recording =
            (!self.is_replay).then(|| std::mem::take(&mut *lock(&self.recording)))?;
        recording.http.iter_mut().for_each(|exchange| exchange.redact(redactor));
        Some(recording.into())
    }
}
