//! Measures contenders in turn, so that a slow spell of the machine falls on all alike.

use std::time::{Duration, Instant};

pub const ROUNDS: usize = 15;
const SLOW_ROUNDS: usize = 5;
const WARM_ROUNDS: usize = 4;
pub const ROUND: Duration = Duration::from_millis(250);

/// A name, and what measures one round.
pub type Contender<'a> = (&'a str, Box<dyn FnMut() -> f64 + 'a>);

pub fn percentile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// How long `work` takes each time within one round, in microseconds.
pub fn samples(mut work: impl FnMut()) -> Vec<f64> {
    let (round, mut samples) = (Instant::now(), Vec::new());
    while round.elapsed() < ROUND {
        let start = Instant::now();
        work();
        samples.push(start.elapsed().as_secs_f64() * 1e6);
    }
    samples
}

/// In milliseconds.
pub fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

pub fn median_time(work: impl FnMut()) -> f64 {
    percentile(&mut samples(work), 0.5)
}

/// One contender's figure in each round.
pub struct Series(Vec<f64>);

impl Series {
    pub fn median(&self) -> f64 {
        percentile(&mut self.0.clone(), 0.5)
    }

    /// The median of each round's ratio, which a drift in the machine's speed leaves alone.
    pub fn to(&self, other: &Self) -> f64 {
        Self(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours / theirs).collect()).median()
    }
}

/// Prints each contender's median. The first rounds only warm up, as a JIT needs.
pub fn compare(title: &str, unit: &str, contenders: Vec<Contender<'_>>) -> Vec<Series> {
    take_turns(title, unit, contenders, WARM_ROUNDS, ROUNDS)
}

/// The same for what takes seconds.
pub fn compare_slow(title: &str, contenders: Vec<Contender<'_>>) -> Vec<Series> {
    take_turns(&format!("{title}, in {SLOW_ROUNDS} rounds"), "ms", contenders, 0, SLOW_ROUNDS)
}

fn take_turns(
    title: &str,
    unit: &str,
    mut contenders: Vec<Contender<'_>>,
    warm_rounds: usize,
    counted_rounds: usize,
) -> Vec<Series> {
    let mut rounds = vec![Vec::new(); contenders.len()];
    for _ in 0..warm_rounds + counted_rounds {
        contenders
            .iter_mut()
            .zip(&mut rounds)
            .for_each(|((_, measure), rounds)| rounds.push(measure()));
    }
    println!("\n{title}");
    let series = contenders.iter().zip(rounds).map(|((name, _), mut rounds)| {
        let counted = rounds.split_off(warm_rounds);
        let [low, median, high] =
            [0.0, 0.5, 1.0].map(|share| percentile(&mut counted.clone(), share));
        println!("  {name:28} {median:10.1} {unit} ({low:.1} to {high:.1})");
        Series(counted)
    });
    series.collect()
}

pub fn at_most(what: &str, value: f64, target: f64) {
    println!("  {what}: {value:.2}; the target is at most {target}: {}", verdict(value <= target));
}

pub fn at_least(what: &str, value: f64, target: f64) {
    println!("  {what}: {value:.2}; the target is at least {target}: {}", verdict(value >= target));
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
