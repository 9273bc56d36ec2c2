//! Clocks and random numbers on tape.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use rand::{RngExt, TryRng};
use sha2::{Digest, Sha256};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

use super::{Recording, Tape};
use crate::sandbox::lock;

const MAX_READINGS: usize = 100_000;
/// Past its recording a clock still moves, so that a wait for it ends.
const STEP_NS: u64 = 1_000_000;

impl Tape {
    pub(in crate::sandbox) fn connect(self: &Arc<Self>, wasi: &mut WasiCtxBuilder) {
        let clock =
            || Clock { tape: self.clone(), start: Instant::now(), reads: AtomicU64::new(0) };
        let seed = lock(&self.recording).seed.clone();
        let stream = |purpose| Stream {
            key: Sha256::new().chain_update(&seed).chain_update(purpose),
            counter: 0,
            block: Vec::new(),
        };
        wasi.wall_clock(clock()).monotonic_clock(clock());
        wasi.secure_random(stream("secure"))
            .insecure_random(stream("insecure"))
            .insecure_random_seed(stream("seed").random());
    }
}

struct Clock {
    tape: Arc<Tape>,
    start: Instant,
    reads: AtomicU64,
}

impl Clock {
    fn read(&self, track: fn(&mut Recording) -> &mut Vec<u64>, real: Duration) -> u64 {
        let mut recording = lock(&self.tape.recording);
        let (readings, real) = (track(&mut recording), real.as_nanos() as u64);
        if self.tape.is_replay {
            let read = self.reads.fetch_add(1, Relaxed);
            let later = || {
                readings
                    .last()
                    .unwrap_or(&0)
                    .saturating_add((read + 1 - readings.len() as u64) * STEP_NS)
            };
            return readings.get(read as usize).copied().unwrap_or_else(later);
        }
        match readings.len() {
            MAX_READINGS => recording.incomplete = true,
            _ => readings.push(real),
        }
        real
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.read(
            |recording| &mut recording.wall_ns,
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        ))
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.read(|recording| &mut recording.monotonic_ns, self.start.elapsed())
    }
}

/// SHA-256 in counter mode. A library's generator may change, and old logs must still replay.
struct Stream {
    key: Sha256,
    counter: u64,
    block: Vec<u8>,
}

impl TryRng for Stream {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        let mut bytes = [0; 4];
        self.try_fill_bytes(&mut bytes).map(|()| u32::from_le_bytes(bytes))
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let mut bytes = [0; 8];
        self.try_fill_bytes(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for byte in bytes {
            if self.block.is_empty() {
                self.block
                    .extend(self.key.clone().chain_update(self.counter.to_le_bytes()).finalize());
                self.counter += 1;
            }
            *byte = self.block.pop().unwrap_or_default();
        }
        Ok(())
    }
}
