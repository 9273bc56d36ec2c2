//! Tells the model which tools its scripts can call, and how.

use super::built_in::SEARCH;
use crate::tool::{Catalog, Tool};
use crate::toolbox::OfferedTool;

/// Past either, the model searches for signatures, so that a request does not grow with the folder.
const MAX_SIGNATURES: usize = 20;
const MAX_SIGNATURE_BYTES: usize = 12 * 1024;

const GUIDE: &str = r#"A script can call other tools, and only what it prints comes back to you. Use one for many calls, or to filter or sum up a large result. Make a single call directly.
Pass arguments by name; `await` is optional. JSON comes back parsed, and text as str. A failure raises ToolError, with error_code, message and retryable. gather() runs many calls at once, and takes return_exceptions=True. read_result(id) gives the whole text of a result that was cut. For example:
users = gather(tools.get_user(id=i) for i in ids)
print([user["name"] for user in users if user["active"]])"#;

/// A tool that runs scripts, with a description that says what they can call.
pub(super) struct ScriptTool {
    pub tool: Tool,
    pub needs_search: bool,
}

impl ScriptTool {
    /// `None` if the catalog does not have the tool. `searches` says that the session does anyway.
    pub fn new(offered: &OfferedTool, catalog: &Catalog, searches: bool) -> Option<Self> {
        let mut tool = catalog.tools().iter().find(|tool| tool.is_same(&offered.tool))?.clone();
        let callable: Vec<_> =
            catalog.tools().iter().filter(|other| offered.may_call(other)).collect();
        let mut signatures = None;
        if !searches && callable.len() <= MAX_SIGNATURES {
            let lines: Vec<_> = callable.iter().map(|other| other.python_signature()).collect();
            signatures = Some(lines.join("\n")).filter(|all| all.len() <= MAX_SIGNATURE_BYTES);
        }
        let list = match &signatures {
            _ if callable.is_empty() => "No other tool can be called now.".into(),
            Some(signatures) => {
                format!("It can call these; `?` marks an optional key:\n{signatures}")
            }
            None => format!(
                "It can call {} tools. Before you write a script, find their signatures with {SEARCH}.",
                callable.len()
            ),
        };
        tool.description += &format!("\n{GUIDE}\n{list}");
        Some(Self { tool, needs_search: signatures.is_none() })
    }
}
