//! Calls into a guest's `toolcell:plugin/tools`, and takes its values into our types.

use wasmtime::Store;
use wasmtime::component::InstancePre;

use self::exports::toolcell::plugin::tools as wit;
use super::context::Context;
use super::linked::{Described, Returned};
use crate::backend::Failure;
use crate::tool::manifest::{DeclarationError, DeclaredTool, Manifest, ManifestError, parse_json};
use crate::tool::schema::Schema;
use crate::tool::text::clip;
use crate::tool::{Content, Effect};

wasmtime::component::bindgen!({ path: "wit/plugin.wit", world: "plugin", exports: { default: async } });

pub(super) struct OwnInterface(PluginPre<Context>);

impl OwnInterface {
    pub fn new(linked: InstancePre<Context>) -> wasmtime::Result<Self> {
        PluginPre::new(linked).map(Self)
    }

    pub async fn describe(&self, store: &mut Store<Context>) -> wasmtime::Result<Described> {
        let plugin = self.0.instantiate_async(&mut *store).await?;
        Ok(manifest(plugin.toolcell_plugin_tools().call_describe(store).await?).map_err(Into::into))
    }

    pub async fn call(
        &self,
        store: &mut Store<Context>,
        tool: &str,
        arguments: &str,
        context: &str,
    ) -> wasmtime::Result<Returned> {
        let plugin = self.0.instantiate_async(&mut *store).await?;
        let tools = plugin.toolcell_plugin_tools();
        Ok(match tools.call_call(store, tool, arguments, context).await? {
            Ok(pieces) => Ok(pieces.into_iter().map(content).collect::<Vec<_>>().into()),
            Err(error) => Err(Failure::Returned {
                code: error.error_code,
                message: error.message,
                retryable: error.retryable,
            }),
        })
    }
}

fn content(piece: wit::Content) -> Content {
    match piece {
        wit::Content::Text(text) => Content::Text(text),
        wit::Content::Json(text) => Content::Json(text),
        wit::Content::Blob(wit::Blob { media_type, bytes }) => Content::Blob { media_type, bytes },
    }
}

fn manifest(manifest: wit::Manifest) -> Result<Manifest, ManifestError> {
    Manifest::check_tool_count(manifest.tools.len())?;
    let tools = manifest.tools.into_iter().map(|declared| {
        let name = clip(&declared.name, 80).into_owned();
        tool(declared).map_err(|cause| ManifestError::Tool { name, cause })
    });
    Ok(Manifest {
        version: clip(&manifest.version, 64).into_owned(),
        tools: tools.collect::<Result<_, _>>()?,
        requested_policy: manifest.requested_policy,
        ..Manifest::default()
    })
}

fn tool(tool: wit::Tool) -> Result<DeclaredTool, DeclarationError> {
    let output = tool.output_schema.map(|text| parse_json("its output schema", &text));
    let examples = tool.examples.iter().map(|text| parse_json("an example", text));
    Ok(DeclaredTool {
        name: tool.name,
        id: None,
        description: tool.description,
        input: Schema::new(parse_json("its input schema", &tool.input_schema)?),
        output: output.transpose()?.map(Schema::new),
        examples: examples.collect::<Result<_, _>>()?,
        effect: match tool.effect {
            wit::Effect::ReadOnly => Effect::ReadOnly,
            wit::Effect::Writes => Effect::Writes,
            wit::Effect::Destructive => Effect::Destructive,
        },
    })
}
