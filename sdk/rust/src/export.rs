//! The component's exports: `toolcell:plugin/tools`, over the registered tools.
#![expect(unsafe_code, reason = "the generated bindings speak the canonical ABI")]

use self::exports::toolcell::plugin::tools as wit;
use crate::Content;
use crate::registry::{Effect, Tool};

wit_bindgen::generate!({ path: "wit/plugin.wit", world: "plugin" });

struct Plugin;

export!(Plugin);

impl wit::Guest for Plugin {
    fn describe() -> wit::Manifest {
        let mut tools: Vec<_> = inventory::iter::<Tool>().collect();
        tools.sort_by_key(|tool| tool.name);
        let mut policies: Vec<_> = tools.iter().filter_map(|tool| tool.policy).collect();
        policies.dedup();
        assert!(
            policies.len() <= 1,
            "a plugin asks for one policy, but its tools state different ones"
        );
        wit::Manifest {
            version: tools.first().map_or("0.0.0", |tool| tool.version).into(),
            requested_policy: policies.pop().map(Into::into),
            tools: tools.into_iter().map(declare).collect(),
            meta: None,
        }
    }

    fn call(
        name: String,
        arguments: String,
        _context: String,
    ) -> Result<Vec<wit::Content>, wit::ToolError> {
        let output = crate::call(&name, &arguments).map_err(|error| wit::ToolError {
            error_code: error.code,
            message: error.message,
            retryable: error.retryable,
        })?;
        let pieces = output.0.into_iter().map(|piece| match piece {
            Content::Text(text) => wit::Content::Text(text),
            Content::Json(text) => wit::Content::Json(text),
            Content::Blob(blob) => {
                wit::Content::Blob(wit::Blob { media_type: blob.media_type, bytes: blob.bytes })
            }
        });
        Ok(pieces.collect())
    }
}

fn declare(tool: &Tool) -> wit::Tool {
    wit::Tool {
        name: tool.name.into(),
        description: tool.description.into(),
        input_schema: (tool.input_schema)(),
        output_schema: (tool.output_schema)(),
        examples: tool.examples.iter().map(|&example| example.into()).collect(),
        effect: match tool.effect {
            Effect::ReadOnly => wit::Effect::ReadOnly,
            Effect::Writes => wit::Effect::Writes,
            Effect::Destructive => wit::Effect::Destructive,
        },
        meta: None,
    }
}
