//! What one call did: the ledger that is kept while it runs, the summary that is left afterwards,
//! and the tape from which it can be replayed.

mod guarded;
mod ledger;
mod nested;
mod tape;

use serde::{Deserialize, Serialize};

pub use self::guarded::{Approval, Held, Place};
pub(crate) use self::ledger::{Closed, Ledger};
pub(crate) use self::nested::{CallMade, CallsMade};
pub(crate) use self::tape::{
    CallableTool, Clock, MAX_RECORDED_RESULT_BYTES, RecordedCall, RecordedCalls, Recording, Tape,
};

/// What a guest did during a call. This is for the operator; secrets are redacted from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Activity {
    /// Fuel used: about one for each WebAssembly instruction.
    pub fuel: u64,
    /// The fuel that the call was given; 0 if no guest ran.
    pub fuel_limit: u64,
    /// Bytes in all of the guest's memories and tables.
    pub peak_memory: u64,
    /// The guest, or a tool that it called, changed a file or sent something other than GET or HEAD.
    /// The requests of a `read_only` tool do not count.
    pub changed_something: bool,
    /// How many calls it made to other tools. Each has events of its own.
    #[serde(skip_serializing_if = "crate::util::is_default")]
    pub calls: u64,
    /// The guest used a granted folder.
    pub used_files: bool,
    /// The first 1,024 requests that were allowed.
    pub requests: Vec<HttpExchange>,
    /// The first 256 paths that the guest opened for writing or changed, as it sees them.
    pub files_written: Vec<String>,
    /// The first 16 things that the guest was denied.
    pub denials: Vec<Denial>,
    /// The first 64 sensitive places that it read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Place>,
    /// The first 64 requests and writes at which it waited for approval, and the one that ended it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Held>,
    /// The start of what the guest wrote to its standard output and error.
    pub printed: String,
    /// More about a failure, such as a backtrace.
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recording: Option<Box<Recording>>,
}

/// A request that a guest was allowed to send.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HttpExchange {
    /// Such as `GET`.
    pub method: String,
    /// As the guest asked for it, without what the host added.
    pub url: String,
    /// The reply's status, if one came.
    pub status: Option<u16>,
    /// Why no reply came, if the cause is known.
    pub error: Option<String>,
}

/// Something that a guest tried and its policy does not allow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Denial {
    /// What was tried.
    pub what: String,
    /// The change to the policy that would allow it, where one can.
    pub remedy: Option<String>,
}
