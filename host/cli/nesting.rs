//! Puts the lines of nested calls under their parents, as the events come.

use std::collections::HashMap;

use crate::CallInfo;
use crate::sandbox::queue::MAX_CHAIN;

/// More than can run at once. A log may have starts with no end.
const MAX_RUNNING: usize = 8192;

#[derive(Default)]
pub(super) struct Nesting {
    /// By id.
    running: HashMap<String, Running>,
    /// The parent whose calls the last line was of, or the call that it started.
    last_parents: [Option<String>; 2],
}

struct Running {
    tool: String,
    depth: usize,
}

/// Where a line goes.
#[derive(Default)]
pub(super) struct Position {
    /// Goes before the line.
    pub indent: String,
    /// A line that names the parent, if other calls' lines have come between.
    pub reminder: Option<String>,
}

impl Nesting {
    /// `has_ended` says that this is the call's last line.
    pub fn place(&mut self, call: &CallInfo, has_ended: bool) -> Position {
        let parent = call.parent.as_ref().and_then(|id| self.running.get(id));
        let depth = match parent {
            Some(parent) => (parent.depth + 1).min(MAX_CHAIN),
            None => usize::from(call.parent.is_some()),
        };
        let mut reminder = None;
        if let Some(id) = &call.parent
            && !self.last_parents.contains(&call.parent)
        {
            let tool = parent.map_or("another tool", |parent| &parent.tool);
            reminder = Some(format!("{}in {tool} (call {id}):", "  ".repeat(depth - 1)));
        }
        self.last_parents = [call.parent.clone(), (!has_ended).then(|| call.id.clone())];
        if has_ended {
            self.running.remove(&call.id);
        } else if self.running.len() < MAX_RUNNING {
            self.running.insert(call.id.clone(), Running { tool: call.tool.clone(), depth });
        }
        Position { indent: "  ".repeat(depth), reminder }
    }

    /// Says that the last line was not shown.
    pub fn skip(&mut self) {
        self.last_parents = Default::default();
    }
}
