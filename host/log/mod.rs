//! The event log: writing it, reading it, replaying its calls, and going on with its conversation.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use toolcell::Toolbox;
//! use toolcell::log::{Entry, Log, Reader};
//!
//! let log = Log::open("calls.jsonl")?;
//! let toolbox = Toolbox::builder().folder("plugins").log(&log).build().await?;
//! toolbox.call("calculate", r#"{"expression": "2^100"}"#).await?;
//!
//! for record in Reader::open("calls.jsonl")? {
//!     if let Entry::CallFinished(report) = record?.entry {
//!         println!("{} took {:?}", report.info.tool, report.elapsed);
//!     }
//! }
//! # Ok(()) }
//! ```

#[cfg(feature = "agent")]
mod conversation;
mod entry;
mod error;
mod file;
mod format;
#[cfg(feature = "cli")]
pub(crate) mod prune;
#[cfg(feature = "cli")]
pub(crate) mod query;
mod reader;
mod replay;
mod runs;
mod secrets;
#[cfg(feature = "cli")]
pub(crate) mod summary;
mod unfinished;
mod writer;

#[cfg(feature = "agent")]
pub use conversation::Conversation;
pub use entry::{Entry, Record, RefusedSignIn};
pub use error::LogError;
pub use reader::Reader;
pub use replay::{Difference, Replay, ReplayedCall, SkipReason, Verdict};
pub use runs::{Run, find, runs, runs_folder};
#[cfg(feature = "cli")]
pub(crate) use runs::{find_conversation, find_days, logs_in, runs_in};
#[cfg(feature = "cli")]
pub(crate) use unfinished::Started;
pub(crate) use unfinished::UnfinishedCalls;
pub use writer::Log;
