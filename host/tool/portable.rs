//! A schema in the form that providers accept. It may allow more than the original, which is the
//! one that calls are checked against.

use serde_json::{Map, Value, json};

use super::Format;
use super::keywords::{self, Keyword, resolve};

/// Following references can multiply a schema's size. Past this, the rest allow anything.
const MAX_INLINED_BYTES: usize = 128 * 1024;

/// Anthropic and OpenAI take none of these at a schema's root.
pub(crate) const REFUSED_AT_ROOT: [&str; 5] = ["allOf", "anyOf", "oneOf", "not", "enum"];

pub(crate) fn portable(schema: &Value, format: Format) -> Value {
    let mut rewriter =
        Rewriter { root: schema, format, open: vec![schema], room: MAX_INLINED_BYTES };
    let mut schema = rewriter.rewrite(schema);
    if let Some(root) =
        schema.as_object_mut().filter(|root| root.get("type") == Some(&json!("object")))
    {
        root.entry("properties").or_insert_with(|| json!({}));
        if format != Format::Mcp {
            flatten_root(root);
        }
    }
    schema
}

/// An MCP client passes an input schema on to its provider as it is. So one that a provider would
/// refuse is rewritten, and any other keeps its references, and with them its recursion.
pub(super) fn for_mcp_clients(schema: &Value) -> Value {
    let is_refused = |keywords: &Map<String, Value>| {
        (keywords.contains_key("$ref") && keywords.len() > 1) || lacks_items(keywords)
    };
    if REFUSED_AT_ROOT.iter().any(|keyword| schema.get(keyword).is_some())
        || keywords::any(schema, &is_refused)
    {
        return portable(schema, Format::Anthropic);
    }
    as_declared(schema)
}

/// OpenAI refuses an array without `items`.
fn lacks_items(keywords: &Map<String, Value>) -> bool {
    let is_array = match keywords.get("type") {
        Some(Value::Array(names)) => names.iter().any(|name| name == "array"),
        name => name.is_some_and(|name| name == "array"),
    };
    is_array && !keywords.contains_key("items")
}

/// MCP carries any JSON Schema, but its clients' types want each root property to be an object.
pub(super) fn as_declared(schema: &Value) -> Value {
    let mut schema = schema.clone();
    let properties =
        schema.as_object_mut().map(|root| root.entry("properties").or_insert_with(|| json!({})));
    for property in properties.and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut)
    {
        if let Value::Bool(allowed) = *property {
            *property = if allowed { json!({}) } else { json!({"not": {}}) };
        }
    }
    schema
}

struct Rewriter<'a> {
    root: &'a Value,
    format: Format,
    /// The targets of the references being followed.
    open: Vec<&'a Value>,
    room: usize,
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value) -> Value {
        let keywords = match schema {
            Value::Object(keywords) => keywords,

            Value::Bool(false) => return json!({"not": {}}),
            _ => return json!({}),
        };
        let mut out =
            keywords.get("$ref").and_then(|reference| self.follow(reference)).unwrap_or_default();
        let is_chat = self.format == Format::OpenAiChat;
        for (keyword, value) in keywords {
            let value = match keyword.as_str() {
                "$ref" | "$schema" | "$id" | "$defs" | "definitions" | "$comment" => continue,
                // llama.cpp refuses a pattern that is not anchored.
                "pattern" if is_chat && !value.as_str().is_some_and(is_anchored) => continue,
                "additionalProperties"
                | "additionalItems"
                | "unevaluatedProperties"
                | "unevaluatedItems"
                | "items"
                    if *value == false =>
                {
                    value.clone()
                }
                _ => match Keyword::of(keyword) {
                    Some(inner) => inner.map(value, &mut |schema| self.rewrite(schema)),
                    None => value.clone(),
                },
            };
            // Ollama drops `oneOf`, and reads `anyOf`.
            let keyword = if keyword == "oneOf" && is_chat { "anyOf" } else { keyword };
            // What stands beside a reference adds to its target.
            match (keyword, out.get_mut(keyword), value) {
                ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                    known.extend(more)
                }
                ("required", Some(Value::Array(known)), Value::Array(mut more)) => {
                    more.retain(|name| !known.contains(name));
                    known.extend(more);
                }
                (_, _, value) => drop(out.insert(keyword.into(), value)),
            }
        }
        if lacks_items(&out) {
            out.insert("items".into(), json!({}));
        }
        out.into()
    }

    /// A recursive reference gives only its target's type.
    fn follow(&mut self, reference: &Value) -> Option<Map<String, Value>> {
        let target = resolve(self.root, reference).filter(|_| self.room > 0)?;
        if self.open.iter().any(|open| std::ptr::eq(*open, target)) {
            return Some(Map::from_iter([("type".to_owned(), target.get("type")?.clone())]));
        }
        self.room = self.room.saturating_sub(target.to_string().len());
        self.open.push(target);
        let inlined = self.rewrite(target);
        self.open.pop();
        inlined.as_object().cloned()
    }
}

pub(crate) fn is_anchored(pattern: &str) -> bool {
    pattern.starts_with('^') && pattern.ends_with('$')
}

/// Anthropic and OpenAI refuse a choice at the root, so its branches' properties are offered side
/// by side.
fn flatten_root(root: &mut Map<String, Value>) {
    for keyword in REFUSED_AT_ROOT {
        let Some(Value::Array(branches)) = root.shift_remove(keyword) else { continue };
        for mut branch in branches.into_iter().filter(|_| keyword != "enum") {
            if let Some(branch) = branch.as_object_mut() {
                branch.entry("properties").or_insert_with(|| json!({}));
                flatten_root(branch);
            }
            for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
                merge_property(&mut root["properties"], name, schema);
            }
            let required = branch["required"].as_array().filter(|_| keyword == "allOf");
            for name in required.into_iter().flatten() {
                let names = root.entry("required").or_insert_with(|| json!([])).as_array_mut();
                if let Some(names) = names
                    && !names.contains(name)
                {
                    names.push(name.clone());
                }
            }
        }
    }
}

fn merge_property(properties: &mut Value, name: &str, schema: &Value) {
    let Some(properties) = properties.as_object_mut() else { return };
    let known = properties.entry(name).or_insert_with(|| schema.clone());
    let differs = known != schema;
    match known.get_mut("anyOf").and_then(Value::as_array_mut) {
        Some(forms) if !forms.contains(schema) && schema.get("anyOf").is_none() => {
            forms.push(schema.clone())
        }
        None if differs => *known = json!({"anyOf": [known.take(), schema]}),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_inlined_and_recursion_ends() {
        let schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": {"tree": {"$ref": "#/$defs/node", "description": "The root."}, "$ref": true},
            "$defs": {"node": {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}},
        });
        let expected = json!({
            "type": "object",
            "properties": {
                "tree": {"type": "object", "description": "The root.", "properties": {"kids": {"type": "array", "items": {"type": "object"}}}},
                "$ref": {},
            },
        });
        assert_eq!(portable(&schema, Format::Gemini), expected);
    }

    #[test]
    fn no_reference_is_left_under_any_keyword() {
        let reference = json!({"$ref": "#/$defs/word"});
        let schema = |inner: &Value| {
            json!({"type": "object", "dependencies": {"a": ["b"], "c": inner}, "properties": {
                "list": {"items": [inner], "additionalItems": inner, "contains": inner},
                "text": {"contentSchema": inner, "const": reference},
            }})
        };
        let mut declared = schema(&reference);
        declared["$defs"] = json!({"word": {"type": "string"}});
        assert_eq!(portable(&declared, Format::Gemini), schema(&json!({"type": "string"})));
    }

    #[test]
    fn keywords_beside_a_reference_add_to_its_target() {
        let base = json!({"properties": {"a": {}}, "required": ["a"]});
        let schema = json!({"type": "object", "$ref": "#/$defs/base", "properties": {"b": {}}, "required": ["b"], "$defs": {"base": base}});
        let expected =
            json!({"type": "object", "properties": {"a": {}, "b": {}}, "required": ["a", "b"]});
        assert_eq!(for_mcp_clients(&schema), expected);
    }

    #[test]
    fn a_choice_at_the_root_becomes_properties_side_by_side() {
        let schema = json!({"type": "object", "oneOf": [
            {"properties": {"kind": {"const": "a"}, "x": {"type": "number"}}, "required": ["kind", "x"]},
            {"properties": {"kind": {"const": "b"}}, "required": ["kind"]},
        ]});
        let expected = json!({"type": "object", "properties": {"kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "x": {"type": "number"}}});
        assert_eq!(portable(&schema, Format::Anthropic), expected);
        assert_eq!(portable(&schema, Format::Mcp)["oneOf"], schema["oneOf"]);
    }

    #[test]
    fn chat_servers_get_anchored_patterns_only_and_arrays_with_items() {
        let schema = json!({"type": "object", "properties": {"a": {"pattern": "x"}, "b": {"pattern": "^x$"}, "c": {"type": "array"}}});
        let expected =
            json!({"a": {}, "b": {"pattern": "^x$"}, "c": {"type": "array", "items": {}}});
        assert_eq!(portable(&schema, Format::OpenAiChat)["properties"], expected);
    }
}
