//! The whole texts of results that were cut, within a bound on memory.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use crate::util::lock;

const MAX_BYTES_EACH: usize = 64 << 20;
const MAX_RESULTS_EACH: usize = 4096;
const MAX_BYTES_IN_ALL: usize = 256 << 20;

/// The memory that all sessions of a toolbox share.
#[derive(Default)]
pub(crate) struct ResultStore(Mutex<Owners>);

#[derive(Default)]
struct Owners {
    last_id: u64,
    results: HashMap<u64, Results>,
}

/// One owner's results by id, the oldest first.
#[derive(Default)]
struct Results {
    texts: VecDeque<(String, Arc<str>)>,
    bytes: usize,
    user: Option<String>,
}

impl Results {
    fn remove(&mut self, position: usize) {
        if let Some((_, text)) = self.texts.remove(position) {
            self.bytes -= text.len();
        }
    }
}

/// One session's part of a [`ResultStore`]. No other can see it, and it is freed when dropped.
pub(super) struct KeptResults {
    store: Arc<ResultStore>,
    owner: u64,
    user: Option<String>,
}

impl KeptResults {
    pub fn new(store: Arc<ResultStore>, user: Option<String>) -> Self {
        let mut owners = lock(&store.0);
        owners.last_id += 1;
        let owner = owners.last_id;
        drop(owners);
        Self { store, owner, user }
    }

    pub fn get(&self, id: &str) -> Option<Arc<str>> {
        let owners = lock(&self.store.0);
        let (_, text) = owners.results.get(&self.owner)?.texts.iter().find(|(own, _)| own == id)?;
        Some(text.clone())
    }

    pub fn insert(&self, id: String, text: Arc<str>) {
        let all = &mut lock(&self.store.0).results;
        let own = all
            .entry(self.owner)
            .or_insert_with(|| Results { user: self.user.clone(), ..Results::default() });
        if let Some(position) = own.texts.iter().position(|(other, _)| *other == id) {
            own.remove(position);
        }
        own.bytes += text.len();
        // The newest result stays whatever its size, since its first page has just been promised.
        let limit = MAX_BYTES_IN_ALL.max(text.len());
        own.texts.push_back((id, text));
        while own.texts.len() > MAX_RESULTS_EACH
            || (own.bytes > MAX_BYTES_EACH && own.texts.len() > 1)
        {
            own.remove(0);
        }
        // Whoever holds the most gives way, so a busy user or session cannot push out a modest one's.
        while all.values().map(|results| results.bytes).sum::<usize>() > limit {
            let mut by_user = HashMap::<Option<String>, usize>::new();
            for results in all.values() {
                *by_user.entry(results.user.clone()).or_default() += results.bytes;
            }
            let others_or_older = all.iter_mut().filter(|(owner, results)| {
                results.texts.len() > usize::from(**owner == self.owner)
            });
            let largest = others_or_older.max_by_key(|(_, it)| (by_user[&it.user], it.bytes));
            let Some((_, largest)) = largest else { break };
            largest.remove(0);
        }
    }
}

impl Drop for KeptResults {
    fn drop(&mut self) {
        lock(&self.store.0).results.remove(&self.owner);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_owners_push_out_their_own_results_and_the_total_is_bounded() {
        let store = Arc::<ResultStore>::default();
        let bytes = || lock(&store.0).results.values().map(|kept| kept.bytes).sum::<usize>();
        let modest = KeptResults::new(store.clone(), None);
        modest.insert("mine".into(), "text".into());
        let large: Arc<str> = "x".repeat(4 << 20).into();
        let busy: Vec<_> = (0..8).map(|_| KeptResults::new(store.clone(), None)).collect();
        for owner in &busy {
            for number in 0..20 {
                owner.insert(number.to_string(), large.clone());
                assert!(bytes() <= MAX_BYTES_IN_ALL);
            }
            assert!(owner.get("0").is_none() && owner.get("19").is_some());
            assert_eq!(owner.get("mine"), None);
        }
        assert_eq!(modest.get("mine").as_deref(), Some("text"));
        drop(busy);
        assert_eq!(bytes(), 4);
    }

    #[test]
    fn a_users_many_small_sessions_push_out_no_other_users_larger_result() {
        let store = Arc::<ResultStore>::default();
        let bob = KeptResults::new(store.clone(), Some("bob".into()));
        bob.insert("his".into(), "x".repeat(3 << 20).into());
        let text: Arc<str> = "x".repeat(2 << 20).into();
        let hers = [(); 140].map(|()| KeptResults::new(store.clone(), Some("alice".into())));
        hers.iter().for_each(|session| session.insert("hers".into(), text.clone()));
        assert!(
            bob.get("his").is_some() && hers.iter().any(|session| session.get("hers").is_none())
        );
    }
}
