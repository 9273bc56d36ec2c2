//! The tools that `#[tool]` has registered in this crate, their schemas and their arguments.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;

use crate::{Error, Output, Result, exact};

#[expect(missing_docs, reason = "only the macro uses it")]
pub enum Effect {
    ReadOnly,
    Writes,
    Destructive,
}

#[expect(missing_docs, reason = "only the macro uses it")]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    pub examples: &'static [&'static str],
    pub policy: Option<&'static str>,
    pub version: &'static str,
    pub input_schema: fn() -> String,
    pub output_schema: fn() -> Option<String>,
    pub call: fn(&str) -> Result<Output>,
}

inventory::collect!(Tool);

/// Calls one of this crate's tools with JSON arguments, as the host does. It is for tests.
pub fn call(name: &str, arguments: &str) -> Result<Output> {
    let tool = inventory::iter::<Tool>().find(|tool| tool.name == name);
    let tool =
        tool.ok_or_else(|| Error::new("unknown_tool", format!("there is no tool `{name}`")))?;
    (tool.call)(arguments)
}

/// The schema has passed by now, but a type can be stricter than its schema.
pub fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T> {
    exact::from_str(arguments, exact::Source::Arguments)
        .map_err(|error| Error::new("invalid_arguments", error.to_string()).retryable())
}

/// The schema of a tool's parameters.
pub fn input_schema<T: JsonSchema>() -> String {
    let mut schema = schema::<T>(SchemaSettings::default());
    schema.ensure_object().entry("properties").or_insert_with(|| serde_json::json!({}));
    schema.to_value().to_string()
}

/// Written out in place and without labels, since some servers drop `$ref` and every word costs.
pub(crate) fn schema<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema
}
