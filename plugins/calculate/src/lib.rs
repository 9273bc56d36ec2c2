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
    let result =
        fend_core::evaluate(&expression, &mut fend_core::Context::new()).map_err(invalid)?;
    match result.get_main_result() {
        "" => Err(invalid("the expression has no value".into())),
        value => Ok(value.into()),
    }
}
