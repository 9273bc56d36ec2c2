//! A tool's parameters, as far as its schema plainly states them.

use serde_json::Value;

use crate::Format;
use crate::tool::portable::portable;

pub(super) struct Parameter {
    pub name: String,
    pub required: bool,
    /// With its references followed.
    pub schema: Value,
}

/// A tool's input schema with no references to follow, and no choice at its root.
pub(super) fn flattened(input_schema: &Value) -> Value {
    portable(input_schema, Format::Anthropic)
}

pub(super) fn of(input_schema: &Value) -> Vec<Parameter> {
    let root = flattened(input_schema);
    let mut parameters = Vec::new();
    for (name, schema) in root["properties"].as_object().into_iter().flatten() {
        let required = items(&root["required"]).iter().any(|required| required == name);
        parameters.push(Parameter { name: name.clone(), required, schema: schema.clone() });
    }
    parameters
}

impl Parameter {
    /// Such as `limit?: integer`, where `?` marks one that may be left out. It is untrusted text.
    pub fn signature(&self) -> String {
        let mark = if self.required { "" } else { "?" };
        format!("{}{mark}: {}", self.name, type_in_words(&self.schema))
    }
}

fn type_in_words(schema: &Value) -> String {
    let mut words: Vec<String> = Vec::new();
    if let Some(options) = options(schema) {
        words.extend(options.iter().map(Value::to_string));
    } else if let Some(forms) = forms(schema) {
        words.extend(forms.iter().map(type_in_words));
    } else if let [only] = items(&schema["allOf"]) {
        words.push(type_in_words(only));
    } else {
        for name in types(schema).unwrap_or(vec!["any"]) {
            words.push(match name {
                "array" => format!("[{}]", type_in_words(&schema["items"])),
                other => other.into(),
            });
        }
    }
    if words.len() > 1 {
        words.retain(|word| word != "null");
    }
    words.dedup();
    words.join(" | ")
}

/// The JSON types that a schema allows, or `None` if it does not say.
pub(super) fn types(schema: &Value) -> Option<Vec<&str>> {
    if let Some(options) = options(schema) {
        return Some(options.iter().map(type_of).collect());
    }
    match &schema["type"] {
        Value::String(name) => return Some(vec![name]),
        Value::Array(names) => return Some(names.iter().filter_map(Value::as_str).collect()),
        _ => {}
    }
    if let Some(forms) = forms(schema) {
        return Some(forms.iter().map(types).collect::<Option<Vec<_>>>()?.concat());
    }
    items(&schema["allOf"]).iter().find_map(types)
}

/// The only values that a schema allows, if it lists them.
pub(super) fn options(schema: &Value) -> Option<&[Value]> {
    match schema.get("const") {
        Some(only) => Some(std::slice::from_ref(only)),
        None => schema["enum"].as_array().map(Vec::as_slice),
    }
}

fn forms(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
