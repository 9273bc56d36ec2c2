//! Mends two slips that models and their clients often make in arguments.

use serde_json::Value;

use crate::tool::Format;
use crate::tool::portable::portable;
use crate::tool::schema::Schema;
use crate::toolbox::{Arguments, ParsedArguments};

/// Arguments that fit the schema are left exactly as they are. In others, a string of JSON is
/// decoded where no string is allowed, and an optional `null` that is not allowed counts as left out.
pub(super) fn repair(mut arguments: ParsedArguments, schema: &Schema) -> ParsedArguments {
    // What is too costly to check would be as costly to repair.
    if arguments.fault.is_some() || !schema.rejects(&arguments.value) {
        return arguments;
    }
    // This form has no references to follow, and no choice at its root.
    let schema = portable(&schema.value, Format::Anthropic);
    decode_strings(&mut arguments.value, &schema);
    drop_nulls(&mut arguments.value, &schema);
    // What was decoded must keep to the limits too.
    Arguments::from(arguments.value).parse()
}

/// Decodes each string once: what comes out of one is not decoded again.
fn decode_strings(value: &mut Value, schema: &Value) {
    let Value::String(text) = value else { return each_child(value, schema, decode_strings) };
    if forbids("string", schema)
        && let Ok(decoded) = serde_json::from_str::<Value>(text)
        && !decoded.is_string()
    {
        *value = decoded;
    }
}

fn drop_nulls(value: &mut Value, schema: &Value) {
    if let Value::Object(fields) = value {
        let schema = only_form(schema);
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name))
        };
        fields.retain(|name, field| {
            !field.is_null() || is_required(name) || !forbids("null", &schema["properties"][name])
        });
    }
    each_child(value, schema, drop_nulls);
}

/// Visits each field or item of `value` with the part of `schema` that applies to it.
fn each_child(value: &mut Value, schema: &Value, visit: fn(&mut Value, &Value)) {
    let schema = only_form(schema);
    match value {
        Value::Object(fields) => {
            let has_patterns = schema.get("patternProperties").is_some();
            let others = if has_patterns { None } else { schema.get("additionalProperties") };
            for (name, field) in fields {
                if let Some(schema) = schema["properties"].get(name).or(others) {
                    visit(field, schema);
                }
            }
        }
        Value::Array(items) => {
            for (position, item) in items.iter_mut().enumerate() {
                visit(item, schema["prefixItems"].get(position).unwrap_or(&schema["items"]));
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
    match (real.next(), real.next()) {
        (Some(only), None) => only,
        _ => schema,
    }
}

/// Whether the schema plainly allows no value of this type, which is `string` or `null`.
fn forbids(kind: &str, schema: &Value) -> bool {
    let is_kind = |value: &Value| if kind == "null" { value.is_null() } else { value.is_string() };
    let by_type = match &schema["type"] {
        Value::String(name) => name != kind,
        Value::Array(names) => names.iter().all(|name| name != kind),
        _ => false,
    };
    by_type
        || schema.get("const").is_some_and(|constant| !is_kind(constant))
        || schema["enum"].as_array().is_some_and(|options| !options.iter().any(is_kind))
        || forms(schema).is_some_and(|forms| forms.iter().all(|form| forbids(kind, form)))
        || schema["allOf"]
            .as_array()
            .is_some_and(|parts| parts.iter().any(|part| forbids(kind, part)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn repaired(sent: Value, schema: Value) -> Value {
        repair(Arguments::from(sent).parse(), &Schema::new(schema)).value
    }

    #[test]
    fn a_null_is_left_out_only_where_it_is_optional_and_not_allowed() {
        let inner = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
        let schema = json!({"type": "object", "required": ["needed"], "$defs": {"inner": inner}, "properties": {
            "needed": {"type": "integer"},
            "plain": {"type": "string"},
            "choice": {"enum": ["a"]},
            "spelt": {"type": "integer"},
            "nullable": {"type": ["string", "null"]},
            "either": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "anything": {},
            "list": {"type": "array", "items": {"$ref": "#/$defs/inner"}},
            "quoted": inner,
        }});
        let sent = json!({
            "needed": null, "plain": null, "choice": null, "spelt": "null", "nullable": null, "either": null,
            "anything": null, "unknown": null, "list": [{"n": null}, null], "quoted": "{\"n\": null}",
        });
        let expected = json!({
            "needed": null, "nullable": null, "either": null,
            "anything": null, "unknown": null, "list": [{}, null], "quoted": {},
        });
        assert_eq!(repaired(sent, schema), expected);
    }

    #[test]
    fn arguments_that_fit_are_never_changed() {
        let schema = json!({"type": "object", "anyOf": [
            {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}},
            {"required": ["raw"]},
        ]});
        let sent = json!({"raw": true, "a": "1", "b": null});
        assert_eq!(repaired(sent.clone(), schema), sent);
    }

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
        assert_eq!(repaired(sent, schema), expected);
    }
}
