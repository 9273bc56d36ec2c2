//! `make bench`: toolcell beside bare wasmtime and beside unsandboxed MCP servers.
//!
//! Arguments choose parts: library, extism, stdio, http, start, idle, client, fairness, cold,
//! authoring, service, scripts, rounds, long, guard, team.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/agent"]
mod agent {
    pub mod model;
    mod replies;
    mod strictness;
    pub mod windowed;
}
mod authoring;
mod bare;
mod client;
mod cold;
mod extism;
mod guard;
mod http;
mod library;
mod long;
mod rounds;
mod scripts;
mod servers;
mod service;
mod start;
mod stdio;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod team;

fn main() {
    let parts: [(&str, fn()); 16] = [
        ("library", library::run),
        ("extism", extism::run),
        ("stdio", stdio::run),
        ("http", http::run),
        ("start", start::run),
        ("idle", start::idle),
        ("client", client::run),
        ("fairness", stdio::fairness),
        ("cold", cold::run),
        ("authoring", authoring::run),
        ("service", service::run),
        ("scripts", scripts::run),
        ("rounds", rounds::run),
        ("long", long::run),
        ("guard", guard::run),
        ("team", team::run),
    ];
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!(
        "Medians of {} rounds taken in turn, with the lowest and highest round.",
        table::ROUNDS
    );
    for (name, run) in parts {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            run();
        }
    }
}
