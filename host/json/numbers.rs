//! The numbers that a [`Value`](serde_json::Value) would change.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::tokens::{self, Kind, Token};

/// A float holds every decimal of this many digits.
const EXACT_DIGITS: usize = 15;

/// A number's size, whatever its spelling. They compare as the numbers do.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Magnitude {
    /// The power of ten of the first digit; `None` for zero.
    pub exponent: Option<i64>,
    /// Without zeros at either end.
    pub digits: String,
}

impl Magnitude {
    pub fn of(literal: &str) -> Self {
        let unsigned = literal.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let endless = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
        let exponent = i64::from(exponent.parse().unwrap_or(endless));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let digits = all.trim_start_matches('0');
        let exponent = exponent + digits.len() as i64 - fraction.len() as i64 - 1;
        Self {
            exponent: (!digits.is_empty()).then_some(exponent),
            digits: digits.trim_end_matches('0').into(),
        }
    }
}

/// The float nearest to a token, if it is a number that would come out of a `Value` as another, or
/// is an integer that would come out as a float.
pub(crate) fn rounded(token: Token<'_>) -> Option<f64> {
    let literal = token.text;
    if token.kind != Kind::Number
        || (literal.len() <= EXACT_DIGITS && !literal.contains(['e', 'E']) && literal != "-0")
    {
        return None;
    }
    let is_integer = !literal.contains(['.', 'e', 'E']);
    if literal.parse::<u64>().is_ok() || literal.parse::<i64>().is_ok_and(|number| number != 0) {
        return None;
    }
    // A malformed number is left for the parser to refuse.
    serde_json::from_str::<IgnoredAny>(literal).ok()?;
    let float: f64 = literal.parse().ok()?;
    let is_kept = || Magnitude::of(literal) == Magnitude::of(&format!("{float:e}"));
    (is_integer || float.is_infinite() || !is_kept()).then_some(float)
}

/// Whether a `Value` holds every number in this text as it is.
#[cfg(feature = "mcp")]
pub(crate) fn fit_a_value(json: &str) -> bool {
    tokens::scan(json).all(|token| rounded(token).is_none())
}

/// The first number that is beyond the range of a float.
pub(crate) fn out_of_range(json: &str) -> Option<&str> {
    tokens::scan(json)
        .find(|&token| rounded(token).is_some_and(f64::is_infinite))
        .map(|token| token.text)
}

/// Which float stands for a fraction that no float holds. A value must pass its schema both ways.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fractions {
    /// As a guest with floats reads it: 99.99999999999999999 is not under 100.
    Nearest,
    /// The next one on its own side: 100.00000000000000001 is not an integer of at most 100.
    Beyond,
}

/// The text for a validator that knows only floats. Long integers that differ get floats that do.
pub(crate) fn as_floats(json: &str, fractions: Fractions) -> Cow<'_, str> {
    let is_integer = |token: &Token<'_>| !token.text.contains(['.', 'e', 'E']);
    let mut integers = BTreeMap::new();
    for token in tokens::scan(json).filter(|token| token.kind == Kind::Number && is_integer(token))
    {
        if let Some(nearest) = rounded(token) {
            integers.insert(Magnitude::of(token.text), beyond(token.text, nearest));
        }
    }
    let mut least = 0.0;
    for float in integers.values_mut() {
        *float = float.max(least).min(f64::MAX);
        least = float.next_up();
    }
    tokens::replace(json, |token| {
        let nearest = rounded(token)?;
        let float = match fractions {
            _ if is_integer(&token) => integers[&Magnitude::of(token.text)],
            Fractions::Nearest => nearest.abs().min(f64::MAX),
            Fractions::Beyond => beyond(token.text, nearest),
        };
        Some(format!("{}{float:e}", if token.text.starts_with('-') { "-" } else { "" }))
    })
}

/// The size of the float that is next to `nearest`, on the side where the number lies.
fn beyond(literal: &str, nearest: f64) -> f64 {
    let (written, nearest) = (Magnitude::of(literal), nearest.abs().min(f64::MAX));
    let shortest = Magnitude::of(&format!("{nearest:e}"));
    // A large float's shortest spelling is not the integer that it is compared as.
    let order = if nearest.fract() == 0.0 {
        written.cmp(&Magnitude::of(&format!("{nearest:.0}")))
    } else {
        written.cmp(&shortest)
    };
    match order {
        Ordering::Greater if written != shortest => nearest.next_up().min(f64::MAX),
        Ordering::Less if written != shortest => nearest.next_down(),
        _ => nearest,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::seeded(2048))]

        #[test]
        fn a_number_that_is_said_to_fit_comes_out_of_a_value_the_same(
            literal in r"-?(0|[1-9][0-9]{0,22})(\.[0-9]{1,20})?(e-?[0-9]{1,3})?",
        ) {
            let is_integer = |text: &str| !text.contains(['.', 'e']);
            let is_same = literal.parse::<serde_json::Value>().is_ok_and(|value| {
                let text = value.to_string();
                Magnitude::of(&text) == Magnitude::of(&literal) && is_integer(&text) == is_integer(&literal)
            });
            prop_assert_eq!(fit_a_value(&literal), is_same);
        }
    }
}
