//! What a tool is and what a call returns. Nothing here runs a guest.

mod catalog;
mod declare;
mod error;
mod foreign;
mod kept;
pub(crate) mod keywords;
pub(crate) mod manifest;
mod output;
mod pager;
mod pattern_cost;
pub(crate) mod portable;
pub(crate) mod schema;
mod schema_cost;
mod signature;
pub(crate) mod text;
pub(crate) mod wildcard;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use catalog::Catalog;
pub use declare::Format;
pub use error::{ErrorCode, ToolError};
pub(crate) use error::{MAX_ERROR_TEXT_BYTES, names_meant};
pub(crate) use foreign::portable_name;
pub(crate) use kept::ResultStore;
pub(crate) use output::base64_text;
pub use output::{Content, Output};
pub use pager::Pager;

/// The plugin name that built-in tools have.
pub(crate) const BUILT_IN: &str = "toolcell";

/// What a plugin says that a tool does to the world. It can only make the host stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Effect {
    /// Changes nothing.
    ReadOnly,
    /// Changes something.
    Writes,
    /// Changes something that cannot be undone. Needs approval unless the policy says otherwise.
    Destructive,
}

impl Effect {
    /// The name that the WIT interface gives this effect.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Writes => "writes",
            Self::Destructive => "destructive",
        }
    }
}

/// A tool as it is offered: what its plugin declares, with its policy applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tool {
    /// The advertised name: the tool's own, or `PLUGIN__TOOL` where two plugins share one.
    pub name: String,
    /// The name that the plugin gives it.
    pub own_name: String,
    /// The plugin's file name, less its ending, such as `.wasm`.
    pub plugin: String,
    /// The policy's description if it has one, else the plugin's.
    pub description: String,
    /// JSON Schema of the arguments.
    pub input_schema: Arc<Value>,
    /// JSON Schema of the JSON that a call returns.
    pub output_schema: Option<Arc<Value>>,
    /// A second JSON Schema, from the policy, that arguments must also pass.
    pub argument_rules: Option<Arc<Value>>,
    /// Sample arguments.
    pub examples: Vec<Value>,
    /// What the plugin says that the tool does. One that may call other tools is taken to write.
    pub effect: Effect,
    /// The tool says that it only reads, and its policy lets it do no more. Or its policy has
    /// `read_only = true`.
    pub read_only: bool,
    /// The policy grants some network access, or calls to other tools.
    pub uses_network: bool,
    /// Each call waits for approval.
    pub needs_approval: bool,
    /// Its policy has `approval = "changes"`: a call waits when it first tries to change something.
    #[serde(default, skip_serializing_if = "crate::util::is_default")]
    pub changes_need_approval: bool,
}

impl Tool {
    /// A tool of your own, to declare beside a toolbox's. It belongs to no plugin, is taken to
    /// write, and needs no approval; set the fields to say otherwise.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
    ) -> Self {
        let name = name.into();
        Self {
            own_name: name.clone(),
            name,
            plugin: String::new(),
            description: description.into(),
            input_schema: input_schema.into(),
            output_schema: None,
            argument_rules: None,
            examples: Vec::new(),
            effect: Effect::Writes,
            read_only: false,
            uses_network: false,
            needs_approval: false,
            changes_need_approval: false,
        }
    }

    /// Whether both are the same plugin's same tool, though a reload has renamed or changed it.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.plugin == other.plugin && self.own_name == other.own_name
    }

    pub(crate) fn built_in(
        name: &str,
        description: &str,
        parameters: Value,
        required: &[&str],
    ) -> Self {
        let schema = json!({"type": "object", "properties": parameters, "required": required});
        Self {
            own_name: name.rsplit("__").next().unwrap_or(name).into(),
            plugin: BUILT_IN.into(),
            effect: Effect::ReadOnly,
            read_only: true,
            ..Self::new(name, description, schema)
        }
    }
}

/// Whether every provider accepts this as a tool's name.
pub(crate) fn is_portable_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(is_name_char)
}

/// Whether every provider accepts this as a parameter's name. Anthropic is the strictest.
pub(crate) fn is_portable_parameter(name: &str) -> bool {
    name.len() <= 64 && name.chars().all(is_parameter_char)
}

pub(crate) fn is_parameter_char(c: char) -> bool {
    is_name_char(c) || c == '.'
}

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
