//! The loop: a model asks for calls, the toolbox runs them, and the model answers from the results.

mod conversation;
mod dispatch;
mod history;
mod message;
mod model;
mod remote;
mod repeats;

pub use conversation::{Agent, Outcome, Stop, Totals};
pub(crate) use history::{CallState, Step, Transcript};
pub use message::{Call, CallResult, Ending, Image, Message, Turn, Usage};
pub use model::{Model, ModelError, Progress, ProgressFn, Request, ToolChoice};
pub use remote::{Provider, RemoteModel, RemoteModelBuilder};
