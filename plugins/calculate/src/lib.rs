//! Exact arithmetic and unit conversion, by fend.

use toolcell_sdk::{Error, Result, tool};

/// Evaluates a mathematical expression exactly. Handles numbers of any size, fractions, functions
/// such as sqrt and sin, and unit conversions.
#[tool(
    effect = "read-only",
    example = r#"{"expression": "2^100 / 3"}"#,
    example = r#"{"expression": "5 miles to km"}"#
)]
fn calculate(
    /// The expression to evaluate.
    expression: String,
) -> Result<String> {
    let invalid = |message: String| Error::new("invalid_expression", message).retryable();
    if has_stray_comma(&expression) {
        let advice = "a comma may only separate thousands; write a decimal with a point, as in 1.5";
        return Err(invalid(advice.into()));
    }
    let value = evaluate(&expression).map_err(invalid)?;
    if value.is_empty() {
        return Err(invalid("the expression has no value".into()));
    }
    // fend shows ten decimal places, which leave a small number few of its digits, or none.
    if is_small_and_rounded(&value) && !expression.contains("dp") && !expression.contains("sf") {
        return Ok(evaluate(&format!("({expression}) to 10 sf")).unwrap_or(value));
    }
    Ok(value)
}

fn evaluate(expression: &str) -> Result<String, String> {
    let result = fend_core::evaluate(expression, &mut fend_core::Context::new())?;
    Ok(result.get_main_result().into())
}

/// fend skips any comma between digits, so it would read `1,5` as 15.
fn has_stray_comma(expression: &str) -> bool {
    let numbers = expression.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '.');
    numbers.map(|number| number.trim_matches(',')).any(|number| {
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        !is_well_grouped(whole) || fraction.contains(',')
    })
}

/// As in 1,234,567, or India's 12,34,567.
fn is_well_grouped(digits: &str) -> bool {
    let groups: Vec<_> = digits.split(',').collect();
    let [first, middle @ .., last] = groups.as_slice() else { return true };
    first.len() <= 3
        && !first.starts_with('0')
        && middle.iter().all(|group| matches!(group.len(), 2 | 3))
        && last.len() == 3
}

fn is_small_and_rounded(value: &str) -> bool {
    let number = value.strip_prefix("approx. ").and_then(|rest| rest.split(' ').next());
    number.and_then(|number| number.parse::<f64>().ok()).is_some_and(|number| number.abs() < 0.001)
}
