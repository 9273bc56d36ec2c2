//! What a log says, in the types that the rest of the library uses.

use std::time::SystemTime;

use crate::{CallInfo, CallReport, Place, Tool};

/// One line of a log. Its text is as untrusted as it was when it was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// When it was written.
    pub time: SystemTime,
    /// The id of its run. Several runs may share a file.
    pub run: String,
    /// What happened.
    pub entry: Entry,
}

/// Something that happened in a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a log is read one entry at a time")]
pub enum Entry {
    /// A process opened the file.
    #[non_exhaustive]
    Start {
        /// Its version of toolcell.
        version: String,
        /// Such as `run` or `serve`, or `library` for a program of your own.
        command: String,
    },
    /// What the model is offered from here on.
    #[non_exhaustive]
    Session {
        /// The model's name.
        model: String,
        /// The system prompt.
        system: Option<String>,
        /// The tools, less the built-in ones.
        tools: Vec<Tool>,
        /// The guard is on.
        guarded: bool,
    },
    /// The user asked this.
    User(String),
    /// The model replied.
    #[cfg(feature = "agent")]
    Turn(crate::agent::Turn),
    /// A request was billed and gave no turn: it failed part-way, its reply was empty, or it asked for a summary.
    #[cfg(feature = "agent")]
    Billed(crate::agent::Usage),
    /// What the model is sent of the conversation so far was changed, mostly to make it fit.
    #[cfg(feature = "agent")]
    #[non_exhaustive]
    Edit {
        /// What was done, in words that may change.
        description: String,
        /// The text that stands for old rounds, if that is the change.
        summary: Option<String>,
    },
    /// A call passed every check.
    CallStarted(CallInfo),
    /// A session was about to read a sensitive place for the first time.
    #[non_exhaustive]
    Read {
        /// The id of the call that read it.
        call_id: String,
        /// The place.
        place: Place,
    },
    /// A call got its result, whether or not it was started.
    CallFinished(CallReport),
    /// The work on a question ended.
    #[non_exhaustive]
    Ended {
        /// Such as `answered`, `max_rounds` or `model_error`.
        stop: String,
        /// What went wrong, for `model_error`.
        error: Option<String>,
    },
    /// The HTTP server turned a request away for its token.
    SignInRefused(RefusedSignIn),
    /// Something that this build does not know, such as a later release's.
    Unknown,
}

/// A request that got 401. No token is ever logged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RefusedSignIn {
    /// Such as `unknown_token`, `expired` or `wrong_audience`.
    pub reason: String,
    /// The same in words that may change.
    pub detail: String,
    /// Where the connection came from.
    pub address: Option<String>,
    /// Its `X-Forwarded-For`, which anyone can send.
    pub forwarded_for: Option<String>,
    /// How many this stands for: itself, and those with the same reason that came too fast for a line.
    pub count: u64,
}
