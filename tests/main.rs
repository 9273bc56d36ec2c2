//! Every integration test, in one binary, since each binary links all of wasmtime.

mod agent;
mod cli;
mod mcp;
mod sandbox;
mod support;
