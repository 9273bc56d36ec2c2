//! The loop: a model asks for calls, the toolbox runs them, and the model answers from the results.

mod conversation;
mod dispatch;
mod history;
mod message;
mod model;
mod outcome;
mod remote;
mod warnings;

pub use conversation::Agent;
pub(crate) use history::{CallState, GuardState, NestedCall, Recorder, Step, Transcript};
pub use message::{Call, CallResult, Ending, Image, Message, Turn, Usage};
pub use model::{Model, ModelError, Progress, ProgressFn, Request, ToolChoice};
pub(crate) use outcome::stop_name;
pub use outcome::{Outcome, Stop, Totals};
#[cfg(feature = "fuzzing")]
pub(crate) use remote::fuzzing::fuzz_events;
pub use remote::{Provider, RemoteModel, RemoteModelBuilder};
