//! Records what a call takes in from the world, or plays that back in the world's place.

mod calls;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) use self::calls::{
    CallableTool, MAX_RECORDED_RESULT_BYTES, RecordedCall, RecordedCalls,
};
use crate::policy::{Redactor, Settings};
use crate::tool::base64_text;
use crate::util::lock;

const MAX_READINGS: usize = 100_000;
/// Past its recording a clock still moves, so that a wait for it ends.
const STEP_NS: u64 = 1_000_000;
/// In a replay, it stands for a variable that the recording does not have.
const UNRECORDED_VARIABLE: &str = "********";

/// All that one call took in, with secrets redacted. It is part of the log's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recording {
    /// Every random byte of the call follows from this.
    seed: String,
    timeout_ms: u64,
    wall_ns: Vec<u64>,
    monotonic_ns: Vec<u64>,
    /// The variables that the policy names; a secret is as many `*`.
    variables: BTreeMap<String, Option<String>>,
    http: Vec<RecordedExchange>,
    /// The call read the clocks more often than is kept.
    pub incomplete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<RecordedCalls>,
}

/// One request and its reply. It is part of the log's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RecordedExchange {
    /// The method and URL.
    request: String,
    request_body_sha256: String,
    pub status: Option<u16>,
    pub headers: Vec<(String, String)>,
    #[serde(with = "base64_text")]
    pub body: Vec<u8>,
    /// The size of each piece in which the tool got the body.
    pub pieces: Vec<usize>,
    /// What the tool was told, in place of a reply or of the body's end.
    pub error: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Clock {
    Wall,
    Monotonic,
}

/// A [`Recording`] that one call is making, or is being replayed from.
#[derive(Debug)]
pub(crate) struct Tape {
    is_replay: bool,
    recording: Mutex<Recording>,
    unrecorded_requests: Mutex<Vec<String>>,
}

impl Tape {
    pub fn record(settings: &Settings) -> Arc<Self> {
        let seed = hex::encode(rand::random::<[u8; 32]>());
        let variables = settings.redacted_variables();
        Self::new(false, Recording { seed, variables, ..Recording::default() })
    }

    pub fn replay(recording: Recording) -> Arc<Self> {
        Self::new(true, recording)
    }

    fn new(is_replay: bool, recording: Recording) -> Arc<Self> {
        let recording = Mutex::new(recording);
        Arc::new(Self { is_replay, recording, unrecorded_requests: Mutex::default() })
    }

    pub fn is_replay(&self) -> bool {
        self.is_replay
    }

    pub fn seed(&self) -> String {
        lock(&self.recording).seed.clone()
    }

    /// The value that a variable had in the recorded call.
    pub fn variable(&self, name: &str) -> Option<String> {
        match lock(&self.recording).variables.get(name) {
            Some(value) => value.clone(),
            None => Some(UNRECORDED_VARIABLE.into()),
        }
    }

    /// The time that the tool is told it has, where it really has `real_ms`.
    pub fn timeout_ms(&self, real_ms: u64) -> u64 {
        let recorded = &mut lock(&self.recording).timeout_ms;
        if *recorded == 0 {
            *recorded = real_ms;
        }
        *recorded
    }

    /// What the tool sees when it reads `clock` for the `nth` time, counted from 0.
    pub fn read_clock(&self, clock: Clock, nth: usize, real_ns: u64) -> u64 {
        let recording = &mut *lock(&self.recording);
        let readings = match clock {
            Clock::Wall => &mut recording.wall_ns,
            Clock::Monotonic => &mut recording.monotonic_ns,
        };
        if self.is_replay {
            if let Some(&reading) = readings.get(nth) {
                return reading;
            }
            let steps = (nth + 1 - readings.len()) as u64;
            return readings.last().unwrap_or(&0).saturating_add(steps * STEP_NS);
        }
        if readings.len() < MAX_READINGS {
            readings.push(real_ns);
        } else {
            recording.incomplete = true;
        }
        real_ns
    }

    /// Records a request, and returns its index for [`Self::edit_exchange`].
    pub fn add_exchange(&self, request: &str, body: &[u8]) -> usize {
        let exchanges = &mut lock(&self.recording).http;
        exchanges.push(RecordedExchange {
            request: request.into(),
            request_body_sha256: hex::encode(Sha256::digest(body)),
            ..RecordedExchange::default()
        });
        exchanges.len() - 1
    }

    /// Does nothing once the call has ended.
    pub fn edit_exchange(&self, index: usize, change: impl FnOnce(&mut RecordedExchange)) {
        if let Some(exchange) = lock(&self.recording).http.get_mut(index) {
            change(exchange);
        }
    }

    /// Each recorded reply is given once, to a request that is the same as its own.
    pub fn take_exchange(&self, request: &str, body: &[u8]) -> Option<RecordedExchange> {
        let digest = hex::encode(Sha256::digest(body));
        let exchanges = &mut lock(&self.recording).http;
        let position = exchanges.iter().position(|known| {
            unmasked(&known.request).eq(unmasked(request)) && known.request_body_sha256 == digest
        });
        if position.is_none() {
            let request = format!("{request}, with a body of {} bytes", body.len());
            lock(&self.unrecorded_requests).push(request);
        }
        Some(exchanges.remove(position?))
    }

    /// After a replay, the recorded requests and calls that were not made again.
    pub fn unplayed_requests(&self) -> Vec<String> {
        let recording = lock(&self.recording);
        let calls = recording.calls.iter().flat_map(|calls| &calls.started);
        let requests = recording.http.iter().map(|exchange| exchange.request.clone());
        requests.chain(calls.map(|call| format!("call {}", call.tool))).collect()
    }

    /// After a replay, the requests that the recording does not have.
    pub fn unrecorded_requests(&self) -> Vec<String> {
        lock(&self.unrecorded_requests).clone()
    }

    /// What was recorded, unless this is a replay.
    pub fn finish(&self, redactor: &Redactor) -> Option<Box<Recording>> {
        if self.is_replay {
            return None;
        }
        let mut recording = std::mem::take(&mut *lock(&self.recording));
        for exchange in &mut recording.http {
            exchange.body = redactor.bytes(&exchange.body).into_owned();
            for (name, value) in &mut exchange.headers {
                *name = redactor.text(name).into_owned();
                *value = redactor.text(value).into_owned();
            }
        }
        Some(recording.into())
    }
}

/// A request without its secrets, whose masked length depends on how the tool encoded them.
fn unmasked(request: &str) -> impl Iterator<Item = &str> {
    request.split('*').filter(|part| !part.is_empty())
}
