//! A guest's clocks and random bytes, when its call is recorded or replayed.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use rand::{RngExt, TryRng};
use sha2::{Digest, Sha256};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

use crate::activity::{Clock, Tape};

/// Makes the guest's clocks and random bytes pass through the tape.
pub(super) fn connect(tape: &Arc<Tape>, wasi: &mut WasiCtxBuilder) {
    let clock =
        || RecordedClock { tape: tape.clone(), start: Instant::now(), reads: AtomicUsize::new(0) };
    let seed = tape.seed();
    let random = |purpose| SeededRandom {
        key: Sha256::new().chain_update(&seed).chain_update(purpose),
        counter: 0,
        block: Vec::new(),
    };
    wasi.wall_clock(clock()).monotonic_clock(clock());
    wasi.secure_random(random("secure"))
        .insecure_random(random("insecure"))
        .insecure_random_seed(random("seed").random());
}

struct RecordedClock {
    tape: Arc<Tape>,
    start: Instant,
    reads: AtomicUsize,
}

impl RecordedClock {
    fn read(&self, clock: Clock, real: Duration) -> u64 {
        self.tape.read_clock(clock, self.reads.fetch_add(1, Relaxed), real.as_nanos() as u64)
    }
}

impl HostWallClock for RecordedClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        let real = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Duration::from_nanos(self.read(Clock::Wall, real))
    }
}

impl HostMonotonicClock for RecordedClock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.read(Clock::Monotonic, self.start.elapsed())
    }
}

/// SHA-256 in counter mode. A library's generator may change, and old logs must still replay.
struct SeededRandom {
    key: Sha256,
    counter: u64,
    block: Vec<u8>,
}

impl TryRng for SeededRandom {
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
