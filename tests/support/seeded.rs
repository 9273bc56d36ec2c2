//! Generated cases for tests that are async or share a server, and so cannot use `proptest!`.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

/// The same cases at every run.
pub fn seeded<S: Strategy>(strategy: S, cases: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}
