//! The bound on connections. Idle ones give way, so that they cannot keep a new client out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::util::{descriptor_limit, lock};

pub(super) const MAX_CONNECTIONS: usize = 2048;
/// A connection gets this long to send its request before it counts as idle.
const MIN_IDLE_TIME: Duration = Duration::from_millis(100);

/// In the order in which they give way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Idle,
    /// It only waits for notifications, and its client opens it again.
    Listening,
    /// Its request's body is coming, or waits for room.
    Sending,
    /// It waits for a reply, and never gives way.
    Busy,
}

pub(super) struct Connections {
    max: usize,
    open: Mutex<Open>,
    one_has_closed: Notify,
}

#[derive(Default)]
struct Open {
    by_id: HashMap<u64, Entry>,
    next_id: u64,
    busy: usize,
}

struct Entry {
    state: State,
    since: Instant,
    /// It has sent no request yet.
    is_new: bool,
    close: CancellationToken,
}

/// It is counted until it is dropped.
pub(super) struct Connection {
    all: Arc<Connections>,
    id: u64,
    /// Ends the connection at once.
    pub close: CancellationToken,
}

/// Keeps a connection from being idle until it is dropped.
pub(super) struct InUse {
    connection: Arc<Connection>,
    _call_of_user: Option<Arc<()>>,
}

impl Connections {
    /// Calls have half of the descriptors, and an eighth is left for plugins, policies and the log.
    pub fn new() -> Arc<Self> {
        let max = (descriptor_limit() / 8 * 3).clamp(8, MAX_CONNECTIONS);
        Arc::new(Self { max, open: Mutex::default(), one_has_closed: Notify::new() })
    }

    /// Waits until one more connection fits.
    pub async fn make_room(&self) {
        while !self.has_room_or_closes_one() {
            let _ = tokio::time::timeout(MIN_IDLE_TIME / 4, self.one_has_closed.notified()).await;
        }
    }

    fn has_room_or_closes_one(&self) -> bool {
        let open = lock(&self.open);
        if open.by_id.len() < self.max {
            return true;
        }
        let new = open.by_id.values().filter(|entry| entry.is_new).count();
        // A flood's connections can be closed in a moment, and waiting for that spares the uploads.
        let is_flooded = new * 2 > open.by_id.len() - open.busy;
        let last_to_give_way = if is_flooded { State::Idle } else { State::Sending };
        let now = Instant::now();
        let may_give_way =
            |entry: &&Entry| entry.state <= last_to_give_way && now - entry.since > MIN_IDLE_TIME;
        let entries = open.by_id.values().filter(may_give_way);
        if let Some(entry) = entries.min_by_key(|entry| (entry.state, entry.since)) {
            entry.close.cancel();
        }
        false
    }

    pub fn add(self: &Arc<Self>) -> Arc<Connection> {
        let mut open = lock(&self.open);
        let (id, close) = (open.next_id, CancellationToken::new());
        open.next_id += 1;
        let entry =
            Entry { state: State::Idle, since: Instant::now(), is_new: true, close: close.clone() };
        open.by_id.insert(id, entry);
        Arc::new(Connection { all: self.clone(), id, close })
    }
}

impl Connection {
    /// How many connections one user's bodies may be on, of which all but a few wait.
    pub fn max_bodies_of_a_user(&self) -> usize {
        self.all.max / 4
    }

    pub fn keep(self: &Arc<Self>, state: State) -> InUse {
        self.set(state);
        InUse { connection: self.clone(), _call_of_user: None }
    }

    pub fn set(&self, state: State) {
        let Open { by_id, busy, .. } = &mut *lock(&self.all.open);
        if let Some(entry) = by_id.get_mut(&self.id) {
            *busy =
                *busy + usize::from(state == State::Busy) - usize::from(entry.state == State::Busy);
            (entry.state, entry.since, entry.is_new) = (state, Instant::now(), false);
        }
    }
}

impl InUse {
    pub fn close(&self) -> &CancellationToken {
        &self.connection.close
    }

    /// Whether there is room for a call. Calls leave an eighth of the connections free, for probes and
    /// for answers to questions. A user gets one more only while they hold fewer than are free.
    pub fn begin_call(&mut self, calls_of_user: Option<&Arc<()>>) -> bool {
        let all = &self.connection.all;
        let held = calls_of_user.map_or(0, |calls| Arc::strong_count(calls) - 1);
        self._call_of_user = calls_of_user.cloned();
        lock(&all.open).busy + held < all.max - all.max / 8
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.all.open).by_id.remove(&self.id);
        self.all.one_has_closed.notify_one();
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.connection.set(State::Idle);
    }
}
