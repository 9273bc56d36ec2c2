//! Tools that were declared for another host, whose rules for names and schemas are looser.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::manifest::{
    DeclarationError, DeclaredTool, Kind, MAX_DESCRIPTION_BYTES, Manifest, parse_json,
};
use super::schema::Schema;
use super::text::clip;
use super::{Effect, is_name_char};

/// The nearest name that a tool may have.
pub(crate) fn portable_name(text: &str) -> String {
    let mut name = String::new();
    if !text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.push('_');
    }
    for c in text.chars().map(|c| if is_name_char(c) { c } else { '_' }) {
        if name.len() < 64 && !(c == '_' && name.ends_with('_')) {
            name.push(c);
        }
    }
    name
}

impl Schema {
    /// Takes the schema for that of an object, and a `null` keyword for one that is left out.
    pub fn of_object(schema: Value) -> Self {
        let Value::Object(mut keywords) = schema else {
            return Self::new(json!({"type": "object"}));
        };
        keywords.retain(|_, value| !value.is_null());
        keywords.entry("type").or_insert("object".into());
        Self::new(keywords.into())
    }
}

impl DeclaredTool {
    /// A tool that the guest calls `id`. It is taken to write.
    pub fn foreign(id: &str, description: &str, input: Value) -> Self {
        Self {
            name: portable_name(id),
            id: Some(id.into()),
            description: clip(description, MAX_DESCRIPTION_BYTES - 4).into_owned(),
            input: Schema::of_object(input),
            output: None,
            examples: Vec::new(),
            effect: Effect::Writes,
            runs_scripts: false,
        }
    }

    /// What its own code or server calls it.
    pub fn own_id(&self) -> &str {
        self.id.as_deref().unwrap_or(&self.name)
    }

    pub fn check_foreign(&self, patterns: &mut usize) -> Result<(), DeclarationError> {
        parse_json("its input schema", &self.input.value.to_string())?;
        if let Some(output) = &self.output {
            parse_json("its output schema", &output.value.to_string())?;
        }
        self.check(patterns)
    }
}

impl Manifest {
    /// For a plugin that is one tool, and has no name for it.
    pub fn of_one_tool(kind: Kind, tool: DeclaredTool) -> Self {
        let tools = vec![DeclaredTool { name: "tool".into(), id: None, ..tool }];
        Self { kind, is_nameless: true, tools, ..Self::default() }
    }

    /// The manifest of a nameless tool whose file has this name.
    pub fn named(&self, plugin: &str) -> Self {
        let mut manifest = self.clone();
        manifest.tools.iter_mut().for_each(|tool| tool.name = portable_name(plugin));
        manifest
    }

    /// Leaves out each tool that [`Self::check`] would refuse. Whoever runs a published plugin
    /// cannot mend it, so one such tool must not cost them the rest.
    pub fn skip_unusable(&mut self) {
        let (mut names, mut patterns) = (HashSet::new(), 0);
        self.tools.retain(|tool| {
            // A skipped tool's patterns count too, since compiling them was the cost.
            let fault = match tool.check_foreign(&mut patterns) {
                Ok(()) if names.insert(tool.name.clone()) => return true,
                Ok(()) => "an earlier tool has that name".into(),
                Err(fault) => fault.to_string(),
            };
            self.skipped.push(format!("`{}` is skipped: {}", tool.name, clip(&fault, 300)));
            false
        });
    }
}
