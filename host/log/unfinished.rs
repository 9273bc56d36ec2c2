//! Finds the calls that a log shows to have started and never to have ended.

use std::collections::VecDeque;
use std::time::SystemTime;

use super::{Entry, Record};
use crate::CallInfo;
use crate::tool::text::clip;

/// More than can run at once.
const MAX_CALLS: usize = 4096;
const MAX_ARGUMENT_BYTES: usize = 2000;

/// Follows a log's records, and tells which calls have no result, as after a crash. Such a call may
/// have taken effect. To bound the memory in use, long arguments are cut to a text.
#[derive(Default)]
pub(crate) struct UnfinishedCalls(VecDeque<Started>);

pub(crate) struct Started {
    pub run: String,
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "`toolcell log` shows it"))]
    pub time: SystemTime,
    pub call: CallInfo,
}

impl UnfinishedCalls {
    /// Takes in the next record, and returns the calls that are now known to have no result.
    pub fn follow(&mut self, record: &Record) -> Vec<Started> {
        let is_of_run = |started: &Started| started.run == record.run;
        let mut lost = VecDeque::new();
        match &record.entry {
            Entry::CallStarted(call) => {
                let mut call = call.clone();
                let arguments = call.arguments_text();
                if arguments.len() > MAX_ARGUMENT_BYTES {
                    call.arguments = clip(&arguments, MAX_ARGUMENT_BYTES).into();
                    call.exact_arguments = None;
                }
                self.0.push_back(Started { run: record.run.clone(), time: record.time, call });
                if self.0.len() > MAX_CALLS {
                    lost.extend(self.0.pop_front());
                }
            }
            Entry::CallFinished(report) => {
                let is_it =
                    |started: &Started| is_of_run(started) && started.call.is_same(&report.info);
                if let Some(position) = self.0.iter().position(is_it) {
                    self.0.remove(position);
                }
            }
            // A conversation moves on only when its calls have ended, or its process has.
            Entry::Session { .. } => (lost, self.0) = self.0.drain(..).partition(is_of_run),
            _ => {}
        }
        lost.into()
    }

    /// At the end of the log, returns the calls that are left.
    pub fn finish(&mut self) -> Vec<Started> {
        self.0.drain(..).collect()
    }
}
