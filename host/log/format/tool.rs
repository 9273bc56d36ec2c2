//! A tool on offer, as the log stores it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
pub(in crate::log) struct Tool {
    name: String,
    own_name: String,
    plugin: String,
    description: String,
    input_schema: Arc<Value>,
    output_schema: Option<Arc<Value>>,
    argument_rules: Option<Arc<Value>>,
    examples: Vec<Value>,
    effect: Effect,
    read_only: bool,
    uses_network: bool,
    needs_approval: bool,
    #[serde(default, skip_serializing_if = "crate::util::is_default")]
    changes_need_approval: bool,
}

impl From<&crate::Tool> for Tool {
    fn from(tool: &crate::Tool) -> Self {
        Self {
            name: tool.name.clone(),
            own_name: tool.own_name.clone(),
            plugin: tool.plugin.clone(),
            description: tool.description.clone(),
            input_schema: tool.input_schema.clone(),
            output_schema: tool.output_schema.clone(),
            argument_rules: tool.argument_rules.clone(),
            examples: tool.examples.clone(),
            effect: tool.effect.into(),
            read_only: tool.read_only,
            uses_network: tool.uses_network,
            needs_approval: tool.needs_approval,
            changes_need_approval: tool.changes_need_approval,
        }
    }
}

impl From<Tool> for crate::Tool {
    fn from(tool: Tool) -> Self {
        Self {
            name: tool.name,
            own_name: tool.own_name,
            plugin: tool.plugin,
            description: tool.description,
            input_schema: tool.input_schema,
            output_schema: tool.output_schema,
            argument_rules: tool.argument_rules,
            examples: tool.examples,
            effect: tool.effect.into(),
            read_only: tool.read_only,
            uses_network: tool.uses_network,
            needs_approval: tool.needs_approval,
            changes_need_approval: tool.changes_need_approval,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Effect {
    ReadOnly,
    Writes,
    Destructive,
}

impl From<crate::Effect> for Effect {
    fn from(effect: crate::Effect) -> Self {
        match effect {
            crate::Effect::ReadOnly => Self::ReadOnly,
            crate::Effect::Writes => Self::Writes,
            crate::Effect::Destructive => Self::Destructive,
        }
    }
}

impl From<Effect> for crate::Effect {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::ReadOnly => Self::ReadOnly,
            Effect::Writes => Self::Writes,
            Effect::Destructive => Self::Destructive,
        }
    }
}
