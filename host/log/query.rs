//! Finds the calls in any number of logs that fit a filter, holding one line at a time.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::format::{Line, StoredEntry};
use super::{Entry, LogError, Reader, Record, Started, UnfinishedCalls};
use crate::CallInfo;
use crate::tool::wildcard::{fits, without_plugin};

/// Stands for the error code of a call that has started and not ended.
pub(crate) const NO_RESULT: &str = "no_result";

/// Each list holds patterns, of which one must fit. An empty list lets everything through.
#[derive(Default, PartialEq)]
pub(crate) struct Filter {
    pub users: Vec<String>,
    pub tools: Vec<String>,
    pub errors: Vec<String>,
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
}

pub(crate) struct Query {
    pub logs: Vec<PathBuf>,
    /// They were found in a folder, so one that cannot be read is passed over.
    pub is_folder: bool,
    pub filter: Filter,
}

pub(crate) enum Found<'a> {
    /// With the reader that has just read it.
    Record(&'a Record, &'a Reader),
    NoResult(&'a Started),
}

impl Query {
    /// `warns` is false for a pass that another will follow. Returns whether every log could be read.
    pub fn for_each(
        &self,
        warns: bool,
        mut visit: impl FnMut(Found<'_>),
    ) -> Result<bool, LogError> {
        let (mut unfinished, mut is_whole) = (UnfinishedCalls::default(), true);
        for path in &self.logs {
            match self.read(path, warns, &mut unfinished, &mut visit) {
                Ok(()) => {}
                Err(error) if self.is_folder => {
                    is_whole &= is_no_log(&error);
                    if warns {
                        tracing::warn!("{error}, so it is passed over");
                    }
                }
                Err(error) => return Err(error),
            }
        }
        unfinished.finish().iter().for_each(|lost| visit(Found::NoResult(lost)));
        Ok(is_whole)
    }

    fn read(
        &self,
        path: &Path,
        warns: bool,
        unfinished: &mut UnfinishedCalls,
        visit: &mut impl FnMut(Found<'_>),
    ) -> Result<(), LogError> {
        let (filter, mut reader) = (&self.filter, Reader::open(path)?);
        if !warns {
            reader = reader.without_warnings();
        }
        let lost_ones_count = any_fits(&filter.errors, [NO_RESULT]);
        while let Some(record) = reader.next().transpose()? {
            if lost_ones_count && filter.must_follow(&record) {
                unfinished.follow(&record).iter().for_each(|lost| visit(Found::NoResult(lost)));
            }
            if filter.lets_through(&record) {
                visit(Found::Record(&record, &reader));
            }
        }
        Ok(())
    }
}

/// It is something else, or has just been pruned.
fn is_no_log(error: &LogError) -> bool {
    match error {
        LogError::Read { cause, .. } => {
            matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory)
        }
        error => matches!(error, LogError::NotALog(_)),
    }
}

impl Started {
    /// Its `call_started` event, but with long arguments cut.
    pub fn to_json(&self) -> serde_json::Result<String> {
        let entry = StoredEntry::CallStarted { call: (&self.call).into() };
        let time = self.time.try_into().unwrap_or_default();
        serde_json::to_string(&Line { entry, time, run: self.run.clone() })
    }
}

impl Filter {
    fn lets_through(&self, record: &Record) -> bool {
        let is_for_anyone = self.users.is_empty() && self.tools.is_empty();
        self.is_in_time(record.time)
            && match &record.entry {
                Entry::CallStarted(call) => self.errors.is_empty() && self.has_call(call),
                Entry::CallFinished(report) => {
                    let code = report.result.as_ref().err().map(|error| error.error_code.as_str());
                    any_fits(&self.errors, code) && self.has_call(&report.info)
                }
                Entry::SignInRefused(refused) => {
                    is_for_anyone && any_fits(&self.errors, [&*refused.reason])
                }
                _ => is_for_anyone && self.errors.is_empty(),
            }
    }

    /// Whether it bears on which of the wanted calls have no result.
    fn must_follow(&self, record: &Record) -> bool {
        match &record.entry {
            Entry::CallStarted(call) => self.is_in_time(record.time) && self.has_call(call),
            Entry::CallFinished(report) => report.started && self.has_call(&report.info),
            _ => true,
        }
    }

    fn is_in_time(&self, time: SystemTime) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }

    /// A tool is found by either of its names, whichever it was called by.
    fn has_call(&self, call: &CallInfo) -> bool {
        any_fits(&self.users, call.user.as_deref())
            && (self.tools.is_empty() || any_fits(&self.tools, [own_name(call), &long_name(call)]))
    }
}

fn any_fits<'a>(patterns: &[String], names: impl IntoIterator<Item = &'a str>) -> bool {
    let is_wanted = |name| patterns.iter().any(|pattern| fits(name, pattern));
    patterns.is_empty() || names.into_iter().any(is_wanted)
}

fn own_name(call: &CallInfo) -> &str {
    let plugin = call.plugin.as_deref();
    plugin.and_then(|plugin| without_plugin(&call.tool, plugin)).unwrap_or(&call.tool)
}

/// `PLUGIN__TOOL`, or the name that was called if there was no such tool.
pub(crate) fn long_name(call: &CallInfo) -> String {
    match &call.plugin {
        Some(plugin) => format!("{plugin}__{}", own_name(call)),
        None => call.tool.clone(),
    }
}
