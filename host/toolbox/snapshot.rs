//! The tools on offer at one moment.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::plugin::OfferedTool;
use super::protected::Protected;
use crate::diagnostic::Diagnostic;
use crate::tool::{Catalog, ToolError};

/// It never changes. A reload puts a new one in its place, so calls take no lock.
#[derive(Default)]
pub(super) struct Snapshot {
    pub tools: Vec<Arc<OfferedTool>>,
    /// Every name that calls a tool, with the tool's position.
    by_name: HashMap<String, usize>,
    /// The same tools for listing and searching, made when first asked for.
    catalog: OnceLock<Arc<Catalog>>,
    pub protected: Protected,
    pub warnings: Vec<Diagnostic>,
}

impl Snapshot {
    pub fn new(tools: Vec<OfferedTool>, protected: Protected, warnings: Vec<Diagnostic>) -> Self {
        let mut by_name = HashMap::new();
        for (position, tool) in tools.iter().enumerate() {
            by_name.extend(tool.names.iter().map(|name| (name.clone(), position)));
        }
        let tools = tools.into_iter().map(Arc::new).collect();
        Self { tools, by_name, catalog: OnceLock::new(), protected, warnings }
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        let tools = || self.tools.iter().map(|offered| offered.tool.clone()).collect();
        self.catalog.get_or_init(|| Arc::new(Catalog::new(tools())))
    }

    pub fn offers_the_same(&self, other: &Self) -> bool {
        let identity =
            |tool: &Arc<OfferedTool>| (Arc::as_ptr(&tool.plugin), tool.tool.name.clone());
        self.tools.iter().map(identity).eq(other.tools.iter().map(identity))
    }

    pub fn find(&self, name: &str) -> Result<&Arc<OfferedTool>, ToolError> {
        match self.by_name.get(name) {
            Some(&position) => Ok(&self.tools[position]),
            None => Err(ToolError::unknown_tool(name, self.tools.iter().map(|tool| &tool.tool))),
        }
    }
}
