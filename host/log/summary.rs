//! Counts what a query finds.

use std::collections::HashMap;
use std::time::SystemTime;

use super::query::{Found, NO_RESULT, long_name};
use super::{Entry, Record};
use crate::CallInfo;
use crate::agent::Usage;

/// Models and plugins make up names and codes, so any more are counted together.
const MAX_NAMES: usize = 10_000;
const OTHERS: &str = "(others)";

#[derive(Default)]
pub(crate) struct Summary {
    pub calls: Count,
    /// The earliest time and the latest.
    pub span: Option<(SystemTime, SystemTime)>,
    pub users: Counts,
    pub tools: Counts,
    pub errors: Counts,
    pub refused_sign_ins: Counts,
    pub rounds: u64,
    pub usage: Usage,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Count {
    pub all: u64,
    pub failed: u64,
}

#[derive(Default)]
pub(crate) struct Counts(HashMap<String, Count>);

impl Summary {
    pub fn add(&mut self, found: &Found<'_>) {
        match found {
            Found::NoResult(lost) => {
                self.add_call(&lost.call, Some(NO_RESULT));
                self.add_time(lost.time);
            }
            Found::Record(record, _) => self.add_record(record),
        }
    }

    fn add_record(&mut self, record: &Record) {
        match &record.entry {
            Entry::CallFinished(report) => {
                let code = report.result.as_ref().err().map(|error| error.error_code.as_str());
                self.add_call(&report.info, code);
            }
            Entry::SignInRefused(refused) => {
                self.refused_sign_ins.of(&refused.reason).add(refused.count, false);
            }
            Entry::Turn(turn) => {
                self.rounds += 1;
                self.usage += turn.usage;
            }
            Entry::Billed(usage) => self.usage += *usage,
            _ => {}
        }
        self.add_time(record.time);
    }

    fn add_call(&mut self, call: &CallInfo, error: Option<&str>) {
        self.calls.add(1, error.is_some());
        self.tools.of(&long_name(call)).add(1, error.is_some());
        if let Some(user) = &call.user {
            self.users.of(user).add(1, error.is_some());
        }
        if let Some(code) = error {
            self.errors.of(code).add(1, false);
        }
    }

    fn add_time(&mut self, time: SystemTime) {
        let (first, last) = self.span.unwrap_or((time, time));
        self.span = Some((first.min(time), last.max(time)));
    }
}

impl Count {
    fn add(&mut self, number: u64, has_failed: bool) {
        self.all = self.all.saturating_add(number);
        self.failed += u64::from(has_failed);
    }
}

impl Counts {
    fn of(&mut self, name: &str) -> &mut Count {
        let has_room = self.0.len() < MAX_NAMES || self.0.contains_key(name);
        self.0.entry(if has_room { name } else { OTHERS }.into()).or_default()
    }

    pub fn largest_first(&self) -> Vec<(&str, Count)> {
        let mut counts = Vec::from_iter(self.0.iter().map(|(name, count)| (name.as_str(), *count)));
        counts.sort_by_key(|&(name, count)| (std::cmp::Reverse(count.all), name));
        counts
    }
}
