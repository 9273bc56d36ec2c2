//! One conversation with a toolbox. The loop and the MCP server are both fronts on it.

mod built_in;
mod nested;
mod repair;
#[cfg(feature = "agent")]
pub(crate) mod repeats;
mod scripts;

use std::sync::Arc;
use std::time::Duration;

use self::built_in::BuiltIn;
use self::scripts::ScriptTool;
use crate::guard::Reads;
use crate::json::{self, Json};
use crate::offload;
use crate::tool::schema::Mismatch;
use crate::tool::{BUILT_IN, Catalog, ErrorCode, Output, Pager, Tool, ToolError};
use crate::toolbox::{
    self, Approvals, Approver, Arguments, CallOptions, CallReport, CallRequest, Entrance,
    OfferedTool, ParsedArguments, Toolbox, User,
};

/// No caller can cancel this wait, so it is short.
const MAX_POLICY_WAIT: Duration = Duration::from_secs(5);

/// One conversation's use of a [`Toolbox`], as a model needs it.
///
/// It repairs the usual slips in a model's arguments, cuts long results, and adds built-in tools for
/// reading on and for searching. Its cut results, its standing approvals and what it has read are its
/// own, and its clones'.
///
/// ```no_run
/// # async fn example(toolbox: toolcell::Toolbox) {
/// let session = toolbox.session().caller("alice");
/// let tools = toolcell::Format::Anthropic.declare(&session.tools());
/// // Send `tools` to the model. Then, for each call that it asks for:
/// let text = match session.call("add", r#"{"a": "2", "b": 3}"#).await {
///     Ok(output) => output.text(),
///     Err(error) => error.to_json(),
/// };
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Session {
    toolbox: Toolbox,
    caller: Option<String>,
    /// Set by the server for each request, since two tokens of one user may give different tools.
    pub(crate) user: Option<Arc<User>>,
    approvals: Arc<Approvals>,
    reads: Arc<Reads>,
    pub(crate) is_guarded: bool,
    pub(crate) pager: Pager,
    pub(crate) search_above: usize,
    /// Set by the loop, whose list must not change under the model. Else the toolbox's is used.
    pub(crate) fixed_tools: Option<Arc<Catalog>>,
    /// Set by the loop, so that a script cannot repeat what the model may not.
    #[cfg(feature = "agent")]
    pub(crate) failed: Option<repeats::FailedCalls>,
}

/// A model's call with its tool found and its arguments repaired, but with nothing checked or run.
pub(crate) struct PreparedCall {
    /// For a call through `toolcell__call_tool`, it is the call inside.
    pub request: CallRequest,
    /// `None` if there is no such tool, and then the request has a refusal.
    pub tool: Option<Arc<OfferedTool>>,
    /// The arguments as they were sent, if the repair changed them.
    unrepaired: Option<Json>,
}

impl Toolbox {
    /// Starts a conversation, with the defaults that [`Session`]'s methods state.
    pub fn session(&self) -> Session {
        self.session_of(None)
    }

    /// Its cut results count as those of the user with this name.
    pub(crate) fn session_of(&self, user: Option<String>) -> Session {
        Session {
            toolbox: self.clone(),
            caller: None,
            user: None,
            approvals: Arc::new(self.approvals().with_nothing_standing()),
            reads: Arc::default(),
            is_guarded: self.is_guarded(),
            pager: Pager::sharing(self.result_store(), user),
            search_above: 20,
            fixed_tools: None,
            #[cfg(feature = "agent")]
            failed: None,
        }
    }
}

impl Session {
    /// Who makes the calls, for events and approvers. A call's own options may name another.
    pub fn caller(self, caller: impl Into<String>) -> Self {
        Self { caller: Some(caller.into()), ..self }
    }

    /// Who is asked about calls that need approval, one at a time. By default the toolbox's approver.
    pub fn approver(self, approver: impl Approver) -> Self {
        Self { approvals: Arc::new(Approvals::asking(approver)), ..self }
    }

    /// With the guard on, nothing is changed, and nothing read from a sensitive place goes anywhere
    /// else, unless the policy allows it or the approver does: see [`Approver::answer_leak`]. What the
    /// session read before counts too. By default, as the toolbox has it.
    pub fn guard(self, guard: bool) -> Self {
        Self { is_guarded: guard, ..self }
    }

    /// The most bytes of one result's text that the model gets at once. By default 16 KiB.
    pub fn max_result(self, bytes: usize) -> Self {
        Self { pager: self.pager.with_limit(bytes), ..self }
    }

    /// With more tools than this, the model searches for them. By default 20.
    pub fn search_above(self, tools: usize) -> Self {
        Self { search_above: tools, ..self }
    }

    /// The toolbox that runs the calls.
    pub fn toolbox(&self) -> &Toolbox {
        &self.toolbox
    }

    /// What to offer the model: the toolbox's tools or the two that stand for them, and the one that
    /// reads on in a cut result. A tool that runs scripts says what those can call.
    pub fn tools(&self) -> Vec<Tool> {
        let catalog = self.catalog();
        let tools = catalog.tools();
        let scripts = self.script_tools(&catalog);
        if self.searches(&catalog) {
            let built_in =
                [built_in::search_tool(tools), built_in::call_tool(tools), Pager::tool()];
            return scripts.into_iter().map(|script| script.tool).chain(built_in).collect();
        }
        let mut offered = tools.to_vec();
        for tool in &mut offered {
            if let Some(script) = scripts.iter().find(|script| script.tool.is_same(tool)) {
                tool.clone_from(&script.tool);
            }
        }
        if scripts.iter().any(|script| script.needs_search) {
            offered.push(built_in::search_tool(tools));
        }
        // The list of a failed script's calls can be longer than any result.
        let may_be_cut =
            !tools.is_empty() && self.toolbox.largest_result() > self.pager.limit() as u64;
        if may_be_cut || !scripts.is_empty() {
            offered.push(Pager::tool());
        }
        offered
    }

    /// Runs one call that a model asked for. The result is cut to [`Self::max_result`].
    pub async fn call(
        &self,
        tool: &str,
        arguments: impl Into<Arguments>,
    ) -> Result<Output, ToolError> {
        self.call_and_cut(tool, arguments.into(), CallOptions::default()).await.result
    }

    /// Like [`Self::call`], with options and a report of what the call did.
    pub async fn call_with(
        &self,
        tool: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> CallReport {
        self.call_and_cut(tool, arguments.into(), options).await.filled_in().await
    }

    async fn call_and_cut(
        &self,
        tool: &str,
        arguments: Arguments,
        options: CallOptions,
    ) -> CallReport {
        let mut report = self.run(self.prepare(tool, arguments).await, options).await;
        report.result = self.pager.shorten_result(report.result);
        report
    }

    /// The first half of a call. A front may look at what it finds, or refuse it.
    pub(crate) async fn prepare(&self, name: &str, arguments: Arguments) -> PreparedCall {
        self.toolbox.catch_up().await;
        let call = if arguments.len() <= offload::SMALL_BYTES {
            self.prepare_here(name, arguments)
        } else {
            let (session, name) = (self.clone(), name.to_owned());
            Box::pin(offload::run(move || session.prepare_here(&name, arguments))).await
        };
        if call.tool.is_none() && self.toolbox.is_settling(self.user(), &call.request.name) {
            return Box::pin(self.prepare_once_settled(call.request)).await;
        }
        call
    }

    /// For a tool that may be missing only because its policy is half written.
    async fn prepare_once_settled(
        &self,
        CallRequest { name, arguments, .. }: CallRequest,
    ) -> PreparedCall {
        let _ = tokio::time::timeout(MAX_POLICY_WAIT, self.toolbox.settled(&name)).await;
        let session = self.clone();
        offload::by_size(arguments.json.len(), move || session.prepare_direct(&name, arguments))
            .await
    }

    /// The same on this thread, however large the arguments are.
    pub(crate) fn prepare_here(&self, name: &str, arguments: Arguments) -> PreparedCall {
        let arguments = arguments.or_empty().parse();
        if name != built_in::CALL || !self.searches(&self.catalog()) {
            return self.prepare_direct(name, arguments);
        }
        let mut outer = repair::repair(&arguments, &built_in::CALL_SCHEMA).unwrap_or(arguments);
        if outer.fault.is_none()
            && let Some(fields) = json::fields(outer.json.as_str())
            && let Some(name) = fields.get("name").and_then(|name| json::unquoted(name.get()))
        {
            let inner =
                fields.get("arguments").map(|inner| inner.get()).filter(|inner| *inner != "null");
            return self.prepare_direct(&name, Arguments::from(inner.unwrap_or("{}")).parse());
        }
        let refusal = outer.fault.take().unwrap_or_else(|| {
            ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, "`name` is required, as a string")
        });
        let request = CallRequest { refusal: Some(refusal), ..CallRequest::new(name, outer) };
        PreparedCall { request, tool: None, unrepaired: None }
    }

    /// The second half: the toolbox's one path. The result is whole, for the front to cut.
    pub(crate) async fn run(&self, call: PreparedCall, mut options: CallOptions) -> CallReport {
        if let (None, Some(caller)) = (&options.caller, &self.caller) {
            options = options.caller(caller);
        }
        let mut request = call.request;
        // Arguments that fit the schema as they were sent are never changed.
        if let (Some(json), Some(tool)) = (call.unrepaired, &call.tool)
            && !matches!(
                Box::pin(tool.declared().input.validate(&json)).await,
                Err(Mismatch::Faults(_))
            )
        {
            request.arguments = ParsedArguments { json, fault: None };
        }
        // The toolbox finds any other tool again by its name, since a reload may have replaced it.
        request.built_in = call.tool.filter(|offered| offered.plugin.name == BUILT_IN);
        toolbox::call(self, request, options).await
    }

    /// The tool that this name calls, less the built-in ones.
    pub(crate) fn find(&self, name: &str) -> Result<Arc<OfferedTool>, ToolError> {
        let found = self.toolbox.find_for(self.user(), name)?;
        match &self.fixed_tools {
            Some(fixed) if !fixed.tools().iter().any(|tool| tool.is_same(&found.tool)) => {
                Err(ToolError::unknown_tool(name, fixed.tools().iter()))
            }
            _ => Ok(found),
        }
    }

    fn prepare_direct(&self, name: &str, arguments: ParsedArguments) -> PreparedCall {
        let mut request = CallRequest::new(name, arguments);
        let tool = match self.built_in(name).map_or_else(|| self.find(name), Ok) {
            Ok(tool) => tool,
            Err(unknown) => {
                request.refusal = Some(unknown);
                return PreparedCall { request, tool: None, unrepaired: None };
            }
        };
        let repaired = repair::repair(&request.arguments, &tool.declared().input);
        let unrepaired =
            repaired.map(|repaired| std::mem::replace(&mut request.arguments, repaired).json);
        PreparedCall { request, tool: Some(tool), unrepaired }
    }

    fn built_in(&self, name: &str) -> Option<Arc<OfferedTool>> {
        match name {
            built_in::READ => Some(BuiltIn::Read(self.pager.clone()).offer()),
            built_in::SEARCH => {
                let catalog = self.catalog();
                let is_offered = self.searches(&catalog)
                    || self.script_tools(&catalog).iter().any(|script| script.needs_search);
                is_offered.then(|| BuiltIn::Search(catalog, self.own_script_tools()).offer())
            }
            _ => None,
        }
    }

    fn script_tools(&self, catalog: &Catalog) -> Vec<ScriptTool> {
        let describe = |offered: Arc<_>| ScriptTool::new(&offered, catalog, self.searches(catalog));
        self.own_script_tools().into_iter().filter_map(describe).collect()
    }

    fn own_script_tools(&self) -> Vec<Arc<OfferedTool>> {
        let mut tools = self.toolbox.script_tools();
        tools.retain(|offered| self.user().is_none_or(|user| user.may_use(&offered.tool)));
        tools
    }

    fn searches(&self, catalog: &Catalog) -> bool {
        catalog.tools().len() > self.search_above
    }
}
