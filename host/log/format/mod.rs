//! The log's format. Every later release must read what this one writes.
//!
//! These types mirror public ones on purpose: a change to a public type then changes no log. A field
//! that is added here needs `#[serde(default)]`.

mod call;
#[cfg(feature = "agent")]
mod edit;
mod guarded;
mod sign_in;
mod tool;
#[cfg(feature = "agent")]
mod turn;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::call::{Call, Finished};
use self::guarded::Place;
use self::tool::Tool;
use super::entry::{Entry, Record};

pub(super) const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Line {
    #[serde(flatten)]
    pub entry: StoredEntry,
    pub time: Timestamp,
    pub run: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub(super) enum StoredEntry {
    Start {
        format: u64,
        version: String,
        command: String,
    },
    Session {
        model: String,
        system: Option<String>,
        tools: Vec<Tool>,
        /// What the ids of cut results are made with, so that they hold when the run is resumed.
        #[serde(default)]
        result_salt: String,
        #[serde(default, skip_serializing_if = "crate::util::is_default")]
        guarded: bool,
        /// The run has a `read` line for each sensitive place that the conversation has read.
        #[serde(default)]
        logs_reads: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        context: Option<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max_result: Option<usize>,
    },
    User {
        text: String,
    },
    #[cfg(feature = "agent")]
    Turn {
        turn: turn::Turn,
    },
    #[cfg(feature = "agent")]
    Billed {
        usage: turn::Usage,
    },
    #[cfg(feature = "agent")]
    Edit {
        edit: edit::Edit,
    },
    CallStarted {
        call: Call,
    },
    Read {
        call_id: String,
        place: Place,
    },
    CallFinished(Finished),
    Ended {
        stop: String,
        error: Option<String>,
    },
    SignInRefused(sign_in::Refused),
    #[serde(other)]
    Unknown,
}

impl Line {
    pub fn parse(text: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Outside<'a> {
            #[serde(borrow)]
            call: Inside<'a>,
        }
        #[derive(Deserialize)]
        struct Inside<'a> {
            #[serde(borrow)]
            arguments: &'a RawValue,
        }

        let mut line: Self = serde_json::from_slice(text)?;
        if let StoredEntry::CallStarted { call } | StoredEntry::CallFinished(Finished { call, .. }) =
            &mut line.entry
            && let Ok(Outside { call: Inside { arguments } }) = serde_json::from_slice(text)
        {
            call.keep_spelling(arguments.get())?;
        }
        Ok(line)
    }
}

impl From<Line> for Record {
    fn from(Line { entry, time, run }: Line) -> Self {
        let entry = match entry {
            StoredEntry::Start { version, command, .. } => Entry::Start { version, command },
            StoredEntry::Session { model, system, tools, guarded, .. } => {
                Entry::Session { model, system, tools: convert(tools), guarded }
            }
            StoredEntry::User { text } => Entry::User(text),
            #[cfg(feature = "agent")]
            StoredEntry::Turn { turn } => Entry::Turn(turn.into()),
            #[cfg(feature = "agent")]
            StoredEntry::Billed { usage } => Entry::Billed(usage.into()),
            #[cfg(feature = "agent")]
            StoredEntry::Edit { edit } => edit.into(),
            StoredEntry::CallStarted { call } => Entry::CallStarted(call.into()),
            StoredEntry::Read { call_id, place } => Entry::Read { call_id, place: place.into() },
            StoredEntry::CallFinished(finished) => Entry::CallFinished(finished.into()),
            StoredEntry::Ended { stop, error } => Entry::Ended { stop, error },
            StoredEntry::SignInRefused(refused) => Entry::SignInRefused(refused.into()),
            StoredEntry::Unknown => Entry::Unknown,
        };
        // Some systems cannot hold every time that a line can.
        Self { time: time.try_into().unwrap_or(std::time::UNIX_EPOCH), run, entry }
    }
}

pub(super) fn convert<A, B: From<A>>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
