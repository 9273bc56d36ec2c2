//! Some models send a nested value as a string of JSON.

use serde_json::Value;

use crate::tool::Format;
use crate::tool::portable::portable;

/// Decodes each such string once, and only where the schema rules a string out.
pub(super) fn decode_nested(mut arguments: Value, schema: &Value) -> Value {
    decode(&mut arguments, &portable(schema, Format::Anthropic));
    arguments
}

fn decode(value: &mut Value, schema: &Value) {
    match value {
        Value::String(text) if forbids_string(schema) => {
            if let Some(decoded) =
                serde_json::from_str(text).ok().filter(|value: &Value| !value.is_string())
            {
                *value = decoded;
            }
        }
        Value::Object(fields) => {
            let schema = only_form(schema);
            for (name, field) in fields {
                let others = schema
                    .get("additionalProperties")
                    .filter(|_| schema.get("patternProperties").is_none());
                schema["properties"].get(name).or(others).inspect(|schema| decode(field, schema));
            }
        }
        Value::Array(items) => {
            let schema = only_form(schema);
            for (position, item) in items.iter_mut().enumerate() {
                decode(item, schema["prefixItems"].get(position).unwrap_or(&schema["items"]));
            }
        }
        _ => {}
    }
}

fn forms(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

/// An optional value is often written as a choice between itself and null.
fn only_form(schema: &Value) -> &Value {
    let mut real = forms(schema).into_iter().flatten().filter(|form| form["type"] != "null");
    real.next().filter(|_| real.next().is_none()).unwrap_or(schema)
}

fn forbids_string(schema: &Value) -> bool {
    let by_type = match &schema["type"] {
        Value::String(name) => name != "string",
        Value::Array(names) => names.iter().all(|name| name != "string"),
        _ => false,
    };
    by_type
        || schema["enum"].as_array().is_some_and(|options| !options.iter().any(Value::is_string))
        || forms(schema).is_some_and(|forms| forms.iter().all(forbids_string))
        || schema["allOf"].as_array().is_some_and(|parts| parts.iter().any(forbids_string))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_string_is_decoded_once_and_only_where_none_is_allowed() {
        let list = json!({"type": "array", "items": {"type": "integer"}});
        let schema = json!({"type": "object", "$defs": {"list": list}, "properties": {
            "referred": {"$ref": "#/$defs/list"},
            "optional": {"anyOf": [list, {"type": "null"}]},
            "twice": list, "broken": list, "inside": list,
            "text": {"type": "string"},
            "either": {"type": ["array", "string"]},
            "anything": {},
        }});
        let sent = json!({
            "referred": "[1]", "optional": ["2"], "twice": "\"[3]\"", "broken": "[4", "inside": "[\"5\"]",
            "text": "[6]", "either": "[7]", "anything": "[8]", "unknown": "[9]",
        });
        let mut expected = sent.clone();
        (expected["referred"], expected["optional"], expected["inside"]) =
            (json!([1]), json!([2]), json!(["5"]));
        assert_eq!(decode_nested(sent, &schema), expected);
    }
}
