//! The bound on calls that run, and on calls that wait to.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::offload::SMALL_BYTES;

/// The most that the large arguments of calls which wait or run may add up to.
pub(crate) const MAX_QUEUED_BYTES: usize = 256 << 20;
/// The most calls in one chain, with the one that a front made.
pub(crate) const MAX_CHAIN: usize = 8;
/// For running calls, when one below them has to wait for a person or for a plugin's `[state]`.
const SPARE_SLOTS: usize = 64;
/// For running calls that wait for a person themselves.
pub(crate) const HELD_SLOTS: usize = 64;

/// The right to run.
pub(crate) type Slot = OwnedSemaphorePermit;

/// A call's place in the queue, from its arrival to its end.
pub(crate) struct Queued<'a> {
    _call: Option<SemaphorePermit<'a>>,
    _bytes: Option<SemaphorePermit<'a>>,
}

/// Which of the queue's bounds has been reached.
pub(crate) enum Full {
    Calls,
    Bytes,
}

/// Shared by all toolboxes of a runtime, since its engine has room for only so many instances.
///
/// A call's depth is the number of calls above it. Each depth has slots of its own, so no call waits
/// for one that is held by a call which waits for it.
pub(crate) struct CallQueue {
    waiting_or_running: Semaphore,
    slot_counts: [usize; MAX_CHAIN],
    running: [Arc<Semaphore>; MAX_CHAIN],
    spare: Arc<Semaphore>,
    held: Arc<Semaphore>,
    bytes: Semaphore,
}

impl CallQueue {
    /// `max_nested` is for depth 1. Each further depth has half as many slots.
    pub(super) fn new(max_running: usize, max_nested: usize, max_waiting: usize) -> Self {
        let both = max_running.saturating_add(max_waiting).min(Semaphore::MAX_PERMITS);
        let slot_counts = std::array::from_fn(|depth| match depth {
            0 => max_running,
            _ => (max_nested >> (depth - 1)).max(1),
        });
        Self {
            waiting_or_running: Semaphore::new(both),
            slot_counts,
            running: slot_counts.map(|count| Arc::new(Semaphore::new(count))),
            spare: Arc::new(Semaphore::new(SPARE_SLOTS)),
            held: Arc::new(Semaphore::new(HELD_SLOTS)),
            bytes: Semaphore::new(MAX_QUEUED_BYTES),
        }
    }

    pub(super) fn all_slots(&self) -> usize {
        self.slot_counts.iter().sum::<usize>() + SPARE_SLOTS + HELD_SLOTS
    }

    pub fn slots_at(&self, depth: usize) -> usize {
        self.slot_counts[depth.min(MAX_CHAIN - 1)]
    }

    /// Small arguments are not counted, so that large ones cannot keep them out. Nor is a nested
    /// call, since its parent has a place and starts only a few at a time.
    pub fn join(&self, depth: usize, argument_bytes: usize) -> Result<Queued<'_>, Full> {
        let (mut _call, mut _bytes) = (None, None);
        if depth == 0 {
            _call = Some(self.waiting_or_running.try_acquire().map_err(|_| Full::Calls)?);
        }
        if argument_bytes > SMALL_BYTES {
            _bytes =
                Some(self.bytes.try_acquire_many(argument_bytes as u32).map_err(|_| Full::Bytes)?);
        }
        Ok(Queued { _call, _bytes })
    }

    pub async fn slot(&self, depth: usize) -> Slot {
        self.running[depth].clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    pub fn free_slot(&self, depth: usize) -> Option<Slot> {
        self.running[depth].clone().try_acquire_owned().ok()
    }

    /// Frees `slot` for other calls, as soon as one for held calls can take its place.
    pub async fn swap_for_held(&self, slot: &mut Slot) {
        if !Arc::ptr_eq(slot.semaphore(), &self.held) {
            *slot = self.held.clone().acquire_owned().await.expect("the semaphore is never closed");
        }
    }

    /// Frees `slot` for other calls and puts a spare one in its place, if one is left.
    pub fn swap_for_spare(&self, slot: &mut Slot) {
        if !Arc::ptr_eq(slot.semaphore(), &self.spare)
            && let Ok(spare) = self.spare.clone().try_acquire_owned()
        {
            *slot = spare;
        }
    }
}
