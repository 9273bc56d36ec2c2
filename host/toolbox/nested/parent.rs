//! A running call that may call other tools, as the calls below it know it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::clock::Clock;
use crate::activity::{CallableTool, Ledger};
use crate::policy::calls_remedy;
use crate::sandbox::queue::{CallQueue, MAX_CHAIN, Slot};
use crate::tool::{BUILT_IN, Catalog, ErrorCode, Pager, Tool, ToolError};
use crate::toolbox::OfferedTool;
use crate::util::lock;

pub(crate) struct Parent {
    pub id: String,
    pub tool: Arc<OfferedTool>,
    ledger: Arc<Ledger>,
    above: Option<Arc<Parent>>,
    clock: Clock,
    has_timed_out: AtomicBool,
    /// At every depth below it.
    calls_started: AtomicU64,
    slot: Mutex<Option<Slot>>,
    /// Held while a person is asked. A whole chain uses that of its first call.
    question: tokio::sync::Mutex<()>,
}

/// The clocks of a chain stand still until this is dropped.
pub(crate) struct Paused<'a>(&'a Parent);

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.upwards().for_each(|parent| parent.clock.resume());
    }
}

impl Parent {
    pub fn new(
        id: String,
        tool: Arc<OfferedTool>,
        above: Option<Arc<Parent>>,
        ledger: Arc<Ledger>,
        timeout: Duration,
        slot: Option<Slot>,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            tool,
            ledger,
            above,
            clock: Clock::new(timeout),
            has_timed_out: false.into(),
            calls_started: 0.into(),
            slot: slot.into(),
            question: Default::default(),
        })
    }

    /// This call, and then each above it.
    fn upwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |parent| parent.above.as_deref())
    }

    /// The tools of this call and those above it, the first call's first.
    pub fn chain(&self) -> Vec<&OfferedTool> {
        let mut chain: Vec<_> = self.upwards().map(|parent| &*parent.tool).collect();
        chain.reverse();
        chain
    }

    /// That of the calls which it makes.
    pub fn nested_depth(&self) -> usize {
        self.upwards().count()
    }

    /// Refuses a call to this tool if the policy does not allow it, or the chain could go on for ever.
    pub fn admit(&self, tool: &Tool) -> Result<(), ToolError> {
        let (name, plugin) = (&tool.name, &self.tool.plugin);
        // It needs an id that only the model can have given.
        if name == Pager::TOOL {
            return Ok(());
        }
        if tool.plugin == BUILT_IN {
            let message = format!("`{name}` is for the model, and no tool can call it");
            return Err(ToolError::permanent(ErrorCode::UNKNOWN_TOOL, message));
        }
        let limit = |message: String| Err(ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message));
        if self.has_in_chain(tool) {
            let plugin = &tool.plugin;
            return limit(format!(
                "`{name}` cannot be called here: its plugin `{plugin}` is already in this chain of calls, and the limit is once"
            ));
        }
        if !self.tool.may_call(tool) {
            let remedy = calls_remedy(&plugin.policy, &tool.long_name());
            self.ledger.note_denial(&format!("call the tool `{name}`"), remedy);
            let message = format!("the `[calls]` of `{}` do not allow `{name}`", plugin.name);
            return Err(ToolError::permanent(ErrorCode::PERMISSION_DENIED, message));
        }
        if self.nested_depth() == MAX_CHAIN {
            return limit(format!("the limit is {MAX_CHAIN} calls in one chain"));
        }
        Ok(())
    }

    fn has_in_chain(&self, tool: &Tool) -> bool {
        self.upwards().any(|parent| parent.tool.plugin.name == tool.plugin)
    }

    pub(super) fn callable(&self, catalog: &Catalog) -> Vec<CallableTool> {
        let tools = catalog.tools().iter();
        let allowed = tools.filter(|tool| self.tool.may_call(tool) && !self.has_in_chain(tool));
        allowed.map(CallableTool::from).collect()
    }

    /// Counts one more call against the `max` of this call, and of each above it.
    pub(super) fn count_call(&self) -> Result<(), ToolError> {
        for parent in self.upwards() {
            let plugin = &parent.tool.plugin;
            let max = plugin.policy.calls.as_ref().map_or(0, |calls| calls.max);
            if parent.calls_started.fetch_add(1, Relaxed) >= max {
                let message = format!(
                    "`{}` has reached its limit of {max} calls to other tools (`[calls] max`)",
                    parent.tool.tool.name
                );
                return Err(ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message));
            }
        }
        Ok(())
    }

    pub async fn turn_to_ask(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.upwards().last().unwrap_or(self).question.lock().await
    }

    /// Lets other calls have the slots of the chain's calls, from this depth down.
    pub fn give_up_slots(&self, queue: &CallQueue, from_depth: usize) {
        for parent in self.upwards().take(self.nested_depth() - from_depth) {
            if let Some(slot) = &mut *lock(&parent.slot) {
                queue.swap_for_spare(slot);
            }
        }
    }

    pub fn take_slot(&self) -> Option<Slot> {
        lock(&self.slot).take()
    }

    pub fn put_slot(&self, slot: Option<Slot>) {
        *lock(&self.slot) = slot;
    }

    pub fn pause(&self) -> Paused<'_> {
        self.upwards().for_each(|parent| parent.clock.pause());
        Paused(self)
    }

    pub fn time_paused(&self) -> Duration {
        self.clock.time_paused()
    }

    /// Until the first deadline in the chain.
    pub fn time_left(&self) -> Duration {
        self.upwards().map(|parent| parent.clock.time_left()).min().unwrap_or_default()
    }

    /// Waits for the end of its own `timeout`.
    pub async fn run_out(&self) {
        self.clock.run_out().await;
    }

    pub fn note_timeout(&self) {
        self.has_timed_out.store(true, Relaxed);
    }

    pub fn has_timed_out(&self) -> bool {
        self.has_timed_out.load(Relaxed)
    }
}
