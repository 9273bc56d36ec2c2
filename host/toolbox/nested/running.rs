//! The calls that one tool has started, each on a task of its own.

use std::collections::{HashMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::poll_immediate;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Entrance, Parent};
use crate::activity::{CallMade, CallableTool, CallsMade, RecordedCall, RecordedCalls, Tape};
use crate::backend::{Calls, EndedCall};
use crate::tool::text::clip;
use crate::tool::{BUILT_IN, Effect, ErrorCode, ToolError};
use crate::toolbox::{CallOptions, CallReport};

/// So that one parent leaves slots for others, and few results wait in memory for it.
const MAX_AT_ONCE: usize = 32;

pub(crate) struct RunningCalls {
    parent: Arc<Parent>,
    entrance: Arc<dyn Entrance>,
    /// What each call takes over from its parent.
    options: CallOptions,
    tape: Option<Arc<Tape>>,
    at_once: usize,
    tools: Option<Vec<CallableTool>>,
    next_id: u32,
    waits: u64,
    waiting: VecDeque<Waiting>,
    /// A call stays here until its outcome is taken. It has no report if the host panicked.
    running: JoinSet<(u32, Option<CallReport>)>,
    /// For the calls that wait or run.
    cancels: HashMap<u32, CancellationToken>,
    made: CallsMade,
}

struct Waiting {
    id: u32,
    tool: String,
    arguments: String,
}

impl RunningCalls {
    pub fn new(
        parent: Arc<Parent>,
        entrance: Arc<dyn Entrance>,
        options: &CallOptions,
        tape: Option<Arc<Tape>>,
    ) -> Self {
        let slots = entrance.toolbox().0.runtime.queue().slots_at(parent.nested_depth());
        Self {
            options: options.below(parent.clone()),
            parent,
            entrance,
            tape,
            at_once: slots.min(MAX_AT_ONCE),
            tools: None,
            next_id: 0,
            waits: 0,
            waiting: VecDeque::new(),
            running: JoinSet::new(),
            cancels: HashMap::new(),
            made: CallsMade::default(),
        }
    }

    fn record(&self, change: impl FnOnce(&mut RecordedCalls)) {
        if let Some(tape) = &self.tape {
            tape.edit_calls(change);
        }
    }

    fn run_those_that_fit(&mut self) {
        while self.running.len() < self.at_once
            && let Some(Waiting { id, tool, arguments }) = self.waiting.pop_front()
        {
            let cancel = self.cancels.entry(id).or_default().clone();
            let name = format!("{}.{}", clip(&self.parent.id, 200), id + 1);
            let options = self.options.clone().id(name).cancel(cancel);
            let entrance = self.entrance.clone();
            self.running.spawn(async move {
                let call = entrance.call_nested(&tool, arguments.into(), options);
                (id, AssertUnwindSafe(call).catch_unwind().await.ok())
            });
        }
    }

    /// It loses nothing if it is dropped.
    async fn next_to_end(&mut self) -> Option<EndedCall> {
        // A task fails only when the runtime shuts down.
        let (id, report) = self.running.join_next().await?.ok()?;
        self.cancels.remove(&id);
        self.run_those_that_fit();
        let Some(report) = report else {
            self.made.changed_something = true;
            self.made.may_have_changed = true;
            let message = "the host failed while it ran the call";
            let outcome = Err(ToolError::permanent(ErrorCode::HOST_ERROR, message));
            return Some(EndedCall { id, outcome });
        };
        self.note(&report);
        Some(EndedCall { id, outcome: report.result })
    }

    fn note(&mut self, CallReport { info, result, activity, started, .. }: &CallReport) {
        let only_reads = info.plugin.as_deref() == Some(BUILT_IN)
            || !started
            || (self.entrance.toolbox().find(&info.tool))
                .is_ok_and(|offered| offered.tool.effect == Effect::ReadOnly);
        self.made.add(CallMade {
            tool: &info.tool,
            arguments: &info.arguments_text(),
            error: result.as_ref().err(),
            started: *started,
            says_it_writes: !only_reads,
            changed_something: activity.changed_something,
        });
    }
}

#[async_trait::async_trait]
impl Calls for RunningCalls {
    fn tools(&mut self) -> Vec<CallableTool> {
        if let Some(tools) = &self.tools {
            return tools.clone();
        }
        let tools = self.parent.callable(&self.entrance.catalog());
        self.record(|recorded| recorded.tools.clone_from(&tools));
        self.tools.insert(tools).clone()
    }

    fn start(&mut self, tool: &str, arguments: String) -> Result<u32, ToolError> {
        let (id, counted) = (self.next_id, self.parent.count_call());
        self.next_id = id.wrapping_add(1);
        self.record(|recorded| {
            recorded.started.push_back(RecordedCall::new(tool, &arguments, counted.clone().err()));
        });
        counted?;
        self.cancels.insert(id, CancellationToken::new());
        self.waiting.push_back(Waiting { id, tool: tool.into(), arguments });
        self.run_those_that_fit();
        Ok(id)
    }

    fn cancel(&mut self, id: u32) {
        if let Some(cancel) = self.cancels.get(&id) {
            cancel.cancel();
        }
    }

    async fn wait(&mut self, timeout: Option<Duration>) -> Option<EndedCall> {
        let wait = self.waits;
        self.waits += 1;
        let ended = match timeout {
            // A timer would take a millisecond, however short.
            Some(Duration::ZERO) => poll_immediate(self.next_to_end()).await??,
            Some(timeout) => tokio::time::timeout(timeout, self.next_to_end()).await.ok()??,
            None => self.next_to_end().await?,
        };
        self.record(|recorded| recorded.add_end(wait, ended.id, &ended.outcome));
        Some(ended)
    }

    async fn drain(&mut self) {
        while self.next_to_end().await.is_some() {}
    }

    async fn finish(&mut self) -> CallsMade {
        self.waiting.clear();
        self.cancels.values().for_each(CancellationToken::cancel);
        self.drain().await;
        self.record(|recorded| recorded.made.clone_from(&self.made));
        std::mem::take(&mut self.made)
    }
}
