//! How the Extism plugins for mcp.run and hyper-mcp carry MCP's requests.

use serde_json::Value;

use crate::backend::{PluginError, mcp};
use crate::json::{Json, quoted};
use crate::sandbox::linked::Described;
use crate::sandbox::module::Entries;
use crate::tool::manifest::{Kind, Manifest};
use crate::tool::text::clip;

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    /// mcp.run's, which is hyper-mcp's first.
    V1,
    V2,
}

impl Protocol {
    pub fn of(entries: &Entries) -> Option<Self> {
        if entries.has("list_tools") && entries.has("call_tool") {
            return Some(Self::V2);
        }
        (entries.has("describe") && entries.has("call")).then_some(Self::V1)
    }

    /// A function and its input.
    pub fn list_request(self) -> (&'static str, &'static str) {
        match self {
            Self::V1 => ("describe", ""),
            Self::V2 => ("list_tools", r#"{"context":{"id":"list","_meta":{}}}"#),
        }
    }

    /// The arguments go in as text, so that numbers keep every digit.
    pub fn call_request(self, tool: &str, arguments: &Json, id: &str) -> (&'static str, String) {
        let call = format!(r#"{{"name":{},"arguments":{}}}"#, quoted(tool), arguments.as_str());
        match self {
            Self::V1 => ("call", format!(r#"{{"method":"tools/call","params":{call}}}"#)),
            Self::V2 => {
                let context = format!(r#"{{"id":{},"_meta":{{}}}}"#, quoted(id));
                ("call_tool", format!(r#"{{"request":{call},"context":{context}}}"#))
            }
        }
    }
}

pub(super) fn manifest(listing: &[u8]) -> Described {
    let unreadable = |cause: &str| PluginError::Describe {
        cause: format!("its list of tools {}", clip(cause, 300)),
        printed: String::new(),
    };
    let listing: Value = serde_json::from_slice(listing)
        .map_err(|error| unreadable(&format!("is not JSON: {error}")))?;
    let listed = match listing["tools"].as_array() {
        Some(tools) => tools.as_slice(),
        // The first plugins for mcp.run describe one tool.
        None => std::slice::from_ref(&listing),
    };
    Manifest::check_tool_count(listed.len())?;
    let tools = listed.iter().map(mcp::tool).collect::<Option<_>>();
    let tools = tools.ok_or_else(|| unreadable("has one without a `name`"))?;
    Ok(Manifest { kind: Kind::Extism, tools, ..Manifest::default() })
}
