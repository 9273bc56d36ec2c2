//! `toolcell serve`, through its real transports.

mod approval;
mod back_pressure;
pub mod client;
mod deployment;
mod framing;
mod http;
pub mod http_client;
mod official;
mod reload;
mod stdio;
