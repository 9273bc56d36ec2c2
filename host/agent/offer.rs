//! The tools that the model is offered, and the size of the pages that it gets their results in.

use super::edits::summary_in;
use super::{Agent, Message, ModelError, ToolChoice, size};
use crate::tool::{Pager, Tool};

impl Agent {
    /// Brings the offer in line with the window and the history, after either has changed.
    pub(super) fn fit_offer(&mut self) {
        let page = self.max_result.unwrap_or_else(|| self.window.page_bytes());
        self.session.pager = self.session.pager.clone().with_limit(page);
        let mut tools = self.session.tools();
        // Where the model searches, the list lacks it.
        if let Ok(Some(forced)) = self.forced_tool()
            && !tools.iter().any(|tool| tool.is_same(&forced))
        {
            tools.insert(tools.len().saturating_sub(1), forced);
        }
        let can_read_on = tools.iter().any(|tool| tool.name == Pager::TOOL);
        let has_tools = !tools.is_empty();
        if !can_read_on && self.history.iter().any(|message| may_name_an_id(message, has_tools)) {
            tools.push(Pager::tool());
        }
        self.tools_bytes = size::of_tools(&tools);
        self.offered = tools;
    }

    /// The choice for a question's first round, with its tool under the advertised name.
    pub(super) fn first_choice(&self) -> Result<ToolChoice, ModelError> {
        if self.tool_choice == ToolChoice::Required && self.tools().is_empty() {
            return Err(ModelError::setting("a call is required, but there are no tools"));
        }
        let forced = self.forced_tool()?;
        Ok(forced.map_or_else(|| self.tool_choice.clone(), |tool| ToolChoice::Tool(tool.name)))
    }

    fn forced_tool(&self) -> Result<Option<Tool>, ModelError> {
        let ToolChoice::Tool(name) = &self.tool_choice else { return Ok(None) };
        let found = self.session.find(name).map_err(|error| ModelError::setting(error.message))?;
        let advertised = self.tools().iter().find(|tool| tool.is_same(&found.tool));
        Ok(Some(advertised.unwrap_or(&found.tool).clone()))
    }
}

fn may_name_an_id(message: &Message, has_tools: bool) -> bool {
    match message {
        Message::User(text) => text.contains(Pager::TOOL),
        Message::Assistant(_) => has_tools && summary_in(message).is_some(),
        Message::Results(results) => results.iter().any(|result| result.kept_as.is_some()),
    }
}
