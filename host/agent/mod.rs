//! The loop: a model asks for calls, the toolbox runs them, and the model answers from the results.

mod coerce;
mod conversation;
mod dispatch;
mod message;
mod model;
mod remote;
#[cfg(feature = "cli")]
mod restore;
mod search;

pub use conversation::{Agent, Outcome, Stop, Totals};
pub use message::{Call, CallResult, Ending, Image, Message, Turn, Usage};
pub use model::{Model, ModelError, Progress, ProgressFn, Request, ToolChoice};
pub use remote::{Provider, RemoteModel, RemoteModelBuilder};
#[cfg(feature = "cli")]
pub(crate) use restore::{Fate, Past};
