//! JSON Schemas from plugins and policies, and faults in words that a model can act on.

use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema_cost::{self, MAX_JSON_DEPTH, MAX_PATTERNS};
use super::text::clip;

const MAX_LISTED_FAULTS: usize = 20;
/// Listing faults allocates for each one, so a costly value gets a bare verdict.
const MAX_STEPS_TO_LIST_FAULTS: u64 = 2_000_000;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// A schema whose validator is built on first use, so that listing tools builds none.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Schema {
    pub value: Arc<Value>,
    #[serde(skip)]
    validator: OnceLock<Result<Validator, SchemaError>>,
}

/// Why a schema is refused. Its text has no subject, so that a caller can say which schema it is.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum SchemaError {
    #[error("is invalid at `#{pointer}`: {cause}")]
    Invalid { pointer: String, cause: String },
    #[error("is nested more than {MAX_JSON_DEPTH} deep")]
    TooDeep,
    #[error("is too large or too deep once its references are followed")]
    TooLarge,
    #[error("has a `$ref` that is not a JSON pointer into the schema itself")]
    OutsideReference,
    #[error("uses `{0}`, which is not supported there")]
    Unsupported(String),
    #[error("brings the count of patterns over {MAX_PATTERNS}")]
    TooManyPatterns,
}

/// Why a value does not pass a schema.
#[derive(Debug, PartialEq)]
pub(crate) enum Mismatch {
    Faults(String),
    TooCostly,
}

impl Schema {
    pub fn new(value: Value) -> Self {
        Self { value: Arc::new(value), validator: OnceLock::new() }
    }

    /// Refuses a schema that is invalid or too costly.
    /// `patterns` counts the regular expressions of all schemas that share a budget.
    pub fn check(&self, patterns: &mut usize) -> Result<(), SchemaError> {
        schema_cost::check_shape(&self.value, patterns)?;
        self.build().map(drop)
    }

    /// Whether the value is known not to fit. It is false for one that is too costly to check.
    pub fn rejects(&self, instance: &Value) -> bool {
        schema_cost::steps(&self.value, instance).is_some()
            && self.validator().as_ref().is_ok_and(|validator| !validator.is_valid(instance))
    }

    pub fn validate(&self, instance: &Value) -> Result<(), Mismatch> {
        let steps = schema_cost::steps(&self.value, instance).ok_or(Mismatch::TooCostly)?;
        let validator = self.validator().as_ref();
        let validator =
            validator.map_err(|fault| Mismatch::Faults(format!("the schema {fault}")))?;
        if validator.is_valid(instance) {
            return Ok(());
        }
        if steps > MAX_STEPS_TO_LIST_FAULTS {
            return Err(Mismatch::Faults("the value does not fit the schema".into()));
        }
        let mut errors = validator.iter_errors(instance);
        let mut faults: Vec<_> =
            errors.by_ref().take(MAX_LISTED_FAULTS).map(|error| describe(&error)).collect();
        match errors.count() {
            0 => {}
            more => faults.push(format!("and {more} more")),
        }
        Err(Mismatch::Faults(faults.join("; ")))
    }

    fn validator(&self) -> &Result<Validator, SchemaError> {
        self.validator.get_or_init(|| self.build())
    }

    fn build(&self) -> Result<Validator, SchemaError> {
        let patterns = PatternOptions::fancy_regex()
            .backtrack_limit(schema_cost::MAX_BACKTRACKS as usize)
            .size_limit(MAX_COMPILED_PATTERN_BYTES);
        let options = jsonschema::options().offline().with_pattern_options(patterns);
        options.should_validate_formats(false).build(&self.value).map_err(|error| {
            let cause = clip(&error.to_string(), 300).into_owned();
            SchemaError::Invalid { pointer: error.instance_path().to_string(), cause }
        })
    }
}

fn describe(error: &ValidationError<'_>) -> String {
    let pointer = error.instance_path().to_string();
    let path = clip(pointer.trim_start_matches('/'), 100).replace('/', ".");
    let child = |name: &str| match path.as_str() {
        "" => format!("`{}`", clip(name, 100)),
        path => format!("`{path}.{}`", clip(name, 100)),
    };
    let subject = if path.is_empty() { "the value".into() } else { format!("`{path}`") };
    let fault = match error.kind() {
        ValidationErrorKind::Required { property } => {
            format!("{} is required", child(&bare(property)))
        }
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            let names: Vec<_> = unexpected.iter().map(|name| child(name)).collect();
            format!("{} is not allowed", names.join(", "))
        }
        ValidationErrorKind::Enum { options } => {
            let options: Vec<_> = options.as_array().into_iter().flatten().map(bare).collect();
            format!("{subject} must be one of: {}", options.join(", "))
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let options: Vec<_> =
                context.iter().filter_map(|faults| faults.first()).map(describe).collect();
            format!("{subject} fits none of its forms ({})", options.join(", or "))
        }
        // The value is left out: the model knows it, and it may be long.
        _ => error.masked_with(subject).to_string(),
    };
    clip(&fault, 600).into_owned()
}

fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(schema: Value) -> String {
        Schema::new(schema).check(&mut 0).unwrap_err().to_string()
    }

    #[test]
    fn each_fault_is_listed_with_its_path() {
        let schema = Schema::new(json!({
            "required": ["city"],
            "properties": {
                "unit": {"enum": ["celsius", "fahrenheit"]},
                "days": {"items": {"type": "integer"}},
            },
        }));
        let Err(Mismatch::Faults(faults)) =
            schema.validate(&json!({"unit": "K", "days": [1, "x"]}))
        else {
            panic!("the value passed");
        };
        let mut faults: Vec<_> = faults.split("; ").collect();
        faults.sort_unstable();
        let expected = [
            "`city` is required",
            "`days.1` is not of type \"integer\"",
            "`unit` must be one of: celsius, fahrenheit",
        ];
        assert_eq!(faults, expected);
    }

    #[test]
    fn references_stay_inside_the_schema() {
        for target in ["http://127.0.0.1:1/schema", "file:///etc/passwd", "#anchor", "#/nowhere"] {
            assert!(refusal(json!({"$ref": target})).contains("`$ref`"), "{target}");
        }
    }

    #[test]
    fn references_that_multiply_or_go_in_circles_are_refused() {
        let mut defs = serde_json::Map::new();
        for level in 0..30 {
            let next = json!({"$ref": format!("#/$defs/d{}", level + 1)});
            defs.insert(format!("d{level}"), json!({"allOf": [next, next]}));
        }
        defs.insert("d30".into(), json!({}));
        assert!(refusal(json!({"$ref": "#/$defs/d0", "$defs": defs})).contains("too"));
        assert!(refusal(json!({"allOf": [{"$ref": "#"}]})).contains("too"));
    }

    #[test]
    fn a_recursive_schema_works_but_cannot_take_exponential_time() {
        let nested = (0..60).fold(json!([]), |inner, _| json!([inner]));
        let tree = Schema::new(json!({"type": "array", "items": {"$ref": "#"}}));
        assert_eq!(tree.check(&mut 0), Ok(()));
        assert_eq!(tree.validate(&nested), Ok(()));

        let branch = json!({"items": {"$ref": "#"}});
        let doubling = Schema::new(json!({"allOf": [branch, branch]}));
        assert_eq!(doubling.check(&mut 0), Ok(()));
        assert_eq!(doubling.validate(&nested), Err(Mismatch::TooCostly));
    }

    #[test]
    fn a_large_pattern_on_a_long_string_is_too_costly() {
        let schema = Schema::new(json!({"pattern": "((a|b){50}){50}c"}));
        assert!(matches!(schema.validate(&json!("ab")), Err(Mismatch::Faults(_))));
        assert_eq!(schema.validate(&json!("ab".repeat(500_000))), Err(Mismatch::TooCostly));
    }
}
