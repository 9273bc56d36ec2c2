//! Runs a language model's tools as sandboxed WebAssembly.
//!
//! A [`Toolbox`] loads a folder of plugins and runs each call in a new instance, under the limits
//! and grants of the plugin's policy. Every call ends in an [`Output`] or a [`ToolError`].
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let toolbox = toolcell::Toolbox::open("plugins").await?;
//! let output = toolbox.call("calculate", r#"{"expression": "2^100"}"#).await?;
//! println!("{}", output.text());
//! # Ok(()) }
//! ```
//!
//! For calls that a model makes, use a [`Session`]: it repairs arguments, cuts long results and
//! offers a search. [`log`] records calls and replays them.
//!
//! Calls need a Tokio runtime with its timers and I/O on. Warnings go to `tracing`.

mod activity;
#[cfg(feature = "agent")]
pub mod agent;
#[cfg(feature = "cli")]
mod approver;
mod backend;
#[cfg(feature = "cli")]
mod bridge;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod diagnostic;
mod egress;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod guard;
#[cfg(feature = "cli")]
mod install;
mod json;
pub mod log;
#[cfg(feature = "mcp")]
pub mod mcp;
mod offload;
mod policy;
#[cfg(feature = "mcp")]
mod printable;
mod process;
#[cfg(feature = "mcp")]
mod queued_writer;
mod room;
mod sandbox;
mod service;
mod session;
#[cfg(feature = "mcp")]
mod shown;
mod tool;
mod toolbox;
#[cfg(feature = "cli")]
mod users;
mod util;

pub use activity::{Activity, Approval, Denial, Held, HttpExchange, Place};
pub use async_trait::async_trait;
pub use diagnostic::Diagnostic;
pub use egress::Network;
pub use sandbox::{Runtime, RuntimeBuilder};
pub use session::Session;
pub use tokio_util::sync::CancellationToken;
pub use tool::{Content, Effect, ErrorCode, Format, Output, Pager, Tool, ToolError};
pub use toolbox::{
    Action, Answer, ApprovalRequest, Approver, Arguments, CallInfo, CallOptions, CallReport,
    Changes, Event, EventSink, InspectError, InspectedTool, Inspection, LoadError, Toolbox,
    ToolboxBuilder,
};
