//! A call's arguments as `KEY=VALUE` words. They become JSON text directly, so that a number keeps
//! every digit.

use serde_json::Value;
use serde_json::value::RawValue;

use super::parameters;

pub(super) struct Pairs(Vec<(String, String)>);

#[derive(Debug, thiserror::Error)]
pub(super) enum PairsError {
    #[error("the arguments are neither one JSON object nor KEY=VALUE pairs: `{0}` is no pair")]
    NotAPair(String),
    #[error("`{0}` is given twice")]
    Repeated(String),
}

impl PairsError {
    /// What the operator can do about it.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::NotAPair(_) => QUOTING_HINT,
            Self::Repeated(_) => r#"write a list as JSON, as in tags='["a", "b"]'"#,
        }
    }
}

pub(super) const QUOTING_HINT: &str = "a shell splits at spaces and takes quotes away, so write \
    text='two words', or JSON in single quotes: '{\"text\": \"two words\"}'";

/// `None` for any other word, such as JSON that has a `=` in it.
pub(super) fn split(word: &str) -> Option<(&str, &str)> {
    let (key, value) = word.split_once('=')?;
    let is_key = !key.is_empty() && !key.starts_with('[') && !key.contains(['{', '"', '\'']);
    is_key.then_some((key, value))
}

impl Pairs {
    pub fn parse(words: &[String]) -> Result<Self, PairsError> {
        let mut pairs: Vec<(String, String)> = Vec::new();
        for word in words {
            let (key, value) = split(word).ok_or_else(|| PairsError::NotAPair(word.clone()))?;
            if pairs.iter().any(|(earlier, _)| earlier == key) {
                return Err(PairsError::Repeated(key.into()));
            }
            pairs.push((key.into(), value.into()));
        }
        Ok(Self(pairs))
    }

    /// A value that fits none of its parameter's types goes as text, for the toolbox to refuse.
    pub fn to_json(&self, input_schema: &Value) -> String {
        let root = parameters::flattened(input_schema);
        let mut fields = Vec::new();
        for (key, value) in &self.0 {
            let schema = root["properties"].get(key).unwrap_or(&root["additionalProperties"]);
            let json = if is_json(value, schema) { value.clone() } else { quoted(value) };
            fields.push(format!("{}:{json}", quoted(key)));
        }
        format!("{{{}}}", fields.join(","))
    }
}

/// Whether `value` is to be read as JSON rather than as text.
fn is_json(value: &str, schema: &Value) -> bool {
    let Ok(json) = serde_json::from_str::<&RawValue>(value).map(RawValue::get) else {
        return false;
    };
    let types = parameters::types(schema);
    let allows = |name| types.as_ref().is_none_or(|types| types.contains(&name));
    if !allows("string") {
        return true;
    }
    let is_listed = parameters::options(schema).unwrap_or_default().iter().any(|o| o == value);
    if is_listed || json != value {
        return false;
    }
    match json.as_bytes()[0] {
        b'"' | b'n' => false,
        b'{' => allows("object"),
        b'[' => allows("array"),
        b't' | b'f' => allows("boolean"),
        _ => allows("number") || (allows("integer") && !json.contains(['.', 'e', 'E'])),
    }
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

#[test]
fn a_value_takes_its_parameters_type_and_keeps_its_digits() {
    use serde_json::json;

    let either = json!({"anyOf": [{"type": "string"}, {"type": "integer"}]});
    for (schema, value, expected) in [
        (json!({"type": "integer"}), "89014103211118510720", "89014103211118510720"),
        (json!({"type": "number"}), "0.10000000000000000000010", "0.10000000000000000000010"),
        (json!({"$ref": "#/$defs/list"}), "[1e999]", "[1e999]"),
        (json!({"type": ["integer", "null"]}), "null", "null"),
        (json!({"type": "integer"}), r#"1,"w":2"#, r#""1,\"w\":2""#),
        (json!({"type": "string"}), "1.10", r#""1.10""#),
        (json!({"type": "string"}), r#""a""#, r#""\"a\"""#),
        (json!({"type": ["string", "null"]}), "null", r#""null""#),
        (json!({"enum": ["1", 2]}), "1", r#""1""#),
        (json!({"enum": ["1", 2]}), "2", "2"),
        (either.clone(), "7", "7"),
        (either.clone(), "007", r#""007""#),
        (either, "7.5", r#""7.5""#),
        (json!({}), "true", "true"),
        (json!({}), "", r#""""#),
    ] {
        let root = json!({
            "type": "object", "properties": {"v": schema}, "$defs": {"list": {"type": "array"}},
        });
        let pairs = Pairs::parse(&[format!("v={value}")]).unwrap();
        assert_eq!(pairs.to_json(&root), format!(r#"{{"v":{expected}}}"#));
    }
}
