//! The tools that a session adds to a toolbox's: reading on, searching, and calling what was found.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::backend::{Backend, Failure, Invocation};
use crate::offload::SMALL_BYTES;
use crate::tool::manifest::{DeclaredTool, Manifest};
use crate::tool::schema::Schema;
use crate::tool::text::size;
use crate::tool::{Catalog, Content, Effect, ErrorCode, Format, Output, Pager, Tool, ToolError};
use crate::toolbox::OfferedTool;

pub(super) const READ: &str = Pager::TOOL;
pub(super) const SEARCH: &str = "toolcell__search_tools";
/// It has no backend: a call to it is the call inside it, and is logged as that.
pub(super) const CALL: &str = "toolcell__call_tool";

const DEFAULT_MATCHES: i64 = 5;
const MAX_MATCHES: i64 = 20;

/// These schemas are more lenient than the advertised ones, since both numbers have a default.
static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| {
    let tool = |name: &str, text: &str, number: &str| DeclaredTool {
        name: name.into(),
        id: None,
        description: String::new(),
        input: Schema::new(json!({
            "type": "object",
            "properties": {text: {"type": "string"}, number: {"type": "integer"}},
            "required": [text],
        })),
        output: None,
        examples: Vec::new(),
        effect: Effect::ReadOnly,
        runs_scripts: false,
    };
    let tools = vec![tool(READ, "id", "offset"), tool(SEARCH, "query", "limit")];
    Manifest { tools, ..Manifest::default() }
});

/// The schema of [`CALL`]'s own arguments.
pub(super) static CALL_SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| Schema::new(Value::clone(&call_tool(&[]).input_schema)));

pub(super) fn search_tool(tools: &[Tool]) -> Tool {
    let description = format!(
        "Finds which of the {} available tools suit a task, with their parameters. Search before you say that you cannot do something.",
        tools.len()
    );
    let parameters = json!({
        "query": {"type": "string", "description": "Keywords for what the tool should do."},
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_MATCHES},
    });
    Tool::built_in(SEARCH, &description, parameters, &["query"])
}

pub(super) fn call_tool(tools: &[Tool]) -> Tool {
    let description = format!("Calls a tool that {SEARCH} found.");
    let parameters = json!({
        "name": {"type": "string"},
        "arguments": {"type": "object", "additionalProperties": true},
    });
    let mut tool = Tool::built_in(CALL, &description, parameters, &["name", "arguments"]);
    // MCP clients skip their own approval on these hints, so it does what any of the tools may do.
    let has = |effect| tools.iter().any(|tool| tool.effect == effect);
    tool.effect = [Effect::Destructive, Effect::Writes]
        .into_iter()
        .find(|&effect| has(effect))
        .unwrap_or(Effect::ReadOnly);
    tool.read_only = tools.iter().all(|tool| tool.read_only);
    tool.uses_network = tools.iter().any(|tool| tool.uses_network);
    tool
}

/// The backend of the built-in tools, with what one of them works on.
pub(super) enum BuiltIn {
    Read(Pager),
    /// With the tools that run scripts, so that it can give the signatures for those.
    Search(Arc<Catalog>, Vec<Arc<OfferedTool>>),
}

impl BuiltIn {
    pub fn offer(self) -> Arc<OfferedTool> {
        let index = match self {
            Self::Read(_) => 0,
            Self::Search(..) => 1,
        };
        Arc::new(OfferedTool::built_in(Arc::new(self), index))
    }
}

#[async_trait::async_trait]
impl Backend for BuiltIn {
    fn manifest(&self) -> &Manifest {
        &MANIFEST
    }

    /// They are cheap, and a busy host must not keep a model from reading what it has been promised.
    fn is_queued(&self) -> bool {
        false
    }

    async fn run(&self, call: Invocation<'_>) -> Result<Output, Failure> {
        // Their parameters are short, and a `Value` of long arguments is costly.
        if call.arguments.len() > SMALL_BYTES {
            let message =
                format!("the arguments are over this tool's limit of {}", size(SMALL_BYTES as u64));
            return Err(Failure::Limit { code: ErrorCode::LIMIT_EXCEEDED, message });
        }
        let arguments = call.arguments.to_value();
        let text = match self {
            Self::Read(pager) => pager.read(&arguments)?,
            Self::Search(catalog, scripts) => {
                search(catalog.clone(), scripts.clone(), &arguments).await?
            }
        };
        Ok(vec![Content::Text(text)].into())
    }
}

async fn search(
    catalog: Arc<Catalog>,
    scripts: Vec<Arc<OfferedTool>>,
    arguments: &Value,
) -> Result<String, ToolError> {
    let query = arguments["query"].as_str().unwrap_or_default().to_owned();
    let limit = arguments["limit"].as_i64().unwrap_or(DEFAULT_MATCHES).clamp(1, MAX_MATCHES);
    // The first search builds the index, which takes long with many tools.
    let searching = tokio::task::spawn_blocking(move || {
        let found = catalog.search(&query, limit as usize);
        if found.is_empty() {
            return "No tool matches. Try other keywords, or English ones.".into();
        }
        let declare = |tool: &Tool| {
            let mut declaration = tool.declaration(Format::Anthropic);
            if scripts.iter().any(|script| script.may_call(tool)) {
                declaration["python"] = tool.python_signature().into();
            }
            declaration
        };
        let found: Value = found.into_iter().map(declare).collect();
        json!({"tools": found}).to_string()
    });
    searching.await.map_err(|_| ToolError::permanent(ErrorCode::HOST_ERROR, "the search failed"))
}
