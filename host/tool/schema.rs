//! JSON Schemas from plugins and policies, and faults in words that a model can act on.

use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::json::{JsonText, JsonTextNode};
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::pattern_cost::{Backtracking, MAX_BACKTRACKS};
use super::portable::portable;
use super::schema_cost::{self, MAX_JSON_DEPTH, MAX_PATTERNS, Meter, Patterns};
use super::text::clip;
use super::{Format, keywords};
use crate::json::Json;
use crate::json::numbers::{self, Fractions};
use crate::offload;

const MAX_LISTED_FAULTS: usize = 20;
/// Listing faults allocates for each one, so a value with very many parts gets a bare verdict.
const MAX_VISITS_TO_LIST_FAULTS: u64 = 100_000;
/// A check of up to this many steps holds up no other task.
const QUICK_STEPS: u64 = 500_000;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// A schema whose validator is built on first use, so that listing tools builds none. Clones share it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Schema {
    pub value: Arc<Value>,
    #[serde(skip)]
    compiled: Arc<OnceLock<Result<Compiled, SchemaError>>>,
    #[serde(skip)]
    plain: Arc<OnceLock<Value>>,
}

struct Compiled {
    patterns: Patterns,
    validator: Validator<JsonText>,
    /// The same with [`Backtracking::Limited`], which few values need.
    limited: OnceLock<Result<Validator<JsonText>, SchemaError>>,
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.value.fmt(f)
    }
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
    /// Checking it would take more work than its size allows.
    TooCostly,
}

impl Schema {
    pub fn new(value: Value) -> Self {
        Self { value: Arc::new(value), compiled: Arc::default(), plain: Arc::default() }
    }

    /// A looser form, with no references to follow and no choice at its root.
    pub fn plain(&self) -> &Value {
        self.plain.get_or_init(|| portable(&self.value, Format::Anthropic))
    }

    /// Refuses a schema that is invalid or too costly.
    /// `patterns` counts the regular expressions of all schemas that share a budget.
    pub fn check(&self, patterns: &mut usize) -> Result<(), SchemaError> {
        schema_cost::check_shape(&self.value, patterns)?;
        self.build(Backtracking::Unlimited).map(drop)
    }

    /// Builds the validator. It is done once, and is no part of a call's time.
    pub async fn prepare(&self) {
        if self.compiled.get().is_some() {
            return;
        }
        // Only regular expressions are slow to build.
        let has_pattern = |keywords: &Map<String, Value>| {
            keywords.contains_key("pattern") || keywords.contains_key("patternProperties")
        };
        if keywords::any(&self.value, &has_pattern) {
            let schema = self.clone();
            let _ = tokio::task::spawn_blocking(move || schema.compiled().is_ok()).await;
        } else {
            self.compiled();
        }
    }

    /// Like [`Self::validate_here`], but a check that is not quick goes to another thread.
    pub async fn validate(&self, json: &Json) -> Result<(), Mismatch> {
        self.prepare().await;
        if json.len() <= offload::SMALL_BYTES {
            match self.validate_within(json, QUICK_STEPS, &[Backtracking::Unlimited]) {
                Err(Mismatch::TooCostly) => {}
                verdict => return verdict,
            }
        }
        let (schema, json) = (self.clone(), json.clone());
        Box::pin(offload::run(move || schema.validate_here(&json))).await
    }

    /// Checks a value on this thread.
    pub fn validate_here(&self, json: &Json) -> Result<(), Mismatch> {
        let modes = [Backtracking::Unlimited, Backtracking::Measured, Backtracking::Limited];
        self.validate_within(json, schema_cost::budget(json.len()), &modes)
    }

    fn validate_within(
        &self,
        json: &Json,
        budget: u64,
        modes: &[Backtracking],
    ) -> Result<(), Mismatch> {
        let beyond = numbers::as_floats(json.as_str(), Fractions::Beyond);
        self.validate_floats(&beyond, budget, modes)?;
        if beyond == json.as_str() {
            return Ok(());
        }
        self.validate_floats(&numbers::as_floats(json.as_str(), Fractions::Nearest), budget, modes)
    }

    /// Validates in the first of `modes` whose steps fit the budget.
    fn validate_floats(
        &self,
        text: &str,
        budget: u64,
        modes: &[Backtracking],
    ) -> Result<(), Mismatch> {
        let unusable = |fault: &SchemaError| Mismatch::Faults(format!("the schema {fault}"));
        let Compiled { patterns, validator, limited } =
            self.compiled().as_ref().map_err(unusable)?;
        let document = JsonText::parse(text.as_bytes())
            .map_err(|error| Mismatch::Faults(error.to_string()))?;
        for &backtracking in modes {
            let meter =
                Meter { root: &self.value, patterns, backtracking, left: budget, visits: 0 };
            let Some(visits) = meter.visits(document.root()) else { continue };
            let validator = match backtracking {
                Backtracking::Unlimited | Backtracking::Measured => validator,
                Backtracking::Limited => {
                    limited.get_or_init(|| self.build(backtracking)).as_ref().map_err(unusable)?
                }
            };
            return verdict(validator, document.root(), visits);
        }
        Err(Mismatch::TooCostly)
    }

    fn compiled(&self) -> &Result<Compiled, SchemaError> {
        self.compiled.get_or_init(|| {
            Ok(Compiled {
                patterns: schema_cost::check_shape(&self.value, &mut 0)?,
                validator: self.build(Backtracking::Unlimited)?,
                limited: OnceLock::new(),
            })
        })
    }

    fn build(&self, backtracking: Backtracking) -> Result<Validator<JsonText>, SchemaError> {
        let backtracks = match backtracking {
            Backtracking::Unlimited | Backtracking::Measured => usize::MAX,
            Backtracking::Limited => MAX_BACKTRACKS as usize,
        };
        let patterns = PatternOptions::fancy_regex()
            .backtrack_limit(backtracks)
            .size_limit(MAX_COMPILED_PATTERN_BYTES);
        let options =
            jsonschema::options_for::<JsonText>().offline().with_pattern_options(patterns);
        options.should_validate_formats(false).build(&self.value).map_err(|error| {
            let cause = clip(&error.to_string(), 300).into_owned();
            SchemaError::Invalid { pointer: error.instance_path().to_string(), cause }
        })
    }
}

fn verdict(
    validator: &Validator<JsonText>,
    instance: JsonTextNode<'_>,
    visits: u64,
) -> Result<(), Mismatch> {
    if validator.is_valid(instance) {
        return Ok(());
    }
    if visits > MAX_VISITS_TO_LIST_FAULTS {
        return Err(Mismatch::Faults("the value does not fit the schema".into()));
    }
    let errors: Vec<_> = validator.iter_errors(instance).collect();
    if errors
        .iter()
        .any(|error| matches!(error.kind(), ValidationErrorKind::BacktrackLimitExceeded { .. }))
    {
        return Err(Mismatch::TooCostly);
    }
    let mut faults: Vec<_> = errors.iter().take(MAX_LISTED_FAULTS).map(describe).collect();
    if errors.len() > MAX_LISTED_FAULTS {
        faults.push(format!("and {} more", errors.len() - MAX_LISTED_FAULTS));
    }
    Err(Mismatch::Faults(faults.join("; ")))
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

    impl Schema {
        fn fits(&self, value: &Value) -> Result<(), Mismatch> {
            self.validate_here(&value.into())
        }
    }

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
        let Err(Mismatch::Faults(faults)) = schema.fits(&json!({"unit": "K", "days": [1, "x"]}))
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
        assert_eq!(tree.fits(&nested), Ok(()));

        let branch = json!({"items": {"$ref": "#"}});
        let doubling = Schema::new(json!({"allOf": [branch, branch]}));
        assert_eq!(doubling.check(&mut 0), Ok(()));
        assert_eq!(doubling.fits(&nested), Err(Mismatch::TooCostly));
    }

    #[test]
    fn a_large_pattern_on_a_long_string_is_too_costly() {
        let schema = Schema::new(json!({"pattern": "((a|b){50}){50}c"}));
        assert!(matches!(schema.fits(&json!("ab")), Err(Mismatch::Faults(_))));
        assert_eq!(schema.fits(&json!("ab".repeat(500_000))), Err(Mismatch::TooCostly));
    }

    #[test]
    fn common_patterns_are_checked_on_long_texts() {
        let patterns = [
            (r"\b(DROP|DELETE)\b", 1_000_000),
            (r"\bDROP\b", 1_000_000),
            (r"(?<![a-z])DROP(?![a-z])", 200_000),
            (r"^(?=[\s\S]*\bDROP\b)[\s\S]*$", 200_000),
            (r"(?<!-)DROP\s+it", 200_000),
            (r"(?i)(?<![a-z])(drop|delete).*it(?!\w)", 200_000),
            (r"(?<!\w)[A-Z]+\s+(?=it)", 200_000),
            (r"^((?!DROP)[\s\S])*DROP", 200_000),
        ];
        for (pattern, bytes) in patterns {
            let text = "plain café words ".repeat(bytes / 18);
            let (needs, forbids) =
                (json!({"pattern": pattern}), json!({"not": {"pattern": pattern}}));
            let (needs, forbids) = (Schema::new(needs), Schema::new(forbids));
            let (clean, with_word) = (json!(text), json!(text + "DROP it"));
            assert_eq!(
                (needs.fits(&with_word), forbids.fits(&clean)),
                (Ok(()), Ok(())),
                "{pattern}"
            );
            assert!(matches!(needs.fits(&clean), Err(Mismatch::Faults(_))), "{pattern}");
            assert!(matches!(forbids.fits(&with_word), Err(Mismatch::Faults(_))), "{pattern}");
        }
        let counted = Schema::new(json!({"pattern": "^[a-z ]{1,20000}$"}));
        assert_eq!(counted.fits(&json!("word ".repeat(4000))), Ok(()));
    }

    #[test]
    fn a_pattern_that_could_backtrack_without_end_works_on_short_texts_and_fails_closed() {
        let host = Schema::new(json!({"pattern": r"^(?!-)([a-z0-9-]+\.)+[a-z]+$"}));
        assert_eq!(host.fits(&json!("mail.eu-west-1.example.com")), Ok(()));
        let explosive = Schema::new(json!({"not": {"pattern": r"^((?!b)a|a(?!b))*b"}}));
        assert!(explosive.fits(&json!("a".repeat(100))).is_err());
        let quadratic = Schema::new(json!({"not": {"pattern": r"(?<!b)a.*(?<!a)c"}}));
        assert_eq!(quadratic.fits(&json!("a".repeat(100_000))), Err(Mismatch::TooCostly));
        // The engine's stack is too small for this match, and that must not count as no match.
        assert!(quadratic.fits(&json!(format!("a{}c", "x".repeat(1_500_000)))).is_err());
    }

    #[test]
    fn a_long_number_is_not_rounded_into_a_bound() {
        let fits = |schema: Value, number| {
            Schema::new(schema).validate_here(&Json::parse(number).unwrap()).is_ok()
        };
        assert!(fits(json!({"type": "integer", "minimum": 0}), "89014103211118510720"));
        assert!(fits(json!({"maximum": 100}), "99.99999999999999999999"));
        assert!(!fits(json!({"maximum": 100}), "100.00000000000000000001"));
        assert!(!fits(json!({"type": "integer"}), "1.00000000000000000001"));
        assert!(!fits(json!({"minimum": 0}), "-1e-400"));
        assert!(!fits(json!({"exclusiveMinimum": 0}), "1e-400"));
        assert!(!fits(json!({"exclusiveMaximum": 100}), "99.99999999999999999999"));
        assert!(!fits(json!({"not": {"const": 22}}), "22.00000000000000000001"));
        assert!(fits(
            json!({"uniqueItems": true}),
            "[89014103211118510721, 89014103211118510720, -0]"
        ));
        assert!(!fits(
            json!({"uniqueItems": true}),
            "[89014103211118510720, 89014103211118510720]"
        ));
        assert!(!fits(json!({"maximum": u64::MAX}), "18446744073709551616"));
        assert!(!fits(json!({"minimum": i64::MIN}), "-9223372036854775809"));
    }
}
