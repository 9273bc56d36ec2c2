//! What one request costs, however it ends.

use std::sync::Mutex;

use crate::agent::{Progress, ProgressFn, Turn, Usage};
use crate::util::lock;

const BYTES_PER_TOKEN: usize = 4;

/// Reports itself when dropped unsettled, so that a timeout or a cancel is counted too.
pub(super) struct Bill<'a> {
    sent_bytes: usize,
    /// `None` until a reply begins. A request that is refused costs nothing.
    reported: Mutex<Option<Usage>>,
    progress: &'a ProgressFn<'a>,
}

impl<'a> Bill<'a> {
    pub fn new(sent_bytes: usize, progress: &'a ProgressFn<'a>) -> Self {
        Self { sent_bytes, reported: Mutex::default(), progress }
    }

    pub fn update(&self, usage: Usage) {
        *lock(&self.reported) = Some(usage);
    }

    /// The usage of a turn that is kept.
    pub fn settle(self, turn: &Turn) -> Usage {
        lock(&self.reported).take();
        let arguments: usize = turn.calls.iter().map(|call| call.arguments.len()).sum();
        self.or_estimate(turn.usage, turn.text.len() + arguments)
    }

    fn or_estimate(&self, reported: Usage, written_bytes: usize) -> Usage {
        if reported.total() > 0 {
            return reported;
        }
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        Usage { estimated: true, ..Usage::new(tokens(self.sent_bytes), tokens(written_bytes)) }
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        if let Some(reported) = lock(&self.reported).take() {
            (self.progress)(Progress::Billed(self.or_estimate(reported, 0)));
        }
    }
}
