//! `[calls]`: the other tools that a plugin may call.

use super::reader::{Item, Result};
use super::{Policy, quoted};
use crate::tool::Tool;

const DEFAULT_MAX: u64 = 1000;

#[derive(Debug)]
pub(crate) struct CallsGrant {
    /// Names, and patterns for long names.
    pub tools: Vec<String>,
    /// For one call, at every depth together.
    pub max: u64,
}

impl CallsGrant {
    pub(super) fn read(item: Item<'_>) -> Result<Self> {
        let table = item.table(&["tools", "max"])?;
        let tools = table.require("tools")?.list()?.map(|name| name.string().map(str::to_owned));
        let max = table.read("max", |item| super::limits::above_zero(item, item.count()?))?;
        Ok(Self { tools: tools.collect::<Result<_>>()?, max: max.unwrap_or(DEFAULT_MAX) })
    }

    pub fn allows(&self, tool: &Tool) -> bool {
        self.tools.iter().any(|pattern| tool.is_named_by(pattern))
    }

    /// The entries of `asked` that this grant does not have.
    pub fn lacks<'a>(&self, asked: &'a Self) -> Vec<&'a str> {
        let has = |name: &str| self.tools.iter().any(|own| own == name || own == "*");
        asked.tools.iter().map(String::as_str).filter(|name| !has(name)).collect()
    }

    pub fn covers(&self, asked: &Self) -> bool {
        self.lacks(asked).is_empty() && asked.max <= self.max
    }

    /// What it allows, for a person.
    pub fn summary(&self) -> String {
        let tools = match self.tools.as_slice() {
            [] => "no other tool".into(),
            tools if tools.iter().any(|name| name == "*") => "any other tool".into(),
            tools => format!("the tools {}", tools.join(", ")),
        };
        format!("call {tools}, up to {} times in one call", self.max)
    }
}

/// The change to the policy that would allow a call to this tool, unless its name reads as a pattern.
pub(crate) fn calls_remedy(policy: &Policy, tool: &str) -> Option<String> {
    if tool.contains('*') {
        return None;
    }
    Some(match policy.calls {
        Some(_) => format!("add {} to `tools` under `[calls]`", quoted(tool)),
        None => format!("add:\n[calls]\ntools = [{}]", quoted(tool)),
    })
}
