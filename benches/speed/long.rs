//! The tokens and the memory of a long run, in a small window.

use rustix::process::Signal;

use crate::agent::model::Wire;
use crate::agent::windowed::{WINDOW, Windowed};
use crate::support::{Project, Running, Usage, eventually};
use crate::table::{at_least, at_most};

const ROUNDS: usize = 200;
/// A session keeps 64 MiB of cut results, which these rounds more than fill.
const FILLING_ROUNDS: usize = 1000;

/// Prints a row, and returns the percentage that repeats the start of the request before.
fn count(wire: Wire, flags: &[&str]) -> f64 {
    let server = Windowed::start(wire, ROUNDS);
    server
        .model
        .run(&Project::with(&["fixture"]), &[&["--max-rounds=999"], flags].concat())
        .exits(0);
    let billed = server.billed();
    let sent: usize = billed.iter().map(|own| own.tokens).sum();
    let cached: usize = billed.iter().map(|own| own.cached).sum();
    let summaries = billed.iter().filter(|own| own.is_summary).count();
    let (share, refused) =
        (100.0 * cached as f64 / sent as f64, server.meter.lock().unwrap().refused);
    let name = format!("{wire:?} {}", flags.join(" "));
    println!(
        "  {name:46} {sent:8} tokens, {share:.1}% repeated, {summaries} summaries, {refused} refused"
    );
    share
}

/// The peak after this many rounds, in MiB.
fn memory(rounds: usize, context: &str) -> f64 {
    let (project, server) = (Project::with(&["fixture"]), Windowed::start(Wire::Chat, usize::MAX));
    server.meter.lock().unwrap().stall_at = vec![rounds + 1];
    let args = ["run", "the task", "--max-rounds=99999", context];
    let running = Running::start(&mut server.model.command(&project, &args));
    eventually("the last round", || server.meter.lock().unwrap().stalls == 1);
    let peak = Usage::of(running.id()).peak_resident_mib;
    running.signal(Signal::KILL);
    running.finish();
    println!("  {rounds:5} rounds {peak:4} MiB");
    peak as f64
}

pub fn run() {
    let context = format!("--context={WINDOW}");
    println!("\n{ROUNDS} rounds with results of 100 KB, in a window of {WINDOW} tokens");
    let mut lowest: f64 = 100.0;
    for wire in Wire::ALL {
        lowest = lowest.min(count(wire, &[])).min(count(wire, &[&context]));
    }
    at_least("the lowest percentage repeated", lowest, 80.0);
    count(Wire::Chat, &[&context, "--max-result=16KiB"]);

    println!("\nPeak memory of such a run");
    let [few, _, full, many] =
        [20, ROUNDS, FILLING_ROUNDS, 3000].map(|rounds| memory(rounds, &context));
    println!("  MiB that the 64 MiB of cut results take: {}", full - few);
    at_most("MiB of growth once those are full", many - full, 2.0);
}
