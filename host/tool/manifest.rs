//! What a plugin says about itself, and the bounds on that.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::Schema;
use super::text::clip;
use super::{Effect, is_portable_name};

pub(crate) const MAX_TOOLS: usize = 256;
pub(crate) const MAX_DESCRIPTION_BYTES: usize = 16 * 1024;
const MAX_EXAMPLES: usize = 16;
const MAX_JSON_BYTES: usize = 64 * 1024;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub version: String,
    pub tools: Vec<DeclaredTool>,
    pub requested_policy: Option<String>,
    /// Interfaces, as WIT names them.
    pub imports: Vec<String>,
    /// Exports that are not offered as tools, each with its reason.
    pub skipped: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DeclaredTool {
    pub name: String,
    pub description: String,
    pub input: Schema,
    pub output: Option<Schema>,
    pub examples: Vec<Value>,
    pub effect: Effect,
}

impl Manifest {
    pub fn check_tool_count(count: usize) -> Result<(), String> {
        if count > MAX_TOOLS {
            return Err(format!("it declares {count} tools, and the limit is {MAX_TOOLS}"));
        }
        Ok(())
    }

    pub fn check(&self) -> Result<(), String> {
        let mut seen = HashSet::new();
        let mut patterns = 0;
        for tool in &self.tools {
            let name = clip(&tool.name, 80);
            if !seen.insert(&tool.name) {
                return Err(format!("it declares the tool `{name}` twice"));
            }
            tool.check(&mut patterns).map_err(|fault| format!("tool `{name}`: {fault}"))?;
        }
        Ok(())
    }
}

impl DeclaredTool {
    pub fn check(&self, patterns: &mut usize) -> Result<(), String> {
        if !is_portable_name(&self.name) || self.name.contains("__") {
            return Err("a name is 1 to 64 ASCII letters, digits, `_` and `-`, starts with a \
                        letter or `_`, and has no `__`"
                .into());
        }
        if self.description.len() > MAX_DESCRIPTION_BYTES {
            return Err(format!("its description is over {MAX_DESCRIPTION_BYTES} bytes"));
        }
        if self.examples.len() > MAX_EXAMPLES {
            return Err(format!("it has more than {MAX_EXAMPLES} examples"));
        }
        if self.input.value.get("type").and_then(Value::as_str) != Some("object") {
            return Err("its input schema must have `\"type\": \"object\"` at its root".into());
        }
        self.input.check(patterns).map_err(|fault| format!("its input schema {fault}"))?;
        let Some(output) = &self.output else { return Ok(()) };
        output.check(patterns).map_err(|fault| format!("its output schema {fault}"))
    }
}

/// Parses a schema or an example that a plugin supplied.
pub(crate) fn parse_json(what: &str, text: &str) -> Result<Value, String> {
    if text.len() > MAX_JSON_BYTES {
        return Err(format!("{what} is over {MAX_JSON_BYTES} bytes"));
    }
    let value =
        serde_json::from_str(text).map_err(|error| format!("{what} is not valid JSON: {error}"))?;
    if is_too_deep(&value) {
        return Err(format!("{what} is nested too deeply"));
    }
    Ok(value)
}

/// JSON parsers stop at 128 levels, and a value must still be read once a log has wrapped it.
pub(crate) const MAX_DEPTH: usize = 100;

pub(crate) fn is_too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => {
                levels == 0 || items.iter().any(|item| exceeds(item, levels - 1))
            }
            Value::Object(fields) => {
                levels == 0 || fields.values().any(|field| exceeds(field, levels - 1))
            }
            _ => false,
        }
    }
    exceeds(value, MAX_DEPTH)
}
