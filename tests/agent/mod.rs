//! The loop, through the real binary, against model servers on loopback.

mod chat;
mod faults;
mod formats;
mod library;
mod many_tools;
pub mod model;
pub mod replies;
mod rounds;
mod settings;
mod strictness;
