//! An upper bound on the work of matching a `pattern`, from the regex engine's own parse of it.

use fancy_regex::{Assertion, Expr, LookAround};

/// What the engine may do on a pattern with a look-around or a back-reference. It matches any other
/// in one pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backtracking {
    /// For where the pattern's shape bounds the work. A long text needs this.
    Unlimited,
    /// It gives up after [`MAX_BACKTRACKS`].
    Limited,
}

pub(super) const MAX_BACKTRACKS: u64 = 10_000;

pub(super) struct Pattern(Expr);

impl Pattern {
    pub fn parse(pattern: &str) -> Option<Self> {
        let translated = jsonschema_regex::to_rust_regex(pattern).ok()?;
        Some(Self(Expr::parse_tree(&translated).ok()?.expr))
    }

    /// The most steps that a search in a text of this many bytes takes.
    pub fn steps(&self, text_bytes: usize, backtracking: Backtracking) -> u64 {
        let (expr, length) = (&self.0, text_bytes as u64 + 1);
        if !backtracks(expr) {
            return states(expr, is_anchored(expr)).saturating_mul(length);
        }
        let starts = if is_anchored(expr) { 1 } else { length };
        let by_shape = search(expr, length).steps.saturating_mul(starts);
        if backtracking == Backtracking::Unlimited {
            return by_shape;
        }
        let pass = states(expr, false).saturating_mul(length);
        by_shape.min(pass.saturating_mul(length.min(MAX_BACKTRACKS)))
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

fn search(expr: &Expr, length: u64) -> Search {
    match expr {
        Expr::Concat(_) | Expr::Group(_) => {
            let mut whole = Search { steps: 0, exits: 1 };
            for part in expr.children_iter().map(|part| search(part, length)) {
                whole.steps = whole.steps.saturating_add(whole.exits.saturating_mul(part.steps));
                whole.exits = whole.exits.saturating_mul(part.exits);
            }
            whole
        }
        Expr::Alt(forms) => {
            let mut whole = Search { steps: 0, exits: 0 };
            for form in forms.iter().map(|form| search(form, length)) {
                whole.steps = whole.steps.saturating_add(form.steps);
                whole.exits = whole.exits.saturating_add(form.exits);
            }
            whole
        }
        Expr::Repeat { child, lo, hi, .. } => {
            let (once, lo) = (search(child, length), *lo as u64);
            let rounds = (*hi as u64).min(length.max(lo)).max(1);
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
            Search { steps: search(inner, length).steps.saturating_mul(starts), exits: 1 }
        }
        Expr::Backref { .. } | Expr::BackrefExistsCondition { .. } => {
            Search { steps: length, exits: 1 }
        }
        // A back-reference is translated into one of these.
        Expr::Conditional { .. } => Search {
            steps: expr
                .children_iter()
                .map(|part| search(part, length).steps)
                .fold(0, u64::saturating_add),
            exits: expr.children_iter().map(|part| search(part, length).exits).max().unwrap_or(1),
        },
        other => match width(other) {
            Some(width) => Search { steps: width.max(1), exits: 1 },
            None => Search { steps: u64::MAX, exits: u64::MAX },
        },
    }
}
