//! Upper bounds on the work of validation. A plugin writes both its schemas and its output, and
//! the validator cannot be interrupted, so the work is estimated before it starts.

use std::borrow::Cow;
use std::collections::HashMap;

use jsonschema::json::{Array, Json, JsonText, JsonTextNode, Node, Object};
use serde_json::{Map, Value};

use super::keywords::{Keyword, Target, resolve};
use super::pattern_cost::{Backtracking, Pattern};
use super::schema::SchemaError;

/// A step is roughly one byte or one comparison.
const BASE_STEPS: u64 = 100_000_000;
const STEPS_PER_BYTE: u64 = 100;
const STEPS_PER_VISIT: u64 = 20;
pub(super) const MAX_JSON_DEPTH: usize = 48;
/// Subschemas entered on the way to one value; this bounds the validator's stack.
const MAX_NESTING: usize = 256;
const MAX_EXPANDED_SUBSCHEMAS: u64 = 20_000;
pub(super) const MAX_PATTERNS: usize = 256;

/// The steps that checking a value of this size may take.
pub(super) fn budget(bytes: usize) -> u64 {
    BASE_STEPS + STEPS_PER_BYTE * bytes as u64
}

/// A schema's patterns by their text, each parsed once.
pub(super) type Patterns = HashMap<String, Pattern>;

/// The `unevaluated` keywords make the validator run their siblings again.
fn repeats(schema: &Map<String, Value>) -> u64 {
    if schema.keys().any(|keyword| keyword.starts_with("unevaluated")) { 3 } else { 1 }
}

/// Refuses a schema whose cost a [`Meter`] could not bound, or which is costly to compile.
pub(super) fn check_shape(root: &Value, count: &mut usize) -> Result<Patterns, SchemaError> {
    if depth(root) > MAX_JSON_DEPTH {
        return Err(SchemaError::TooDeep);
    }
    let (path, patterns) = (Vec::new(), Patterns::new());
    let mut shape = Shape { root, budget: MAX_EXPANDED_SUBSCHEMAS, path, patterns, count };
    shape.expand(root, 0, 1)?;
    Ok(shape.patterns)
}

fn depth(value: &Value) -> usize {
    1 + children(value).map(depth).max().unwrap_or(0)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let items = value.as_array().into_iter().flatten();
    items.chain(value.as_object().into_iter().flat_map(Map::values))
}

struct Shape<'a> {
    root: &'a Value,
    budget: u64,
    /// The subschemas being expanded, each with the depth of the value that it applies to.
    path: Vec<(&'a Value, usize)>,
    patterns: Patterns,
    /// How many patterns the schemas that share a limit have.
    count: &'a mut usize,
}

impl<'a> Shape<'a> {
    fn expand(&mut self, node: &'a Value, level: usize, weight: u64) -> Result<(), SchemaError> {
        let Some(schema) = node.as_object() else { return Ok(()) };
        // Recursion is fine when it goes down into the value, which ends.
        if self.path.iter().any(|&(outer, at)| std::ptr::eq(outer, node) && at < level) {
            return Ok(());
        }
        let weight = weight.saturating_mul(repeats(schema));
        if self.path.len() >= MAX_NESTING / 2 || weight > self.budget {
            return Err(SchemaError::TooLarge);
        }
        self.budget -= weight;
        self.path.push((node, level));
        for (keyword, value) in schema {
            match keyword.as_str() {
                "$ref" => {
                    let target = resolve(self.root, value).ok_or(SchemaError::OutsideReference)?;
                    self.expand(target, level, weight)?;
                }
                "$id" | "id" if std::ptr::eq(node, self.root) => {}
                "$id" | "id" | "$dynamicRef" | "$recursiveRef" => {
                    return Err(SchemaError::Unsupported(keyword.clone()));
                }
                "pattern" => self.add_pattern(value.as_str().unwrap_or_default())?,
                "patternProperties" => {
                    let patterns = value.as_object().into_iter().flat_map(Map::keys);
                    for pattern in patterns {
                        self.add_pattern(pattern)?;
                    }
                }
                _ => {}
            }
            if let Some(inner) =
                Keyword::of(keyword).filter(|inner| inner.target != Target::Nothing)
            {
                let level = level + usize::from(inner.target != Target::Same);
                for schema in inner.schemas(value) {
                    self.expand(schema, level, weight)?;
                }
            }
        }
        self.path.pop();
        Ok(())
    }

    /// One that does not parse is left for the validator to refuse.
    fn add_pattern(&mut self, text: &str) -> Result<(), SchemaError> {
        *self.count += 1;
        if *self.count > MAX_PATTERNS {
            return Err(SchemaError::TooManyPatterns);
        }
        self.patterns.extend(Pattern::parse(text).map(|pattern| (text.to_owned(), pattern)));
        Ok(())
    }
}

/// Adds up the steps that validating one value takes.
pub(super) struct Meter<'a> {
    pub root: &'a Value,
    pub patterns: &'a Patterns,
    pub backtracking: Backtracking,
    pub left: u64,
    pub visits: u64,
}

impl Meter<'_> {
    /// How often a subschema meets a part of the value, or `None` if the steps are more than are left.
    pub fn visits(mut self, instance: JsonTextNode<'_>) -> Option<u64> {
        self.visit(self.root, instance, 0, 1)?;
        Some(self.visits)
    }

    fn charge(&mut self, steps: u64, weight: u64) -> Option<()> {
        self.left = self.left.checked_sub(steps.saturating_mul(weight))?;
        Some(())
    }

    fn visit(
        &mut self,
        node: &Value,
        instance: JsonTextNode<'_>,
        nesting: usize,
        weight: u64,
    ) -> Option<()> {
        self.charge(STEPS_PER_VISIT, weight)?;
        self.visits += weight;
        let Some(schema) = node.as_object() else { return Some(()) };
        if nesting > MAX_NESTING {
            return None;
        }
        let (nesting, weight) = (nesting + 1, weight.saturating_mul(repeats(schema)));
        for (name, value) in schema {
            self.charge(self.keyword_steps(name, value, instance).saturating_add(1), weight)?;
            if name == "$ref" {
                self.visit(resolve(self.root, value)?, instance, nesting, weight)?;
            }
            if let Some(keyword) = Keyword::of(name) {
                self.visit_inner(keyword, value, instance, nesting, weight)?;
            }
        }
        Some(())
    }

    fn visit_inner(
        &mut self,
        keyword: Keyword,
        value: &Value,
        instance: JsonTextNode<'_>,
        nesting: usize,
        weight: u64,
    ) -> Option<()> {
        match keyword.target {
            Target::Nothing => {}
            Target::NamedProperty => {
                self.charge(value.as_object().map_or(0, Map::len) as u64, weight)?;
                for (name, child) in members(instance) {
                    self.charge(name.len() as u64, weight)?;
                    self.visit(&value[&*name], child, nesting, weight)?;
                }
            }
            Target::Same => {
                for inner in keyword.schemas(value) {
                    self.visit(inner, instance, nesting, weight)?;
                }
            }
            Target::PropertyNames => {
                for (name, _) in members(instance) {
                    self.charge(name.len() as u64, weight)?;
                    let visit = |name: JsonTextNode<'_>| self.visit(value, name, nesting, weight);
                    JsonText::with_string_node(&mut Default::default(), &name, visit)?;
                }
            }
            Target::Children => {
                for inner in keyword.schemas(value) {
                    self.charge(1, weight)?;
                    for child in instance_children(instance) {
                        self.visit(inner, child, nesting, weight)?;
                    }
                }
            }
        }
        Some(())
    }

    /// The steps of a keyword that reads more than a constant amount.
    fn keyword_steps(&self, keyword: &str, value: &Value, instance: JsonTextNode<'_>) -> u64 {
        let text_bytes = || instance.as_string().map_or(0, |text| text.len());
        let name_bytes = || members(instance).map(|(name, _)| name.len() + 1).sum::<usize>();
        match keyword {
            "enum" | "const" => bytes(value) + text_bytes() as u64,
            // Each name is looked for among all of the object's.
            "required" | "dependentRequired" | "dependentSchemas" | "dependencies" => {
                let names = children(value).map(|inner| 1 + children(inner).count()).sum::<usize>();
                bytes(value) + names as u64 * members(instance).count() as u64 + name_bytes() as u64
            }
            "additionalProperties" | "unevaluatedProperties" => name_bytes() as u64,
            "uniqueItems" => instance_bytes(instance).saturating_mul(8),
            "minLength" | "maxLength" | "contentEncoding" | "contentMediaType" => {
                text_bytes() as u64
            }
            "pattern" => self.match_steps(
                value.as_str().unwrap_or_default(),
                &instance.as_string().unwrap_or_default(),
            ),
            "patternProperties" => {
                let patterns = value.as_object().into_iter().flat_map(Map::keys);
                let each = |pattern: &String| {
                    let steps =
                        members(instance).map(|(name, _)| self.match_steps(pattern, name.as_ref()));
                    steps.fold(1, u64::saturating_add)
                };
                patterns.map(each).fold(0, u64::saturating_add)
            }
            _ => 0,
        }
    }

    fn match_steps(&self, pattern: &str, text: &str) -> u64 {
        let Some(parsed) = self.patterns.get(pattern) else { return u64::MAX };
        parsed.steps(text, self.backtracking).saturating_add(pattern.len() as u64)
    }
}

fn members(instance: JsonTextNode<'_>) -> impl Iterator<Item = (Cow<'_, str>, JsonTextNode<'_>)> {
    instance.as_object().into_iter().flat_map(|object| object.members())
}

fn instance_children(instance: JsonTextNode<'_>) -> impl Iterator<Item = JsonTextNode<'_>> {
    let items = instance.as_array().into_iter().flat_map(|array| array.elements());
    items.chain(members(instance).map(|(_, child)| child))
}

fn instance_bytes(instance: JsonTextNode<'_>) -> u64 {
    let names = members(instance).map(|(name, _)| name.len()).sum::<usize>();
    let own = 1 + instance.as_string().map_or(0, |text| text.len()) + names;
    own as u64 + instance_children(instance).map(instance_bytes).sum::<u64>()
}

fn bytes(value: &Value) -> u64 {
    let names = value.as_object().into_iter().flat_map(Map::keys).map(String::len);
    let own = 1 + value.as_str().map_or(0, str::len) + names.sum::<usize>();
    own as u64 + children(value).map(bytes).sum::<u64>()
}
