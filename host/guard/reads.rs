//! The sensitive places that one session has read.

use std::io;
use std::sync::Mutex;

use indexmap::IndexSet;

use super::Labelled;
use crate::activity::Place;
use crate::util::lock;

/// Under a wildcard a plugin can make up places. Past this many, they are counted and not kept.
const MAX_PLACES: usize = 1024;

/// It only grows.
#[derive(Default)]
pub(crate) struct Reads(Mutex<State>);

#[derive(Default)]
struct State {
    places: IndexSet<Place>,
    /// Of the places, with those that are not kept.
    count: usize,
    /// Not all that the conversation has read is known.
    has_gaps: bool,
    /// What was on offer when its sensitive places were put in for those gaps.
    filled_from: Option<Offer>,
}

/// The version of the toolbox, and the patterns for a user's tools.
type Offer = (u64, Option<Vec<String>>);

/// What a request or a write could carry away.
pub(crate) struct Leak {
    pub places: Vec<Place>,
    /// How many places the session had read, for [`Reads::has_none_since`].
    pub count: usize,
}

impl State {
    fn add(&mut self, place: Place) {
        if self.places.contains(&place) {
            return;
        }
        self.count += 1;
        if self.places.len() < MAX_PLACES {
            self.places.insert(place);
        }
    }
}

impl Reads {
    /// Remembers a place. A new one is logged first, and no other call gets past it meanwhile.
    pub(super) fn add(
        &self,
        place: &Place,
        log: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let mut state = lock(&self.0);
        if !state.places.contains(place) {
            log()?;
            state.add(place.clone());
        }
        Ok(())
    }

    /// For a conversation that began elsewhere.
    #[cfg(feature = "agent")]
    pub fn add_earlier(&self, places: impl IntoIterator<Item = Place>) {
        let mut state = lock(&self.0);
        places.into_iter().for_each(|place| state.add(place));
    }

    /// From now on, every sensitive place on offer counts as read.
    #[cfg(any(feature = "agent", feature = "mcp"))]
    pub fn assume_all(&self) {
        lock(&self.0).has_gaps = true;
    }

    #[cfg(feature = "agent")]
    pub fn has_gaps(&self) -> bool {
        lock(&self.0).has_gaps
    }

    /// `on_offer` gives the sensitive places of this offer.
    pub fn fill_gaps(&self, offer: Offer, on_offer: impl FnOnce() -> Vec<Place>) {
        let mut state = lock(&self.0);
        if state.has_gaps && state.filled_from.as_ref() != Some(&offer) {
            state.filled_from = Some(offer);
            on_offer().into_iter().for_each(|place| state.add(place));
        }
    }

    /// The rule for leaks. `own_secrets` are those of the destination's plugin.
    pub(super) fn leak(
        &self,
        to: &Labelled,
        is_change: bool,
        own_secrets: &[Place],
    ) -> Option<Leak> {
        if to.may_receive || to.keeps_private {
            return None;
        }
        let state = lock(&self.0);
        let is_at_risk = |place: &&Place| !(to.takes_own_secrets() && own_secrets.contains(place));
        let at_risk = || state.places.iter().filter(is_at_risk);
        let only_asks = to.is_server() && !is_change;
        // A place learns nothing from a question that holds only what it has said itself.
        if at_risk().all(|place| only_asks && *place == to.place) {
            return None;
        }
        Some(Leak { places: at_risk().cloned().collect(), count: state.count })
    }

    /// Whether no place but `own` has been read since there were `count`.
    pub fn has_none_since(&self, count: usize, own: &Place) -> bool {
        let state = lock(&self.0);
        match state.count - count {
            0 => true,
            1 => state.places.get_index(count) == Some(own),
            _ => false,
        }
    }
}
