//! Tools that try to use more than they are given, one behaviour each.
#![cfg(target_arch = "wasm32")]

mod config;
mod files;
mod net;

use std::hint::black_box;
use std::io::Read;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use toolcell_sdk::{Content, Error, Output, Result, tool};
use wasip2::clocks::monotonic_clock;

/// The good call that follows each hostile one.
#[tool]
fn echo(text: String) -> String {
    text
}

/// Loops for ever.
#[tool]
fn spin() {
    while black_box(true) {}
}

/// Fills a large buffer for ever.
#[tool]
fn fill() {
    let mut buffer = vec![0u8; 64 << 20];
    loop {
        black_box(&mut buffer).fill(1);
    }
}

/// Asks for random bytes for ever, which costs the host much and the guest little.
#[tool]
fn random(bytes: u64) {
    loop {
        black_box(wasip2::random::random::get_random_bytes(bytes));
    }
}

/// Polls an expired timer for ever, which uses up the host task's budget of ready events.
#[tool]
fn poll_expired() {
    let timer = monotonic_clock::subscribe_duration(1_000_000);
    timer.block();
    loop {
        black_box(wasip2::io::poll::poll(&[&timer]));
    }
}

/// Sleeps for ever.
#[tool]
fn sleep() {
    monotonic_clock::subscribe_duration(u64::MAX).block();
}

/// Returns all of standard input.
#[tool]
fn read_stdin() -> Result<String> {
    let mut text = String::new();
    std::io::stdin().read_to_string(&mut text)?;
    Ok(text)
}

/// Allocates and touches memory until it is refused.
#[tool]
fn grow() {
    loop {
        black_box(vec![1u8; 4 << 20]).leak();
    }
}

/// Makes pollables and drops none.
#[tool]
fn leak_pollables() {
    loop {
        std::mem::forget(monotonic_clock::subscribe_duration(1));
    }
}

/// Returns this many bytes of text.
#[tool]
fn text(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Returns lists nested this deep.
#[tool]
fn nest(depth: usize) -> Output {
    Output(vec![Content::Json("[".repeat(depth) + &"]".repeat(depth))])
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "the field is promised and never sent")]
struct Promised {
    count: u32,
}

impl Serialize for Promised {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({"count": "many"}).serialize(serializer)
    }
}

/// Returns JSON that fails its own schema.
#[tool]
fn break_schema() -> Promised {
    Promised { count: 0 }
}

/// Writes a text to both output streams, many times.
#[tool]
fn print(text: String, times: u64) {
    let streams = [wasip2::cli::stdout::get_stdout(), wasip2::cli::stderr::get_stderr()];
    for _ in 0..times {
        for stream in &streams {
            stream.blocking_write_and_flush(text.as_bytes()).unwrap();
        }
    }
}

/// Returns all that the guest is told about its surroundings.
#[tool]
fn surroundings() -> serde_json::Value {
    let folders = wasip2::filesystem::preopens::get_directories();
    serde_json::json!({
        "env": wasip2::cli::environment::get_environment(),
        "args": wasip2::cli::environment::get_arguments(),
        "cwd": wasip2::cli::environment::initial_cwd(),
        "folders": folders.into_iter().map(|(_, path)| path).collect::<Vec<_>>(),
    })
}

/// Puts a setting in each place that a call can: its output, its error or a panic.
#[tool]
fn reveal(name: String, by: String) -> Result<String> {
    let value = toolcell_sdk::setting(&name).ok_or("it is unset")?;
    println!("printed {value}");
    match by.as_str() {
        "output" => Ok(format!("{value} has {} bytes", value.len())),
        "error" => Err(Error::new("refused", format!("failed with {value}"))),
        _ => panic!("panicked with {value}"),
    }
}

/// Counts its calls in a static.
#[tool]
fn count() -> u32 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    CALLS.fetch_add(1, Relaxed) + 1
}

/// Exits.
#[tool]
fn exit(status: i32) {
    std::process::exit(status)
}
