//! The loop: a model asks for calls, the toolbox runs them, and the model answers from the results.

mod asking;
mod conversation;
mod dispatch;
mod edits;
mod history;
mod message;
mod model;
mod notes;
mod offer;
mod outcome;
mod recording;
mod remote;
mod size;
mod summary;
mod trimming;
mod warnings;
mod window;

pub use conversation::Agent;
pub(crate) use edits::Edit;
pub(crate) use history::{CallState, GuardState, NestedCall, Step, Transcript};
pub use message::{Call, CallResult, Ending, Image, Message, Turn, Usage};
pub use model::{Model, ModelError, Progress, ProgressFn, Request, ToolChoice};
pub(crate) use outcome::stop_name;
pub use outcome::{Outcome, Stop, Totals};
pub(crate) use recording::{Offer, Recorder};
#[cfg(feature = "fuzzing")]
pub(crate) use remote::fuzzing::fuzz_events;
pub use remote::{Provider, RemoteModel, RemoteModelBuilder};
