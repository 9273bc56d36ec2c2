//! Calls into a guest's `toolcell:plugin/tools`, and takes its values into our types.

use std::path::PathBuf;

use wasmtime::Store;
use wasmtime::component::InstancePre;

use self::exports::toolcell::plugin::tools as wit;
use super::context::Context;
use super::linked::Returned;
use super::loader;
use crate::backend::Failure;
use crate::tool::manifest::{DeclarationError, DeclaredTool, Manifest, ManifestError, parse_json};
use crate::tool::schema::Schema;
use crate::tool::text::clip;
use crate::tool::{Content, Effect};

wasmtime::component::bindgen!({
    path: "wit/plugin.wit",
    world: "plugin",
    exports: { default: async },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

/// A manifest as `describe` returns it.
pub(super) type Declaration = wit::Manifest;

#[derive(Clone)]
pub(super) struct OwnInterface {
    linked: PluginPre<Context>,
    /// For an interpreter: the project whose source each new instance loads first.
    pub project: Option<PathBuf>,
}

impl OwnInterface {
    pub fn new(linked: InstancePre<Context>) -> wasmtime::Result<Self> {
        Ok(Self { linked: PluginPre::new(linked)?, project: None })
    }

    pub fn linked(&self) -> &InstancePre<Context> {
        self.linked.instance_pre()
    }

    async fn instantiate(&self, store: &mut Store<Context>) -> wasmtime::Result<Plugin> {
        let Some(project) = &self.project else {
            return self.linked.instantiate_async(store).await;
        };
        let (instance, _printed) = Box::pin(loader::start(self.linked(), store, project)).await?;
        Plugin::new(store, &instance)
    }

    pub async fn declaration(&self, store: &mut Store<Context>) -> wasmtime::Result<Declaration> {
        let plugin = self.instantiate(store).await?;
        plugin.toolcell_plugin_tools().call_describe(store).await
    }

    pub async fn call(
        &self,
        store: &mut Store<Context>,
        tool: &str,
        arguments: &str,
        context: &str,
    ) -> wasmtime::Result<Returned> {
        let plugin = self.instantiate(store).await?;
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

pub(super) fn manifest(manifest: Declaration) -> Result<Manifest, ManifestError> {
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
    // Release 0.1.0 took any text here.
    let meta = tool.meta.and_then(|text| parse_json("its `meta`", &text).ok());
    Ok(DeclaredTool {
        runs_scripts: meta.is_some_and(|meta| meta["script"] == "python"),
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
