//! The bound on calls that run, and on calls that wait to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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
pub(crate) struct Slot {
    permit: OwnedSemaphorePermit,
    _of_share: Option<OwnedSemaphorePermit>,
}

/// A call's place in the queue, from its arrival to its end.
pub(crate) struct Queued<'a> {
    _call: Option<Taken<'a>>,
    _bytes: Option<Taken<'a>>,
}

/// One user's part of the queue, which keeps their load from filling it for the rest.
pub(crate) struct Share {
    calls: Arc<AtomicUsize>,
    bytes: Arc<AtomicUsize>,
    /// Half of each depth's slots.
    running: [Arc<Semaphore>; MAX_CHAIN],
}

/// A part of one of the queue's bounds, with the count of its user's that it is in.
struct Taken<'a> {
    permit: SemaphorePermit<'a>,
    held_by_user: Option<Arc<AtomicUsize>>,
}

impl<'a> Taken<'a> {
    /// A user gets more only while they hold less than is free. So one can take half, and the
    /// next half of what is left.
    fn take(
        bound: &'a Semaphore,
        amount: usize,
        held: Option<&Arc<AtomicUsize>>,
        full: Full,
    ) -> Result<Self, Full> {
        let free = bound.available_permits();
        if free >= amount && held.is_some_and(|held| held.load(Relaxed) >= free) {
            return Err(Full::Share);
        }
        let permit = bound.try_acquire_many(amount as u32).or(Err(full))?;
        if let Some(held) = held {
            held.fetch_add(amount, Relaxed);
        }
        Ok(Self { permit, held_by_user: held.cloned() })
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        if let Some(held) = &self.held_by_user {
            held.fetch_sub(self.permit.num_permits(), Relaxed);
        }
    }
}

/// Which of the queue's bounds has been reached.
pub(crate) enum Full {
    Calls,
    Bytes,
    /// The user's part of either.
    Share,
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

    pub fn new_share(&self) -> Share {
        let running = self.slot_counts.map(|count| Arc::new(Semaphore::new(count.div_ceil(2))));
        Share { calls: Arc::default(), bytes: Arc::default(), running }
    }

    /// Small arguments are not counted, so that large ones cannot keep them out. Nor is a nested
    /// call, since its parent has a place and starts only a few at a time.
    pub fn join(
        &self,
        depth: usize,
        argument_bytes: usize,
        share: Option<&Share>,
    ) -> Result<Queued<'_>, Full> {
        let (mut _call, mut _bytes) = (None, None);
        if depth == 0 {
            let held = share.map(|share| &share.calls);
            _call = Some(Taken::take(&self.waiting_or_running, 1, held, Full::Calls)?);
        }
        if argument_bytes > SMALL_BYTES {
            let held = share.map(|share| &share.bytes);
            _bytes = Some(Taken::take(&self.bytes, argument_bytes, held, Full::Bytes)?);
        }
        Ok(Queued { _call, _bytes })
    }

    /// A user's further calls wait for their share first, so that they are in nobody else's way.
    pub async fn slot(&self, depth: usize, share: Option<&Share>) -> Slot {
        let mut _of_share = None;
        if let Some(share) = share {
            _of_share = Some(acquire(&share.running[depth]).await);
        }
        Slot { permit: acquire(&self.running[depth]).await, _of_share }
    }

    pub fn free_slot(&self, depth: usize, share: Option<&Share>) -> Option<Slot> {
        let mut _of_share = None;
        if let Some(share) = share {
            _of_share = Some(share.running[depth].clone().try_acquire_owned().ok()?);
        }
        Some(Slot { permit: self.running[depth].clone().try_acquire_owned().ok()?, _of_share })
    }

    /// Frees `slot` for other calls, as soon as one for held calls can take its place.
    pub async fn swap_for_held(&self, slot: &mut Slot) {
        if !Arc::ptr_eq(slot.permit.semaphore(), &self.held) {
            *slot = Slot { permit: acquire(&self.held).await, _of_share: None };
        }
    }

    /// Frees `slot` for other calls and puts a spare one in its place, if one is left.
    pub fn swap_for_spare(&self, slot: &mut Slot) {
        if !Arc::ptr_eq(slot.permit.semaphore(), &self.spare)
            && let Ok(permit) = self.spare.clone().try_acquire_owned()
        {
            *slot = Slot { permit, _of_share: None };
        }
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore.clone().acquire_owned().await.expect("the semaphore is never closed")
}
