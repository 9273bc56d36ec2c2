//! The JSON Schema keywords that hold other schemas. Whatever walks a schema goes by this table.

use serde_json::{Map, Value};

/// Which part of a value the schemas under a keyword apply to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Same,
    /// The property that has the schema's name.
    NamedProperty,
    /// Any of its items or properties.
    Children,
    PropertyNames,
    /// None, unless a `$ref` leads there.
    Nothing,
}

#[derive(Clone, Copy)]
pub(crate) struct Keyword {
    pub target: Target,
    /// Its value is an object of schemas by name, and not one schema or a list of them.
    pub is_map: bool,
}

impl Keyword {
    /// `None` for a keyword whose value is no schema, such as `const` or `required`.
    pub fn of(name: &str) -> Option<Self> {
        let (target, is_map) = match name {
            "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => (Target::Same, false),
            "dependentSchemas" | "dependencies" => (Target::Same, true),
            "properties" => (Target::NamedProperty, true),
            "patternProperties" => (Target::Children, true),
            "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains" => {
                (Target::Children, false)
            }
            "additionalProperties" | "unevaluatedProperties" => (Target::Children, false),
            "propertyNames" => (Target::PropertyNames, false),
            "contentSchema" => (Target::Nothing, false),
            "$defs" | "definitions" => (Target::Nothing, true),
            _ => return None,
        };
        Some(Self { target, is_map })
    }

    /// The schemas in this keyword's value.
    pub fn schemas(self, value: &Value) -> Vec<&Value> {
        let held: Vec<_> = match value {
            Value::Object(named) if self.is_map => named.values().collect(),
            Value::Array(listed) => listed.iter().collect(),
            one => vec![one],
        };
        held.into_iter().filter(|held| is_schema(held)).collect()
    }

    /// This keyword's value, with each schema in it replaced.
    pub fn map<'a>(self, value: &'a Value, replace: &mut dyn FnMut(&'a Value) -> Value) -> Value {
        let mut one = |held: &'a Value| if is_schema(held) { replace(held) } else { held.clone() };
        match value {
            Value::Object(named) if self.is_map => {
                named.iter().map(|(name, held)| (name, one(held))).collect()
            }
            Value::Array(listed) => listed.iter().map(one).collect(),
            held => one(held),
        }
    }
}

/// `dependencies` holds lists of names beside its schemas.
fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

/// Whether `test` holds for the schema or any within it. References are not followed.
pub(crate) fn any(schema: &Value, test: &dyn Fn(&Map<String, Value>) -> bool) -> bool {
    let Some(keywords) = schema.as_object() else { return false };
    test(keywords)
        || keywords.iter().any(|(name, value)| {
            Keyword::of(name).is_some_and(|keyword| {
                keyword.schemas(value).into_iter().any(|inner| any(inner, test))
            })
        })
}

/// What a `$ref` into the schema itself points to.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    let pointer = reference.as_str()?.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?)
}
