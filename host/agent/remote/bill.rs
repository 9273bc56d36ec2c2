//! What one reply costs, however it ends.

use std::sync::Mutex;

use crate::agent::{Progress, ProgressFn, Turn, Usage};
use crate::util::lock;

const BYTES_PER_TOKEN: usize = 4;

/// Reports itself if it is dropped while open, so that a timeout or a cancel is counted too.
pub(super) struct Bill<'a> {
    sent_bytes: usize,
    so_far: Mutex<SoFar>,
    is_open: bool,
    progress: &'a ProgressFn<'a>,
}

#[derive(Default)]
struct SoFar {
    reported: Usage,
    written_bytes: usize,
}

impl<'a> Bill<'a> {
    pub fn open(sent_bytes: usize, progress: &'a ProgressFn<'a>) -> Self {
        Self { sent_bytes, so_far: Mutex::default(), is_open: true, progress }
    }

    pub fn add_text(&self, text: &str) {
        lock(&self.so_far).written_bytes += text.len();
    }

    pub fn report(&self, usage: Usage) {
        lock(&self.so_far).reported = usage;
    }

    /// The usage of a turn that is kept.
    pub fn settle(mut self, turn: &Turn) -> Usage {
        self.is_open = false;
        let arguments: usize = turn.calls.iter().map(|call| call.arguments.len()).sum();
        self.or_estimate(turn.usage, turn.text.len() + arguments)
    }

    /// For an error from the server. Before the model has begun, it is a refusal, which is free.
    pub fn refuse(mut self) {
        let so_far = lock(&self.so_far);
        self.is_open = so_far.reported.total() > 0 || so_far.written_bytes > 0;
    }

    fn or_estimate(&self, reported: Usage, written_bytes: usize) -> Usage {
        if reported.total() > 0 {
            return reported;
        }
        Usage { estimated: true, ..Usage::new(tokens(self.sent_bytes), tokens(written_bytes)) }
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        if !self.is_open {
            return;
        }
        let SoFar { reported, written_bytes } = *lock(&self.so_far);
        let mut usage = self.or_estimate(reported, written_bytes);
        // The count of the output comes last, if at all.
        if usage.output_tokens < tokens(written_bytes) / 2 {
            (usage.output_tokens, usage.estimated) = (tokens(written_bytes), true);
        }
        (self.progress)(Progress::Billed(usage));
    }
}

fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}
