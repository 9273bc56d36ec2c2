//! Tools in each provider's format, with what a model needs to call them well.

use serde_json::{Map, Value, json};

use super::portable::{as_declared, for_mcp_clients, portable};
use super::text::clip;
use super::{Effect, Tool};

const MAX_EXAMPLES_SHOWN: usize = 3;
const MAX_SHAPE_DEPTH: usize = 4;
const MAX_SHAPE_BYTES: usize = 800;

/// A way of declaring tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// OpenAI's Chat Completions, and the servers that copy it.
    OpenAiChat,
    /// OpenAI's Responses.
    OpenAiResponses,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's generateContent.
    Gemini,
    /// The Model Context Protocol.
    Mcp,
}

impl Format {
    /// The value for a request's `tools` field, or for the `tools` of an MCP listing.
    pub fn declare(self, tools: &[Tool]) -> Value {
        let declarations: Value = tools.iter().map(|tool| tool.declaration(self)).collect();
        match self {
            Self::Gemini if !tools.is_empty() => json!([{"functionDeclarations": declarations}]),
            _ => declarations,
        }
    }
}

impl Tool {
    /// Roughly what declaring this tool adds to every request, at four bytes to a token.
    pub fn approximate_tokens(&self) -> usize {
        self.declaration(Format::OpenAiChat).to_string().len().div_ceil(4)
    }

    pub(crate) fn declaration(&self, format: Format) -> Value {
        let (name, description) = (&self.name, self.briefing(format));
        let schema = || portable(&self.input_schema, format);
        match format {
            Format::OpenAiChat => {
                json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema()}})
            }
            // In strict mode, the default, the model fills in every optional parameter.
            Format::OpenAiResponses => {
                json!({"type": "function", "name": name, "description": description, "parameters": schema(), "strict": false})
            }
            Format::Anthropic => {
                json!({"name": name, "description": description, "input_schema": schema()})
            }
            Format::Gemini => {
                json!({"name": name, "description": description, "parametersJsonSchema": schema()})
            }
            Format::Mcp => {
                let mut tool = json!({"name": name, "description": description});
                // `json!` would copy it, which over a long list is much of a server's start.
                tool["inputSchema"] = for_mcp_clients(&self.input_schema);
                if let Some(output) = self.structured_output() {
                    tool["outputSchema"] = as_declared(output);
                }
                let hints = &mut tool["annotations"];
                *hints =
                    json!({"readOnlyHint": self.read_only, "openWorldHint": self.uses_network});
                // `false` would say that the tool only adds, which nobody has declared.
                if self.read_only || self.effect == Effect::Destructive {
                    hints["destructiveHint"] = (!self.read_only).into();
                }
                tool
            }
        }
    }

    /// The output schema, if it is of an object: older MCP clients take no other.
    pub(crate) fn structured_output(&self) -> Option<&Value> {
        self.output_schema.as_deref().filter(|schema| schema["type"] == "object")
    }

    /// The tool with the shape of its result told in its description, and not declared.
    #[cfg(feature = "mcp")]
    pub(crate) fn without_structured_output(mut self) -> Self {
        if let Some(output) = self.output_schema.take() {
            self.description += &format!("\n{}", returns(&output));
        }
        self
    }

    fn briefing(&self, format: Format) -> String {
        let mut lines = vec![self.description.clone()];
        let examples = self.examples.iter().take(MAX_EXAMPLES_SHOWN);
        lines.extend(examples.map(|example| format!("Example arguments: {example}")));
        let is_declared = format == Format::Mcp && self.structured_output().is_some();
        if let Some(output) = self.output_schema.as_ref().filter(|_| !is_declared) {
            lines.push(returns(output));
        }
        lines.extend(
            self.argument_rules
                .iter()
                .map(|rules| format!("The arguments must also fit this schema: {rules}")),
        );
        lines.join("\n")
    }
}

fn returns(output: &Value) -> String {
    format!("Returns JSON: {}", clip(&shape(&portable(output, Format::Mcp), 0), MAX_SHAPE_BYTES))
}

/// A schema in far fewer tokens, much as TypeScript would write it.
fn shape(schema: &Value, depth: usize) -> String {
    let inner = |schema| shape(schema, depth + 1);
    let join = |parts: Vec<String>, separator| parts.join(separator);
    if depth > MAX_SHAPE_DEPTH {
        return "…".into();
    }
    if let Some(options) = schema["enum"].as_array() {
        return join(options.iter().map(Value::to_string).collect(), " | ");
    }
    if let Some(forms) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        return join(forms.iter().map(inner).collect(), " | ");
    }
    if let Some(fields) = schema["properties"].as_object().filter(|fields| !Map::is_empty(fields)) {
        let required = |name: &str| {
            schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name))
        };
        let field = |(name, field): (&String, _)| {
            format!("{name}{}: {}", if required(name) { "" } else { "?" }, inner(field))
        };
        return format!("{{{}}}", join(fields.iter().map(field).collect(), ", "));
    }
    match (&schema["type"], schema.get("items"), schema.get("const")) {
        (_, _, Some(constant)) => constant.to_string(),
        (_, Some(items), _) => format!("[{}]", inner(items)),
        (Value::String(name), ..) => name.clone(),
        (Value::Array(names), ..) => {
            join(names.iter().filter_map(Value::as_str).map(Into::into).collect(), " | ")
        }
        _ => "any".into(),
    }
}
