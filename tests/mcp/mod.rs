//! `toolcell serve`, through its real transports.

mod approval;
pub mod client;
mod deployment;
mod http;
mod official;
mod reload;
mod stdio;
