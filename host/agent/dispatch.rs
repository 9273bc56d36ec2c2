//! Gives each call of a turn exactly one result.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::coerce::decode_nested;
use super::search::{self, Index};
use super::{Call, CallResult, Ending, Image, ModelError, ToolChoice, Turn};
use crate::tool::text::{clip, suggestion};
use crate::tool::{Content, Effect, ErrorCode, Output, Pager, Tool, ToolError};
use crate::toolbox::{Arguments, CallOptions, Toolbox};

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// Anthropic's limit, the lowest, is 5 MB of base64.
const MAX_IMAGE_BYTES: usize = 3_750_000;
const MAX_IMAGES_PER_RESULT: usize = 8;

/// A tool's advertised name, and parsed arguments.
type Signature = (String, Value);

pub(super) struct Dispatcher {
    pub toolbox: Toolbox,
    pub pager: Arc<Pager>,
    pub search_above: usize,
    tools: Vec<Tool>,
    index: OnceLock<Index>,
    failed_for_good: HashMap<Signature, ErrorCode>,
}

enum Plan {
    /// The loop has the result itself.
    Settled {
        name: String,
        arguments: Value,
        result: Result<String, ToolError>,
    },
    Run {
        name: String,
        arguments: Arguments,
        signature: Signature,
        writes: bool,
    },
}

/// What a finished call means for later ones.
enum Lesson {
    Nothing,
    FailedForGood(Signature, ErrorCode),
    WorldChanged,
}

impl Lesson {
    fn of(result: &Result<Output, ToolError>, signature: Signature, writes: bool) -> Self {
        match result {
            Ok(_) if writes => Self::WorldChanged,
            Err(error) if !error.retryable => {
                Self::FailedForGood(signature, error.error_code.clone())
            }
            _ => Self::Nothing,
        }
    }
}

impl Dispatcher {
    pub fn new(toolbox: Toolbox) -> Self {
        let tools = toolbox.tools();
        Self {
            toolbox,
            pager: Arc::default(),
            search_above: 20,
            tools,
            index: OnceLock::new(),
            failed_for_good: HashMap::new(),
        }
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// Whether the list has changed.
    pub fn refresh(&mut self) -> bool {
        self.set_tools(self.toolbox.tools())
    }

    pub fn set_tools(&mut self, tools: Vec<Tool>) -> bool {
        self.index = OnceLock::new();
        std::mem::replace(&mut self.tools, tools) != self.tools
    }

    pub fn forget_failures(&mut self) {
        self.failed_for_good.clear();
    }

    /// Learns from a call that an earlier process made.
    #[cfg(feature = "cli")]
    pub fn remember(&mut self, call: &Call, result: &Result<Output, ToolError>) {
        // The operator may have mended these since.
        let by_settings =
            [ErrorCode::APPROVAL_DENIED, ErrorCode::NOT_CONFIGURED, ErrorCode::PERMISSION_DENIED];
        if let Plan::Run { signature, writes, .. } = self.plan(call, &Ending::Complete, false)
            && !result.as_ref().is_err_and(|error| by_settings.contains(&error.error_code))
        {
            self.learn(vec![Lesson::of(result, signature, writes)]);
        }
    }

    fn learn(&mut self, lessons: Vec<Lesson>) {
        let world_changed = lessons.iter().any(|lesson| matches!(lesson, Lesson::WorldChanged));
        for lesson in lessons {
            if let Lesson::FailedForGood(signature, code) = lesson {
                self.failed_for_good.insert(signature, code);
            }
        }
        // A call that was interrupted is no safer to repeat for another's success.
        self.failed_for_good.retain(|_, code| !world_changed || *code == ErrorCode::CANCELLED);
    }

    fn searches(&self) -> bool {
        self.tools.len() > self.search_above
    }

    /// The list for the model, and the choice with its tool under the advertised name.
    pub fn advertise(&self, choice: &ToolChoice) -> Result<(Vec<Tool>, ToolChoice), ModelError> {
        let forced = match choice {
            ToolChoice::Tool(name) => {
                Some(self.find(name).map_err(|error| ModelError::Setting(error.message))?)
            }
            ToolChoice::Required if self.tools.is_empty() => {
                return Err(ModelError::Setting(
                    "a call is required, but there are no tools".into(),
                ));
            }
            _ => None,
        };
        let mut tools = if self.searches() {
            search::tools(self.tools.len()).into_iter().chain(forced.cloned()).collect()
        } else {
            self.tools.clone()
        };
        if self.searches() || self.toolbox.may_outgrow(&self.pager) {
            tools.push(Pager::tool());
        }
        Ok((
            tools,
            forced.map_or_else(|| choice.clone(), |tool| ToolChoice::Tool(tool.name.clone())),
        ))
    }

    /// The conversation's tool that this name calls.
    fn find(&self, name: &str) -> Result<&Tool, ToolError> {
        let entry = self.toolbox.find(name)?;
        let current = &entry.tool;
        let offered = self
            .tools
            .iter()
            .find(|tool| tool.plugin == current.plugin && tool.own_name == current.own_name);
        offered.ok_or_else(|| {
            let advice = suggestion(name, self.tools.iter().map(|tool| tool.name.as_str()));
            ToolError::retryable(
                ErrorCode::UNKNOWN_TOOL,
                format!("there is no tool `{}`{advice}", clip(name, 100)),
            )
        })
    }

    /// Runs the calls at once, or gives each the `refusal`. Results are in the calls' order.
    pub async fn run(
        &mut self,
        turn: &Turn,
        refusal: Option<ToolError>,
        cancel: &CancellationToken,
    ) -> Vec<CallResult> {
        let tasks = turn.calls.iter().enumerate().map(|(position, call)| {
            let plan = match &refusal {
                Some(error) => {
                    settled(call.name.clone(), call.arguments.as_str().into(), Err(error.clone()))
                }
                None => self.plan(call, &turn.ending, position + 1 == turn.calls.len()),
            };
            let options =
                CallOptions::default().id(&call.id).caller("model").cancel(cancel.clone());
            let work =
                carry_out(plan, call.clone(), options, self.toolbox.clone(), self.pager.clone());
            AbortOnDropHandle::new(tokio::spawn(work))
        });
        let finished = join_all(tasks.collect::<Vec<_>>()).await;

        let (mut results, mut lessons) = (Vec::new(), Vec::new());
        for (call, finished) in turn.calls.iter().zip(finished) {
            let (result, lesson) = finished.unwrap_or_else(|_| {
                let error = ToolError::permanent(
                    ErrorCode::HOST_ERROR,
                    "the host failed while it ran the call",
                );
                (CallResult::failed(call, &error), Lesson::Nothing)
            });
            results.push(result);
            lessons.push(lesson);
        }
        self.learn(lessons);
        results
    }

    fn plan(&self, call: &Call, ending: &Ending, is_last: bool) -> Plan {
        let arguments = match ending {
            // Some servers close the brackets of what was cut, so parsing proves nothing.
            Ending::TokenLimit if is_last => Arguments::cut_off(&call.arguments),
            Ending::Complete if call.arguments.trim().is_empty() => "{}".into(),
            _ => call.arguments.as_str().into(),
        };
        let name = call.name.clone();
        let crate::toolbox::ParsedArguments { value, fault } = arguments.parse();
        match (name.as_str(), fault) {
            (Pager::TOOL | search::SEARCH | search::CALL, Some(fault)) => {
                settled(name, value, Err(fault))
            }
            (_, Some(fault)) => {
                let fault = self.find(&name).err().unwrap_or(fault);
                settled(name, value, Err(fault))
            }
            (Pager::TOOL, None) => {
                let value = decode_nested(value, &Pager::tool().input_schema);
                let page = self.pager.read(&value);
                settled(name, value, page)
            }
            (search::SEARCH, None) if self.searches() => {
                let found =
                    self.index.get_or_init(|| Index::new(&self.tools)).search(&value, &self.tools);
                settled(name, value, found.map(|text| self.pager.shorten(text)))
            }
            (search::CALL, None) if self.searches() => match search::inner_call(&value) {
                Ok((name, value)) => self.plan_tool(name, value),
                Err(fault) => settled(name, value, Err(fault)),
            },
            (_, None) => self.plan_tool(name, value),
        }
    }

    fn plan_tool(&self, name: String, arguments: Value) -> Plan {
        let tool = match self.find(&name) {
            Ok(tool) => tool,
            Err(fault) => return settled(name, arguments, Err(fault)),
        };
        let signature = (tool.name.clone(), decode_nested(arguments, &tool.input_schema));
        if let Some(code) = self.failed_for_good.get(&signature) {
            let message = format!(
                "this call already failed with `{code}`, and would again; do something else, or tell the user"
            );
            return settled(
                name,
                signature.1,
                Err(ToolError::permanent(ErrorCode::REPEATED_CALL, message)),
            );
        }
        let writes = tool.effect != Effect::ReadOnly;
        Plan::Run { name, arguments: signature.1.clone().into(), signature, writes }
    }
}

fn settled(name: String, arguments: Value, result: Result<String, ToolError>) -> Plan {
    Plan::Settled { name, arguments, result }
}

async fn carry_out(
    plan: Plan,
    call: Call,
    options: CallOptions,
    toolbox: Toolbox,
    pager: Arc<Pager>,
) -> (CallResult, Lesson) {
    let (result, lesson) = match plan {
        Plan::Settled { name, arguments, result } => {
            let result = result.map(|text| vec![Content::Text(text)].into());
            (toolbox.report_unrun(&name, arguments, result, &options), Lesson::Nothing)
        }
        Plan::Run { name, arguments, signature, writes } => {
            let result = toolbox.call_with(&name, arguments, options).await.result;
            let lesson = Lesson::of(&result, signature, writes);
            (result, lesson)
        }
    };
    (for_model(&call, result, &pager), lesson)
}

pub(super) fn for_model(
    call: &Call,
    result: Result<Output, ToolError>,
    pager: &Pager,
) -> CallResult {
    let output = match result {
        Ok(output) => output,
        Err(error) => return CallResult::failed(call, &pager.shorten_error(error)),
    };
    let images = output.content.iter().filter_map(|piece| match piece {
        Content::Blob { media_type, bytes }
            if IMAGE_TYPES.contains(&media_type.as_str()) && bytes.len() <= MAX_IMAGE_BYTES =>
        {
            Some(Image { media_type: media_type.clone(), data: BASE64_STANDARD.encode(bytes) })
        }
        _ => None,
    });
    CallResult {
        id: call.id.clone(),
        name: call.name.clone(),
        text: pager.shorten(output.text()),
        is_error: false,
        images: images.take(MAX_IMAGES_PER_RESULT).collect(),
    }
}
