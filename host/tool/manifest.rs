//! What a plugin says about itself, and the bounds on that.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::{Schema, SchemaError};
use super::text::clip;
use super::{Effect, is_portable_name};

pub(crate) const MAX_TOOLS: usize = 256;
pub(crate) const MAX_DESCRIPTION_BYTES: usize = 16 * 1024;
const MAX_EXAMPLES: usize = 16;
const MAX_JSON_BYTES: usize = 64 * 1024;

/// Why a manifest is refused. Its text calls the plugin "it".
#[derive(Debug, thiserror::Error)]
pub(crate) enum ManifestError {
    #[error("it declares {0} tools, and the limit is {MAX_TOOLS}")]
    TooManyTools(usize),
    #[error("it exports more than {MAX_TOOLS} functions")]
    TooManyFunctions,
    #[error("it declares the tool `{0}` twice")]
    Duplicate(String),
    #[error("tool `{name}`: {cause}")]
    Tool { name: String, cause: DeclarationError },
    #[error(transparent)]
    OnlyTool(DeclarationError),
}

/// Why one tool of a manifest is refused. Its text calls the tool "it".
#[derive(Debug, thiserror::Error)]
pub(crate) enum DeclarationError {
    #[error(
        "a name is 1 to 64 ASCII letters, digits, `_` and `-`, starts with a letter or `_`, and has no `__`"
    )]
    Name,
    #[error("its description is over {MAX_DESCRIPTION_BYTES} bytes")]
    LongDescription,
    #[error("it has more than {MAX_EXAMPLES} examples")]
    TooManyExamples,
    #[error("its input schema must have `\"type\": \"object\"` at its root")]
    InputNotAnObject,
    #[error("its input schema {0}")]
    InputSchema(SchemaError),
    #[error("its output schema {0}")]
    OutputSchema(SchemaError),
    #[error("{0} is over {MAX_JSON_BYTES} bytes")]
    LongJson(&'static str),
    #[error("{0} is not valid JSON: {1}")]
    InvalidJson(&'static str, serde_json::Error),
    #[error("{0} is nested too deeply")]
    DeepJson(&'static str),
}

/// What a plugin was built as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    #[default]
    Toolcell,
    Typed,
    Program,
    Extism,
    IronClaw,
    OpenApi,
    Mcp,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Toolcell => "toolcell plugin",
            Self::Typed => "WIT component",
            Self::Program => "WASI program",
            Self::Extism => "Extism plugin",
            Self::IronClaw => "IronClaw tool",
            Self::OpenApi => "OpenAPI description",
            Self::Mcp => "MCP server",
        }
    }

    /// Whether it was made for another host. Version 0.1.0 left such files out.
    pub fn is_foreign(self) -> bool {
        !matches!(self, Self::Toolcell | Self::Typed)
    }
}

/// A plugin's tools as it declares them, before any policy applies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub kind: Kind,
    /// It has one tool, which takes the plugin's name.
    pub is_nameless: bool,
    pub version: String,
    pub tools: Vec<DeclaredTool>,
    pub requested_policy: Option<String>,
    /// Interfaces, as WIT names them.
    pub imports: Vec<String>,
    /// Exports that are not offered as tools, each with its reason.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DeclaredTool {
    pub name: String,
    /// What the guest calls it, where that may not be a name that providers take.
    pub id: Option<String>,
    pub description: String,
    pub input: Schema,
    pub output: Option<Schema>,
    pub examples: Vec<Value>,
    pub effect: Effect,
    /// It runs Python that the model wrote, and what it prints is for the model.
    #[serde(default)]
    pub runs_scripts: bool,
}

impl Manifest {
    pub fn check_tool_count(count: usize) -> Result<(), ManifestError> {
        if count > MAX_TOOLS {
            return Err(ManifestError::TooManyTools(count));
        }
        Ok(())
    }

    /// Refuses a manifest whose tools, names or schemas the host cannot safely work with. The size of
    /// a schema is bounded earlier, by [`parse_json`].
    pub fn check(&self) -> Result<(), ManifestError> {
        Self::check_tool_count(self.tools.len())?;
        let mut seen = HashSet::new();
        let mut patterns = 0;
        for tool in &self.tools {
            let name = clip(&tool.name, 80).into_owned();
            if !seen.insert(&tool.name) {
                return Err(ManifestError::Duplicate(name));
            }
            tool.check(&mut patterns).map_err(|cause| ManifestError::Tool { name, cause })?;
        }
        Ok(())
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }
}

impl DeclaredTool {
    /// `patterns` counts the regular expressions of the whole manifest, which share a limit.
    pub fn check(&self, patterns: &mut usize) -> Result<(), DeclarationError> {
        if !is_portable_name(&self.name) || self.name.contains("__") {
            return Err(DeclarationError::Name);
        }
        if self.description.len() > MAX_DESCRIPTION_BYTES {
            return Err(DeclarationError::LongDescription);
        }
        if self.examples.len() > MAX_EXAMPLES {
            return Err(DeclarationError::TooManyExamples);
        }
        if self.input.value.get("type").and_then(Value::as_str) != Some("object") {
            return Err(DeclarationError::InputNotAnObject);
        }
        self.input.check(patterns).map_err(DeclarationError::InputSchema)?;
        let Some(output) = &self.output else { return Ok(()) };
        output.check(patterns).map_err(DeclarationError::OutputSchema)
    }
}

/// Parses a schema or an example that a plugin supplied. `what` names it in an error.
pub(crate) fn parse_json(what: &'static str, text: &str) -> Result<Value, DeclarationError> {
    if text.len() > MAX_JSON_BYTES {
        return Err(DeclarationError::LongJson(what));
    }
    let value =
        serde_json::from_str(text).map_err(|error| DeclarationError::InvalidJson(what, error))?;
    if is_too_deep(&value) {
        return Err(DeclarationError::DeepJson(what));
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
