//! An upper bound on the work of matching a `pattern`, from the regex engine's own parse of it.

use std::sync::OnceLock;

use fancy_regex::{Assertion, Expr, LookAround, Regex, RegexBuilder};

/// What the engine may do on a pattern with a look-around or a back-reference. It matches any other
/// in one pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backtracking {
    /// For where the pattern's shape bounds the work. A long text needs this.
    Unlimited,
    /// The same, with the bound tightened by a few passes over the text.
    Measured,
    /// It gives up after [`MAX_BACKTRACKS`].
    Limited,
}

pub(super) const MAX_BACKTRACKS: u64 = 10_000;

/// How many of a pattern's repeats are measured.
const MAX_RUNS: usize = 8;
const MAX_PROBE_BYTES: usize = 1 << 20;

pub(super) struct Pattern {
    expr: Expr,
    probes: OnceLock<Probes>,
}

/// Simple patterns, each matched in one pass, that tell how much of its worst case a text allows.
struct Probes {
    /// The plain start of the pattern, such as `DROP` in `(?<!-)DROP\s+TABLE`.
    start: Option<Regex>,
    /// Each class of characters that the pattern repeats, with a pattern for a run of it.
    runs: Vec<(Expr, Regex)>,
}

/// What is known of a text.
struct Text<'a> {
    length: u64,
    longest_runs: Vec<(&'a Expr, u64)>,
}

impl Pattern {
    pub fn parse(pattern: &str) -> Option<Self> {
        let translated = jsonschema_regex::to_rust_regex(pattern).ok()?;
        Some(Self { expr: Expr::parse_tree(&translated).ok()?.expr, probes: OnceLock::new() })
    }

    /// The most steps that a search in this text takes.
    pub fn steps(&self, text: &str, backtracking: Backtracking) -> u64 {
        let (expr, length) = (&self.expr, text.len() as u64 + 1);
        if !backtracks(expr) {
            return states(expr, is_anchored(expr)).saturating_mul(length);
        }
        let starts = if is_anchored(expr) { 1 } else { length };
        if backtracking == Backtracking::Measured {
            return self.measured_steps(text, starts);
        }
        let by_shape =
            search(expr, &Text { length, longest_runs: Vec::new() }).steps.saturating_mul(starts);
        if backtracking == Backtracking::Unlimited {
            return by_shape;
        }
        let pass = states(expr, false).saturating_mul(length);
        by_shape.min(pass.saturating_mul(length.min(MAX_BACKTRACKS)))
    }

    /// The search gets past the pattern's start only where the text has it, and a repeat goes only as
    /// far as the longest run of its class.
    fn measured_steps(&self, text: &str, starts: u64) -> u64 {
        let probes = self.probes.get_or_init(|| Probes::of(&self.expr));
        let length = text.len() as u64 + 1;
        let longest = |run: &Regex| {
            run.find_iter(text)
                .map(|found| found.map_or(length, |found| found.range().len() as u64))
                .max()
        };
        let longest_runs =
            probes.runs.iter().map(|(class, run)| (class, longest(run).unwrap_or(0))).collect();
        let known = Text { length, longest_runs };
        let probing = (probes.runs.len() as u64 + 1).saturating_mul(length);
        let each = search(&self.expr, &known).steps;
        let Some(start) = &probes.start else {
            return each.saturating_mul(starts).saturating_add(probing);
        };
        let (assertions, plain) = start_of(&self.expr);
        let head = search(&Expr::Concat([assertions, plain].concat()), &known).steps;
        // Matches that overlap are found as one, and `head` is at least a match's length.
        let entries = (start.find_iter(text).count() as u64).saturating_mul(head).min(starts);
        each.saturating_mul(entries)
            .saturating_add(head.saturating_mul(length))
            .saturating_add(probing)
    }
}

impl Probes {
    fn of(expr: &Expr) -> Self {
        let compile = |expr: &Expr| {
            let mut text = String::new();
            expr.to_str(&mut text, 0);
            RegexBuilder::new(&text).delegate_size_limit(MAX_PROBE_BYTES).build().ok()
        };
        let (mut runs, mut unseen) = (Vec::new(), vec![expr]);
        while runs.len() < MAX_RUNS
            && let Some(part) = unseen.pop()
        {
            unseen.extend(part.children_iter());
            if let Expr::Repeat { child, .. } = part
                && child.is_leaf_node()
                && is_plain(child)
                && width(child) == Some(1)
            {
                let run =
                    Expr::Repeat { child: child.clone(), lo: 1, hi: usize::MAX, greedy: true };
                runs.extend(compile(&run).map(|run| (Expr::clone(child), run)));
            }
        }
        let (_, plain) = start_of(expr);
        Self {
            start: if plain.is_empty() { None } else { compile(&Expr::Concat(plain.into())) },
            runs,
        }
    }
}

/// The assertions that a pattern begins with, and the plain parts that follow them.
fn start_of(expr: &Expr) -> (&[Expr], &[Expr]) {
    let Expr::Concat(parts) = expr else { return (&[], &[]) };
    let is_assertion = |part: &&Expr| matches!(part, Expr::Assertion(_) | Expr::LookAround(..));
    let (assertions, rest) = parts.split_at(parts.iter().take_while(is_assertion).count());
    (assertions, &rest[..rest.iter().take_while(|part| is_plain(part)).count()])
}

/// Whether it has only characters, classes and choices between them.
fn is_plain(expr: &Expr) -> bool {
    match expr {
        Expr::Literal { .. } | Expr::Any { .. } | Expr::Delegate { .. } => true,
        Expr::Concat(_) | Expr::Alt(_) | Expr::Group(_) => expr.children_iter().all(is_plain),
        _ => false,
    }
}

fn backtracks(expr: &Expr) -> bool {
    match expr {
        Expr::Concat(_) | Expr::Alt(_) | Expr::Group(_) | Expr::Repeat { .. } => {
            expr.children_iter().any(backtracks)
        }
        other => width(other).is_none() || matches!(other, Expr::LookAround(..)),
    }
}

fn is_anchored(expr: &Expr) -> bool {
    match expr {
        Expr::Assertion(Assertion::StartText) => true,
        Expr::Concat(parts) => parts.first().is_some_and(is_anchored),
        Expr::Alt(_) | Expr::Group(_) => expr.children_iter().all(is_anchored),
        _ => false,
    }
}

/// How many characters it matches, if that is always the same.
fn width(expr: &Expr) -> Option<u64> {
    match expr {
        Expr::Empty | Expr::Assertion(_) | Expr::LookAround(..) => Some(0),
        Expr::Any { .. } | Expr::Delegate { .. } => Some(1),
        Expr::Literal { val, .. } => Some(val.chars().count() as u64),
        Expr::Concat(_) | Expr::Group(_) => {
            expr.children_iter().try_fold(0_u64, |sum, part| sum.checked_add(width(part)?))
        }
        Expr::Alt(forms) => {
            let first = width(forms.first()?)?;
            forms[1..].iter().all(|form| width(form) == Some(first)).then_some(first)
        }
        Expr::Repeat { child, lo, hi, .. } if lo == hi => width(child)?.checked_mul(*lo as u64),
        _ => None,
    }
}

/// How many of the pattern's states one pass can be in at once. Where it is entered at one position
/// only, as in `^.{1,5000}$`, a count does not multiply them.
fn states(expr: &Expr, mut is_entered_once: bool) -> u64 {
    match expr {
        Expr::Repeat { child, .. }
            if is_entered_once && width(child).is_some_and(|width| width > 0) =>
        {
            states(child, true)
        }
        Expr::Repeat { child, lo, hi, .. } => {
            let copies = if *hi == usize::MAX { *lo } else { *hi };
            states(child, false).saturating_mul(copies.max(1) as u64)
        }
        Expr::Concat(parts) => {
            let mut sum = 0_u64;
            for part in parts {
                sum = sum.saturating_add(states(part, is_entered_once));
                is_entered_once &= width(part).is_some();
            }
            sum
        }
        leaf if leaf.is_leaf_node() => width(leaf).unwrap_or(1).max(1),
        _ => expr
            .children_iter()
            .map(|part| states(part, is_entered_once))
            .fold(0, u64::saturating_add),
    }
}

/// What a backtracking search does with a part of a pattern, each time that it gets there.
struct Search {
    steps: u64,
    /// How many times it may go on to what follows.
    exits: u64,
}

fn search(expr: &Expr, text: &Text<'_>) -> Search {
    let length = text.length;
    match expr {
        Expr::Concat(_) | Expr::Group(_) => {
            let mut whole = Search { steps: 0, exits: 1 };
            for part in expr.children_iter().map(|part| search(part, text)) {
                whole.steps = whole.steps.saturating_add(whole.exits.saturating_mul(part.steps));
                whole.exits = whole.exits.saturating_mul(part.exits);
            }
            whole
        }
        Expr::Alt(forms) => {
            let mut whole = Search { steps: 0, exits: 0 };
            for form in forms.iter().map(|form| search(form, text)) {
                whole.steps = whole.steps.saturating_add(form.steps);
                whole.exits = whole.exits.saturating_add(form.exits);
            }
            whole
        }
        Expr::Repeat { child, lo, hi, .. } => {
            let (once, lo) = (search(child, text), *lo as u64);
            let run = text.longest_runs.iter().find(|(class, _)| *class == &**child);
            let rounds = (*hi as u64).min(run.map_or(length, |(_, run)| run + 1).max(lo)).max(1);
            let paths = once.exits.saturating_pow(u32::try_from(rounds).unwrap_or(u32::MAX));
            Search {
                steps: once.steps.saturating_add(1).saturating_mul(rounds).saturating_mul(paths),
                exits: paths.saturating_mul(rounds.saturating_sub(lo) + 1),
            }
        }
        Expr::LookAround(inner, direction) => {
            let looks_back =
                matches!(direction, LookAround::LookBehind | LookAround::LookBehindNeg);
            let starts = if looks_back && width(inner).is_none() { length } else { 1 };
            Search { steps: search(inner, text).steps.saturating_mul(starts), exits: 1 }
        }
        Expr::Backref { .. } | Expr::BackrefExistsCondition { .. } => {
            Search { steps: length, exits: 1 }
        }
        // A back-reference is translated into one of these.
        Expr::Conditional { .. } => Search {
            steps: expr
                .children_iter()
                .map(|part| search(part, text).steps)
                .fold(0, u64::saturating_add),
            exits: expr.children_iter().map(|part| search(part, text).exits).max().unwrap_or(1),
        },
        other => match width(other) {
            Some(width) => Search { steps: width.max(1), exits: 1 },
            None => Search { steps: u64::MAX, exits: u64::MAX },
        },
    }
}
