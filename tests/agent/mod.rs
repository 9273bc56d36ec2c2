//! The loop, through the real binary, against model servers on loopback.

mod chat;
mod faults;
mod formats;
mod headers;
mod library;
mod long_runs;
mod many_tools;
pub mod model;
mod refusals;
pub mod replies;
mod rounds;
mod settings;
mod strictness;
mod trimming;
mod usage;
pub mod windowed;
