//! `toolcell serve`, through its real transports.

mod approval;
mod back_pressure;
pub mod client;
mod crowding;
mod deployment;
mod framing;
mod http;
pub mod http_client;
mod negotiation;
mod official;
mod passing_faults;
mod policy_changes;
mod reload;
mod stdio;
