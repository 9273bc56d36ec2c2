//! What an IronClaw package says of its module. `add DIR` appends it to the module as a custom
//! section, so that the plugin is one file, and one digest pins all that a model is told.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::backend::PluginError;
use crate::sandbox::binary;
use crate::sandbox::linked::Described;
use crate::tool::manifest::{DeclaredTool, Kind, Manifest};
use crate::tool::text::{clip, size};
use crate::tool::{Effect, portable_name};

/// The number is that of the format.
const SECTION: &str = "toolcell:ironclaw-package@1";
const MAX_BYTES: usize = 4 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Package {
    pub version: String,
    /// Empty if the package leaves it to the module to describe its one tool.
    pub tools: Vec<PackagedTool>,
    /// The HTTP rules that it asks for, as the text of a policy.
    pub rules: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PackagedTool {
    /// Such as `github.get_repo`.
    pub id: String,
    pub description: String,
    /// `None` if only the module has the schema.
    pub input: Option<Value>,
    pub effect: Effect,
    /// IronClaw asks a person about each call.
    pub approval: bool,
}

impl Package {
    #[cfg(feature = "cli")]
    pub fn append_to(&self, component: &mut Vec<u8>) {
        let data = serde_json::to_vec(self).expect("a package is plain JSON").into();
        let section = wasm_encoder::CustomSection { name: SECTION.into(), data };
        wasm_encoder::Section::append_to(&section, component);
    }

    /// A file that has none counts as having an empty one.
    pub(in crate::sandbox) fn read(component: &[u8]) -> Result<Self, PluginError> {
        let Some(json) = binary::custom_sections(component, SECTION).last() else {
            return Ok(Self::default());
        };
        check_size(json.len())?;
        let package: Self = serde_json::from_slice(json)
            .map_err(|error| PluginError::Package(clip(&error.to_string(), 300).into_owned()))?;
        Manifest::check_tool_count(package.tools.len())?;
        Ok(package)
    }

    /// `module_schema` is what the module's `schema` returns.
    pub(super) fn manifest(&self, module_schema: &Value) -> Described {
        let (mut tools, mut bytes) = (Vec::new(), 0);
        // Each tool may get a copy of the module's schema.
        for tool in self.tools.iter().map(|tool| tool.declare(module_schema)) {
            bytes += tool.input.value.to_string().len();
            check_size(bytes)?;
            tools.push(tool);
        }
        let mut manifest = Manifest { kind: Kind::IronClaw, tools, ..Manifest::default() };
        // A request that named a tool which is skipped could not be granted.
        manifest.skip_unusable();
        Ok(manifest)
    }

    /// What it asks of the policy of a plugin with these tools.
    pub(super) fn request(&self, offered: &[DeclaredTool]) -> Option<String> {
        let needs_approval = |offered: &&DeclaredTool| {
            self.tools.iter().any(|tool| tool.approval && offered.id.as_ref() == Some(&tool.id))
        };
        let mut names: Vec<_> = offered.iter().filter(needs_approval).map(|t| &*t.name).collect();
        if names.len() == offered.len() {
            names = vec!["*"];
        }
        let approvals = names.iter().map(|name| format!("\n[tools.'{name}']\napproval = true\n"));
        Some(self.rules.clone() + &approvals.collect::<String>()).filter(|text| !text.is_empty())
    }
}

fn check_size(bytes: usize) -> Result<(), PluginError> {
    if bytes > MAX_BYTES {
        let limit = size(MAX_BYTES as u64);
        return Err(PluginError::Package(format!(
            "with its schemas it is over the limit of {limit}"
        )));
    }
    Ok(())
}

impl PackagedTool {
    /// It is offered without its package's name: as `get_repo`, for `github.get_repo`.
    fn declare(&self, module_schema: &Value) -> DeclaredTool {
        let name = portable_name(self.id.split_once('.').map_or(&self.id, |(_, name)| name));
        let input = self.input.clone().unwrap_or_else(|| schema_of(&name, module_schema));
        let tool = DeclaredTool::foreign(&self.id, &self.description, input);
        DeclaredTool { name, effect: self.effect, ..tool }
    }
}

/// A module with several operations has one form for each, told apart by `action`. The host names
/// the operation itself, so a model may not.
fn schema_of(action: &str, all: &Value) -> Value {
    let is_named = |form: &&Value| {
        let tag = &form["properties"]["action"];
        tag["const"] == action || tag["enum"] == json!([action])
    };
    let Some(mut form) = all["oneOf"].as_array().into_iter().flatten().find(is_named).cloned()
    else {
        return all.clone();
    };
    if let Some(properties) = form["properties"].as_object_mut() {
        properties.shift_remove("action");
    }
    if let Some(required) = form.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|name| name != "action");
    }
    if form.get("not").is_none() {
        form["not"] = json!({"required": ["action"]});
    }
    for key in ["$schema", "$defs", "definitions"] {
        if let Some(shared) = all.get(key) {
            form[key] = shared.clone();
        }
    }
    form
}
