//! A bound on the memory that is held for others who may never come back for it.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::util::lock;

/// Nobody waits for room, since one who is slow would then stall the rest. When it is full, whoever
/// holds the most loses their oldest place.
pub(crate) struct Room {
    max_bytes: usize,
    hasher: RandomState,
    places: Mutex<Reservations>,
}

#[derive(Default)]
struct Reservations {
    by_age: BTreeMap<u64, Held>,
    next_id: u64,
    bytes: usize,
}

struct Held {
    owner: u64,
    bytes: usize,
    lost: CancellationToken,
}

/// A part of a [`Room`], which is given back when this is dropped.
pub(crate) struct Reservation {
    room: Arc<Room>,
    id: u64,
    /// Cancelled when the place has had to give way. Its holder must then free the memory.
    pub lost: CancellationToken,
}

impl Room {
    pub fn new(max_bytes: usize) -> Arc<Self> {
        Arc::new(Self { max_bytes, hasher: RandomState::new(), places: Mutex::default() })
    }

    /// `owner` is anything that tells one holder from the others.
    pub fn take(self: &Arc<Self>, owner: impl Hash, bytes: usize) -> Reservation {
        let owner = self.hasher.hash_one(owner);
        let mut places = lock(&self.places);
        while places.bytes + bytes > self.max_bytes
            && let Some(id) = places.next_to_give_way()
            && let Some(held) = places.remove(id)
        {
            held.lost.cancel();
        }
        let (id, lost) = (places.next_id, CancellationToken::new());
        places.next_id += 1;
        places.bytes += bytes;
        places.by_age.insert(id, Held { owner, bytes, lost: lost.clone() });
        Reservation { room: self.clone(), id, lost }
    }
}

impl Reservations {
    fn next_to_give_way(&self) -> Option<u64> {
        let mut shares = HashMap::<u64, usize>::new();
        for held in self.by_age.values() {
            *shares.entry(held.owner).or_default() += held.bytes;
        }
        let largest = *shares.values().max()?;
        self.by_age.iter().find(|(_, held)| shares[&held.owner] == largest).map(|(&id, _)| id)
    }

    fn remove(&mut self, id: u64) -> Option<Held> {
        let held = self.by_age.remove(&id)?;
        self.bytes -= held.bytes;
        Some(held)
    }
}

impl Reservation {
    /// From now on, it is `lost` that is cancelled if the place must give way.
    #[cfg(feature = "mcp")]
    pub fn hand_over(&mut self, lost: &CancellationToken) {
        if let Some(held) = lock(&self.room.places).by_age.get_mut(&self.id) {
            held.lost = lost.clone();
        }
        self.lost = lost.clone();
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        lock(&self.room.places).remove(self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_holder_loses_its_oldest_place_and_a_dropped_one_is_free() {
        let room = Room::new(10);
        let places = [room.take(1, 2), room.take(2, 3), room.take(2, 3), room.take(3, 4)];
        assert_eq!(
            places.each_ref().map(|place| place.lost.is_cancelled()),
            [false, true, false, false]
        );
        let first = places.into_iter().next().unwrap();
        let _rest = room.take(4, 8);
        assert!(!first.lost.is_cancelled());
    }
}
