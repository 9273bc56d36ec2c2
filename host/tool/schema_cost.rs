//! Upper bounds on the work of validation. A plugin writes both its schemas and its output, and
//! the validator cannot be interrupted, so the work is estimated before it starts.

use serde_json::{Map, Value};

use super::schema::SchemaError;

/// A step is roughly one byte or one comparison.
const MAX_STEPS: u64 = 100_000_000;
const STEPS_PER_VISIT: u64 = 20;
pub(super) const MAX_JSON_DEPTH: usize = 48;
/// Subschemas entered on the way to one value; this bounds the validator's stack.
const MAX_NESTING: usize = 256;
const MAX_EXPANDED_SUBSCHEMAS: u64 = 20_000;
pub(super) const MAX_PATTERNS: usize = 256;
pub(super) const MAX_BACKTRACKS: u64 = 10_000;

/// Which part of a value the subschemas under a keyword apply to.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    Same,
    NamedProperty,
    Children,
}

fn subschemas<'a>(keyword: &str, value: &'a Value) -> Option<(Target, Vec<&'a Value>)> {
    let named = || value.as_object().into_iter().flat_map(Map::values).collect();
    let listed = || value.as_array().map_or_else(|| vec![value], |list| list.iter().collect());
    Some(match keyword {
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => (Target::Same, listed()),
        "dependentSchemas" | "dependencies" => (Target::Same, named()),
        "properties" => (Target::NamedProperty, named()),
        "patternProperties" => (Target::Children, named()),
        "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames" => (Target::Children, listed()),
        _ => return None,
    })
}

pub(super) fn resolve<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    let pointer = reference.as_str()?.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?)
}

/// The `unevaluated` keywords make the validator run their siblings again.
fn repeats(schema: &Map<String, Value>) -> u64 {
    if schema.keys().any(|keyword| keyword.starts_with("unevaluated")) { 3 } else { 1 }
}

/// Refuses a schema whose cost [`steps`] could not bound, or which is costly to compile.
pub(super) fn check_shape(root: &Value, patterns: &mut usize) -> Result<(), SchemaError> {
    if depth(root) > MAX_JSON_DEPTH {
        return Err(SchemaError::TooDeep);
    }
    let mut shape = Shape { root, budget: MAX_EXPANDED_SUBSCHEMAS, path: Vec::new(), patterns };
    shape.expand(root, 0, 1)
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
    patterns: &'a mut usize,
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
                "pattern" => *self.patterns += 1,
                "patternProperties" => *self.patterns += children(value).count(),
                _ => {}
            }
            if *self.patterns > MAX_PATTERNS {
                return Err(SchemaError::TooManyPatterns);
            }
            if let Some((target, inner)) = subschemas(keyword, value) {
                let level = level + usize::from(target != Target::Same);
                inner.into_iter().try_for_each(|inner| self.expand(inner, level, weight))?;
            }
        }
        self.path.pop();
        Ok(())
    }
}

/// A bound on the steps that validating `instance` takes, or `None` if it is over the limit.
pub(super) fn steps(root: &Value, instance: &Value) -> Option<u64> {
    let mut meter = Meter { root, left: MAX_STEPS };
    meter.visit(root, instance, 0, 1)?;
    Some(MAX_STEPS - meter.left)
}

struct Meter<'a> {
    root: &'a Value,
    left: u64,
}

impl Meter<'_> {
    fn charge(&mut self, steps: u64, weight: u64) -> Option<()> {
        self.left = self.left.checked_sub(steps.saturating_mul(weight))?;
        Some(())
    }

    fn visit(&mut self, node: &Value, instance: &Value, nesting: usize, weight: u64) -> Option<()> {
        self.charge(STEPS_PER_VISIT, weight)?;
        let Some(schema) = node.as_object() else { return Some(()) };
        if nesting > MAX_NESTING {
            return None;
        }
        let (nesting, weight) = (nesting + 1, weight.saturating_mul(repeats(schema)));
        for (keyword, value) in schema {
            self.charge(1 + keyword_steps(keyword, value, instance), weight)?;
            if keyword == "$ref" {
                self.visit(resolve(self.root, value)?, instance, nesting, weight)?;
            }
            let Some((target, inner)) = subschemas(keyword, value) else { continue };
            self.charge(inner.len() as u64, weight)?;
            if target == Target::NamedProperty {
                for (name, child) in instance.as_object().into_iter().flatten() {
                    self.visit(&value[name], child, nesting, weight)?;
                }
                continue;
            }
            for inner in inner {
                if target == Target::Same {
                    self.visit(inner, instance, nesting, weight)?;
                } else if keyword == "propertyNames" {
                    for name in instance.as_object().into_iter().flat_map(Map::keys) {
                        self.charge(name.len() as u64, weight)?;
                        self.visit(inner, &name.as_str().into(), nesting, weight)?;
                    }
                } else {
                    children(instance)
                        .try_for_each(|child| self.visit(inner, child, nesting, weight))?;
                }
            }
        }
        Some(())
    }
}

/// The steps of a keyword that reads more than a constant amount.
fn keyword_steps(keyword: &str, value: &Value, instance: &Value) -> u64 {
    let text = instance.as_str().unwrap_or_default();
    let steps = match keyword {
        "enum" | "const" | "required" | "dependentRequired" | "dependencies" => bytes(value),
        "uniqueItems" => bytes(instance).saturating_mul(8),
        "minLength" | "maxLength" | "contentEncoding" | "contentMediaType" => text.len() as u64,
        "pattern" => match_steps(value.as_str().unwrap_or_default(), text.len()),
        "patternProperties" => {
            let names = instance.as_object().into_iter().flat_map(Map::keys);
            let length = names.map(|name| name.len() + 1).sum();
            let patterns = value.as_object().into_iter().flat_map(Map::keys);
            patterns.map(|pattern| match_steps(pattern, length)).fold(0, u64::saturating_add)
        }
        _ => 0,
    };
    steps.min(MAX_STEPS)
}

fn bytes(value: &Value) -> u64 {
    let names = value.as_object().into_iter().flat_map(Map::keys).map(String::len);
    let own = 1 + value.as_str().map_or(0, str::len) + names.sum::<usize>();
    own as u64 + children(value).map(bytes).sum::<u64>()
}

/// Matching is linear in the text and in the pattern with its counted repeats written out.
/// Look-arounds and back-references may scan the text again from each position.
fn match_steps(pattern: &str, text_length: usize) -> u64 {
    let (mut total, mut last, mut rescans) = (0u64, 0u64, false);
    let mut groups = Vec::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        match c {
            '(' => {
                rescans |= rest.starts_with('?') && !rest.starts_with("?:");
                groups.push(std::mem::take(&mut total));
                continue;
            }
            ')' => (last, total) = (total, groups.pop().unwrap_or(0)),
            '{' => {
                let bounds = rest.split(|c: char| c != ',' && !c.is_ascii_digit()).next();
                let counts = bounds.unwrap_or_default().split(',').filter_map(|n| n.parse().ok());
                last = last.saturating_mul(counts.max().unwrap_or(1));
                total = total.saturating_add(last);
                chars = rest.trim_start_matches(|c: char| c == ',' || c.is_ascii_digit()).chars();
                continue;
            }
            '}' => continue,
            '[' => {
                while let Some(member) = chars.next().filter(|&member| member != ']') {
                    if member == '\\' {
                        chars.next();
                    }
                }
                last = 1;
            }
            '\\' => {
                rescans |= matches!(chars.next(), Some('1'..='9' | 'k' | 'b' | 'B'));
                last = 1;
            }
            _ => last = 1,
        }
        total = total.saturating_add(last);
    }
    let length = text_length as u64 + 1;
    let passes = if rescans { length.min(MAX_BACKTRACKS) } else { 1 };
    total.saturating_mul(length).saturating_mul(passes).saturating_add(pattern.len() as u64)
}
