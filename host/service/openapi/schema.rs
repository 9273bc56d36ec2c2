//! An OpenAPI schema as the JSON Schema of what a request may hold.
//!
//! The result may allow more than the original, and never less: the service has the last word. So
//! a keyword that is written wrongly, as many are, is left out.

use std::time::Instant;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::document::{Unusable, items, members, resolve};
use crate::tool::keywords::Keyword;
use crate::tool::text::clip;

type Keywords = Map<String, Value>;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const MAX_DESCRIPTION_BYTES: usize = 1000;
/// Schemas within schemas, references included. It bounds the stack.
const MAX_NESTING: usize = 64;
/// Roughly in bytes, and above what a tool's schema may have, which is checked exactly afterwards.
const ROOM: usize = 128 * 1024;
const COST_OF_A_KEYWORD: usize = 8;

/// How much of a schema is kept.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// Values that lie deeper have only their type.
    levels: usize,
    /// Deeper ones have no description.
    described_levels: usize,
    has_patterns: bool,
}

/// What is tried in turn, until the host can take the schema.
pub(super) const DETAILS: [Detail; 6] = [
    Detail { levels: 16, described_levels: 16, has_patterns: true },
    Detail { levels: 16, described_levels: 16, has_patterns: false },
    Detail { levels: 8, described_levels: 2, has_patterns: false },
    Detail { levels: 4, described_levels: 1, has_patterns: false },
    Detail { levels: 2, described_levels: 1, has_patterns: false },
    Detail { levels: 1, described_levels: 0, has_patterns: false },
];

/// Converts the schemas of one operation. References are written out, except those that recur.
pub(super) struct Converter<'a> {
    document: &'a Value,
    detail: Detail,
    /// The references being followed, each with the level of the value that it applies to.
    open: Vec<(&'a str, usize)>,
    recursive: IndexSet<&'a str>,
    nesting: usize,
    room: usize,
    /// References let a small file ask for the same costly work over and over.
    deadline: Instant,
}

impl<'a> Converter<'a> {
    pub fn new(document: &'a Value, detail: Detail, deadline: Instant) -> Self {
        let (open, recursive) = (Vec::new(), IndexSet::new());
        Self { document, detail, open, recursive, nesting: 0, room: ROOM, deadline }
    }

    pub fn convert(&mut self, schema: &'a Value) -> Result<Value, Unusable> {
        let mut converted = self.schema(schema, 0)?.into();
        drop_read_only(&mut converted);
        Ok(converted)
    }

    /// The `$defs` that the converted schemas refer to.
    pub fn definitions(mut self) -> Result<Keywords, Unusable> {
        let mut definitions = Keywords::new();
        while let Some(&reference) = self.recursive.get_index(definitions.len()) {
            self.open = vec![(reference, 0)];
            let schema = self.convert(resolve(self.document, reference)?)?;
            definitions.insert(definition_name(reference, definitions.len()), schema);
        }
        Ok(definitions)
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Unusable> {
        self.room = self.room.checked_sub(bytes + COST_OF_A_KEYWORD).ok_or(Unusable::TooLarge)?;
        if Instant::now() < self.deadline { Ok(()) } else { Err(Unusable::TooLarge) }
    }

    fn schema(&mut self, schema: &'a Value, level: usize) -> Result<Keywords, Unusable> {
        self.spend(0)?;
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Unusable::TooLarge);
        }
        let mut merged = Keywords::new();
        if let Some(reference) = schema["$ref"].as_str() {
            merged = self.reference(reference, level)?;
        }
        // As one schema, so that `readOnly` in one part reaches `required` in another.
        for part in items(&schema["allOf"]) {
            merge(&mut merged, self.schema(part, level)?);
        }
        merge(&mut merged, self.own_keywords(schema, level)?);
        self.nesting -= 1;
        Ok(if schema["nullable"] == true { or_null(merged) } else { merged })
    }

    fn reference(&mut self, reference: &'a str, level: usize) -> Result<Keywords, Unusable> {
        let target = resolve(self.document, reference)?;
        match self.open.iter().rfind(|(open, _)| *open == reference) {
            // A parent that lists its children, each of which includes it, adds nothing again.
            Some(&(_, at)) if at == level => Ok(Keywords::new()),
            Some(_) if level < self.detail.levels => {
                let (index, _) = self.recursive.insert_full(reference);
                let pointer = format!("#/$defs/{}", definition_name(reference, index));
                Ok(Keywords::from_iter([("$ref".into(), pointer.into())]))
            }
            _ => {
                self.open.push((reference, level));
                let converted = self.schema(target, level)?;
                self.open.pop();
                Ok(converted)
            }
        }
    }

    fn own_keywords(&mut self, schema: &'a Value, level: usize) -> Result<Keywords, Unusable> {
        let goes_deeper = level < self.detail.levels;
        let mut kept = Keywords::new();
        for (keyword, value) in members(schema) {
            self.spend(value.as_array().map_or(0, Vec::len))?;
            let (keyword, value) = match (keyword.as_str(), value) {
                // Its forms often overlap, and a `discriminator` tells them apart.
                ("oneOf" | "anyOf", Value::Array(forms)) if !forms.is_empty() => {
                    ("anyOf", self.each(forms, level)?)
                }
                ("properties", Value::Object(named)) if goes_deeper => {
                    let mut properties = Keywords::new();
                    for (name, inner) in named {
                        self.spend(name.len())?;
                        properties.insert(name.clone(), self.schema(inner, level + 1)?.into());
                    }
                    ("properties", properties.into())
                }
                ("prefixItems", Value::Array(each)) if goes_deeper && !each.is_empty() => {
                    ("prefixItems", self.each(each, level + 1)?)
                }
                ("additionalProperties", _) if schema.get("patternProperties").is_some() => {
                    continue;
                }
                (name @ ("items" | "additionalProperties"), _) if goes_deeper => match value {
                    Value::Bool(_) => (name, value.clone()),
                    _ => (name, self.schema(value, level + 1)?.into()),
                },
                ("required", Value::Array(names)) if goes_deeper => {
                    let names: IndexSet<_> = names.iter().filter_map(Value::as_str).collect();
                    ("required", self.paid_for(names.into_iter().collect())?)
                }
                ("description", Value::String(text)) if level <= self.detail.described_levels => {
                    ("description", self.paid_for(description(text))?)
                }
                ("pattern", Value::String(_)) if self.detail.has_patterns => {
                    ("pattern", self.paid_for(value.clone())?)
                }
                // In 3.0 these are flags on the other bounds.
                (name @ "exclusiveMinimum", Value::Bool(true)) if schema["minimum"].is_number() => {
                    (name, schema["minimum"].clone())
                }
                (name @ "exclusiveMaximum", Value::Bool(true)) if schema["maximum"].is_number() => {
                    (name, schema["maximum"].clone())
                }
                (name, _) if is_kept_as_it_is(name, value) => (name, self.paid_for(value.clone())?),
                _ => continue,
            };
            kept.insert(keyword.into(), value);
        }
        Ok(kept)
    }

    fn each(&mut self, schemas: &'a [Value], level: usize) -> Result<Value, Unusable> {
        schemas.iter().map(|schema| self.schema(schema, level).map(Value::from)).collect()
    }

    fn paid_for(&mut self, value: Value) -> Result<Value, Unusable> {
        self.spend(value.to_string().len())?;
        Ok(value)
    }
}

pub(super) fn description(text: &str) -> Value {
    clip(text, MAX_DESCRIPTION_BYTES).trim().into()
}

fn is_kept_as_it_is(keyword: &str, value: &Value) -> bool {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    match keyword {
        "type" => is_type(value) || (value.get(0).is_some() && items(value).all(is_type)),
        "enum" => value.get(0).is_some(),
        "const" | "default" => true,
        "format" | "contentMediaType" | "contentEncoding" => value.is_string(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            value.is_u64()
        }
        "uniqueItems" | "readOnly" => *value == true,
        _ => false,
    }
}

fn definition_name(reference: &str, index: usize) -> String {
    let last = reference.rsplit('/').next().unwrap_or_default();
    let word: String = last.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    format!("{word}_{index}")
}

/// Of two values for one keyword the later stays, which is never stricter than both together.
fn merge(merged: &mut Keywords, more: Keywords) {
    for (keyword, value) in more {
        match (keyword.as_str(), merged.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, schema) in more {
                    match (known.get_mut(&name), schema) {
                        (Some(Value::Object(known)), Value::Object(more)) => merge(known, more),
                        (_, schema) => drop(known.insert(name, schema)),
                    }
                }
            }
            ("required", Some(Value::Array(known)), Value::Array(mut more)) => {
                more.retain(|name| !known.contains(name));
                known.extend(more);
            }
            (_, _, value) => drop(merged.insert(keyword, value)),
        }
    }
}

/// 3.0's `nullable`.
fn or_null(mut schema: Keywords) -> Keywords {
    if ["$ref", "anyOf", "const"].iter().any(|keyword| schema.contains_key(*keyword)) {
        let outer = ["description", "readOnly"].map(|keyword| schema.shift_remove_entry(keyword));
        let either = ("anyOf".into(), json!([schema, {"type": "null"}]));
        return outer.into_iter().flatten().chain([either]).collect();
    }
    if let Some(name @ Value::String(_)) = schema.get_mut("type") {
        *name = json!([name.take()]);
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(allowed)) = schema.get_mut(keyword)
            && !allowed.contains(&null)
        {
            allowed.push(null);
        }
    }
    schema
}

/// Takes out the properties that only the service sets.
fn drop_read_only(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.shift_remove("readOnly");
    let mut dropped = Vec::new();
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.retain(|name, property| {
            let is_read_only = property["readOnly"] == true;
            dropped.extend(is_read_only.then(|| Value::from(name.as_str())));
            !is_read_only
        });
    }
    if let Some(Value::Array(required)) = keywords.get_mut("required") {
        required.retain(|name| !dropped.contains(name));
    }
    for (name, value) in keywords {
        match (Keyword::of(name), value) {
            (Some(Keyword { is_map: true, .. }), Value::Object(named)) => {
                named.values_mut().for_each(drop_read_only);
            }
            (Some(_), Value::Array(listed)) => listed.iter_mut().for_each(drop_read_only),
            (Some(_), one) => drop_read_only(one),
            (None, _) => {}
        }
    }
}

/// The schema and each of its forms, such as the one beside `null`.
pub(super) fn forms(schema: &Value) -> Vec<&Value> {
    [schema].into_iter().chain(items(&schema["anyOf"]).flat_map(forms)).collect()
}

/// The properties that any of its forms declares.
pub(super) fn field_names(schema: &Value) -> impl Iterator<Item = &String> {
    forms(schema).into_iter().flat_map(|form| members(&form["properties"])).map(|(name, _)| name)
}

/// Adds a sentence to the schema's description.
pub(super) fn add_note(schema: &mut Value, note: &str) {
    let before = schema["description"].as_str().unwrap_or_default();
    schema["description"] = format!("{before} {note}").trim_start().into();
}
