//! Mends two slips that models and their clients often make in arguments.

use serde_json::Value;

use crate::json::{self, Json};
use crate::tool::schema::Schema;
use crate::toolbox::{Arguments, ParsedArguments};

/// Decodes a string of JSON where no string is allowed, and leaves out an optional `null` that is not
/// allowed. It is `None` if there is nothing to mend.
pub(super) fn repair(arguments: &ParsedArguments, schema: &Schema) -> Option<ParsedArguments> {
    if arguments.fault.is_some() {
        return None;
    }
    let repaired = repair_value(arguments.json.as_str(), schema.plain(), Strings::Decode)?;
    // What was decoded must keep to the limits too.
    Some(Arguments::from(repaired).parse())
}

/// Each string is decoded once: what comes out of one is not decoded again.
#[derive(Clone, Copy, PartialEq)]
enum Strings {
    Decode,
    Keep,
}

fn repair_value(json: &str, schema: &Value, strings: Strings) -> Option<String> {
    match json.as_bytes().first()? {
        _ if !schema.is_object() => None,
        b'{' => repair_fields(json, only_form(schema), strings),
        b'[' => repair_items(json, only_form(schema), strings),
        b'"' if strings == Strings::Decode && forbids("string", schema) => {
            let decoded = Json::parse(&json::unquoted(json)?).ok()?;
            let decoded = Some(decoded.as_str()).filter(|decoded| !decoded.starts_with('"'))?;
            Some(repair_value(decoded, schema, Strings::Keep).unwrap_or_else(|| decoded.into()))
        }
        _ => None,
    }
}

fn repair_fields(json: &str, schema: &Value, strings: Strings) -> Option<String> {
    let has_patterns = schema.get("patternProperties").is_some();
    let others = if has_patterns { &Value::Null } else { &schema["additionalProperties"] };
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name))
    };
    let (mut object, mut has_changed) = (String::from("{"), false);
    for (name, field) in json::fields(json)? {
        let declared = schema["properties"].get(&name);
        let repaired = repair_value(field.get(), declared.unwrap_or(others), strings);
        let field = repaired.as_deref().unwrap_or(field.get());
        let is_left_out = field == "null"
            && !is_required(&name)
            && forbids("null", declared.unwrap_or(&Value::Null));
        has_changed |= is_left_out || repaired.is_some();
        if !is_left_out {
            object.extend([&*json::quoted(&name), ":", field, ","]);
        }
    }
    json::close(&mut object, '}');
    has_changed.then_some(object)
}

fn repair_items(json: &str, schema: &Value, strings: Strings) -> Option<String> {
    let (first, others) = (&schema["prefixItems"], &schema["items"]);
    let (mut array, mut has_changed) = (String::from("["), false);
    for (position, item) in json::items(json)?.into_iter().enumerate() {
        let repaired = repair_value(item.get(), first.get(position).unwrap_or(others), strings);
        has_changed |= repaired.is_some();
        array.extend([repaired.as_deref().unwrap_or(item.get()), ","]);
    }
    json::close(&mut array, ']');
    has_changed.then_some(array)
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
        repair(&Arguments::from(sent).parse(), &Schema::new(schema)).unwrap().json.to_value()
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
