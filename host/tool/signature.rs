//! A tool as a Python function, for a model that writes a script.

use serde_json::{Map, Value};

use super::portable::portable;
use super::text::clip;
use super::{Format, Tool};

/// Nested shapes are left out, from the deepest up, until a signature is this short.
const MAX_BYTES: usize = 1200;
const MAX_DEPTH: usize = 5;
const MAX_DEFAULT_BYTES: usize = 40;
const KEYWORDS: &str = "False None True and as assert async await break class continue def del \
    elif else except finally for from global if import in is lambda nonlocal not or pass raise \
    return try while with yield";

impl Tool {
    /// Such as `tools.add(a: int, b: int = 1) -> {"sum": int}`.
    pub(crate) fn python_signature(&self) -> String {
        let function = match &self.name {
            name if is_identifier(name) => format!("tools.{name}"),
            name => format!("tools[{}]", Value::from(name.as_str())),
        };
        let input = portable(&self.input_schema, Format::Anthropic);
        let output = self.output_schema.as_ref().map(|schema| portable(schema, Format::Mcp));
        let mut signature = String::new();
        for depth in (0..=MAX_DEPTH).rev() {
            signature = format!("{function}({})", parameters(&input, depth));
            if let Some(output) = &output {
                signature += &format!(" -> {}", hint(output, depth));
            }
            if signature.len() <= MAX_BYTES {
                break;
            }
        }
        clip(&signature, MAX_BYTES).into_owned()
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && !name.starts_with("__")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == name)
}

fn parameters(input: &Value, depth: usize) -> String {
    let (mut named, mut others) = (Vec::new(), Vec::new());
    for (name, schema) in input["properties"].as_object().into_iter().flatten() {
        if !is_identifier(name) {
            others.push(field(input, name, schema, depth));
            continue;
        }
        let default = match schema.get("default").map(literal) {
            _ if is_required(input, name) => String::new(),
            Some(default) if default.len() <= MAX_DEFAULT_BYTES => format!(" = {default}"),
            _ => " = ...".into(),
        };
        named.push(format!("{name}: {}{default}", hint(schema, depth)));
    }
    if !others.is_empty() {
        named.push(format!("**{{{}}}", others.join(", ")));
    }
    named.join(", ")
}

fn is_required(object: &Value, name: &str) -> bool {
    object["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name))
}

fn field(object: &Value, name: &str, schema: &Value, depth: usize) -> String {
    let mark = if is_required(object, name) { "" } else { "?" };
    format!("{}{mark}: {}", Value::from(name), hint(schema, depth))
}

/// `depth` is how many levels of lists and objects are spelt out.
fn hint(schema: &Value, depth: usize) -> String {
    let constant = schema.get("const").map(std::slice::from_ref);
    let forms = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
    let mut options: Vec<_> = if let Some(values) = constant.or(as_slice(&schema["enum"])) {
        values.iter().map(literal).collect()
    } else if let Some(forms) = forms {
        forms.iter().map(|form| hint(form, depth)).collect()
    } else if let Some([only]) = as_slice(&schema["allOf"]) {
        vec![hint(only, depth)]
    } else {
        let names = as_slice(&schema["type"]).unwrap_or(std::slice::from_ref(&schema["type"]));
        names.iter().map(|name| hint_of_type(name.as_str(), schema, depth)).collect()
    };
    options.dedup();
    options.join(" | ")
}

fn hint_of_type(name: Option<&str>, schema: &Value, depth: usize) -> String {
    let fields = schema["properties"].as_object().filter(|fields| !Map::is_empty(fields));
    let (items, values) = (&schema["items"], &schema["additionalProperties"]);
    match (name, fields) {
        (Some("object") | None, Some(fields)) if depth > 0 => {
            let fields = fields.iter().map(|(name, inner)| field(schema, name, inner, depth - 1));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        (Some("object"), _) if depth > 0 && values.is_object() => {
            format!("dict[str, {}]", hint(values, depth - 1))
        }
        (Some("array"), _) if depth > 0 => format!("list[{}]", hint(items, depth - 1)),
        (Some("object"), _) | (None, Some(_)) => "dict".into(),
        (Some("array"), _) => "list".into(),
        (Some("string"), _) => "str".into(),
        (Some("integer"), _) => "int".into(),
        (Some("number"), _) => "float".into(),
        (Some("boolean"), _) => "bool".into(),
        (Some("null"), _) => "None".into(),
        _ => "Any".into(),
    }
}

fn as_slice(value: &Value) -> Option<&[Value]> {
    value.as_array().map(Vec::as_slice)
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_signature_has_python_types_and_quotes_what_is_no_identifier() {
        let input = json!({"type": "object", "required": ["id", "from"], "properties": {
            "id": {"type": "integer"},
            "from": {"type": "string"},
            "unit": {"enum": ["c", "f"], "default": "c"},
            "full": {"type": ["boolean", "null"], "default": false},
            "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}},
            "X-Trace": {},
        }, "$defs": {"tag": {"type": "object", "additionalProperties": {"type": "number"}}}});
        let mut tool = Tool::new("get-user", "", input);
        let output = json!({"type": "object", "required": ["name"], "properties": {
            "name": {"type": "string"}, "boss": {"anyOf": [{"type": "object"}, {"type": "null"}]},
        }});
        tool.output_schema = Some(output.into());
        assert_eq!(
            tool.python_signature(),
            r#"tools["get-user"](id: int, unit: "c" | "f" = "c", full: bool | None = False, tags: list[dict[str, float]] = ..., **{"from": str, "X-Trace"?: Any}) -> {"name": str, "boss"?: dict | None}"#
        );
    }

    #[test]
    fn a_large_shape_loses_its_deepest_levels_first() {
        let fields = |inner: Value| {
            let fields: Map<_, _> =
                (0..20).map(|n| (format!("field_{n}"), inner.clone())).collect();
            json!({"type": "object", "properties": fields})
        };
        let mut tool = Tool::new("wide", "", json!({"type": "object"}));
        tool.output_schema = Some(fields(fields(json!({"type": "string"}))).into());
        let signature = tool.python_signature();
        assert!(signature.ends_with(r#""field_19"?: dict}"#), "{signature}");
    }
}
