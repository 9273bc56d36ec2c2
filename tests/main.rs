//! Every integration test, in one binary, since each binary links all of wasmtime.

mod agent;
mod authoring;
mod cli;
mod guard;
mod install;
mod kinds;
mod log;
mod mcp;
mod packages;
mod released;
mod samples;
mod sandbox;
mod scripts;
mod service;
mod session;
mod support;
mod team;
