//! The running account of one call. Backends and egress write to it, and the toolbox reads it.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::{Activity, Approval, CallsMade, Denial, Held, HttpExchange, Place};
use crate::policy::Redactor;
use crate::tool::text::clip;
use crate::tool::{ErrorCode, ToolError};
use crate::util::lock;

const MAX_DENIALS: usize = 16;
const MAX_READS_LISTED: usize = 64;
const MAX_HOLDS_LISTED: usize = 64;
const MAX_FILES_LISTED: usize = 256;
const MAX_REQUESTS_LISTED: usize = 1024;
const MAX_TEXT_BYTES: usize = 1024;
const MAX_DETAIL_BYTES: usize = 4096;
const MAX_PRINTED_BYTES: usize = 16 * 1024;

/// What a call has done and been refused so far. All text is redacted and bounded on its way in.
pub(crate) struct Ledger {
    pub redactor: Arc<Redactor>,
    max_open: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    activity: Activity,
    refusal: Option<ToolError>,
    /// The first thing that was denied, of those that the tool may not know to report.
    denied: Option<String>,
    /// The verdict is in, so a request that is still being prepared must not be sent.
    closed: bool,
    printed: Vec<u8>,
    printed_more: bool,
    /// Files and connections. A stream keeps its file open, so handles would not count them.
    open: Vec<Weak<dyn Any + Send + Sync>>,
}

/// What is left of a ledger when its call has ended.
pub(crate) struct Closed {
    pub activity: Activity,
    refusal: Option<ToolError>,
    denied: Option<String>,
}

impl Closed {
    /// A quota that refused the tool something, or else a denial. If the tool then failed, this is
    /// taken for the cause; a tool that did without it has not failed.
    pub fn cause_of_failure(&self) -> Option<ToolError> {
        if let Some(refusal) = &self.refusal {
            return Some(refusal.clone());
        }
        let message = format!("the tool is not allowed to {}", self.denied.as_ref()?);
        Some(ToolError::permanent(ErrorCode::PERMISSION_DENIED, message))
    }
}

impl Ledger {
    pub fn new(redactor: Arc<Redactor>, max_open: usize) -> Arc<Self> {
        Arc::new(Self { redactor, max_open, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Ends the call. From here on, [`Self::note_change`] lets no change go ahead.
    pub fn close(&self) -> Closed {
        let mut state = self.state();
        state.closed = true;
        let mut activity = std::mem::take(&mut state.activity);
        if !state.printed.is_empty() {
            activity.printed = self.redactor.start_of(&state.printed, state.printed_more);
            if state.printed_more {
                activity.printed.push('…');
            }
        }
        Closed { activity, refusal: state.refusal.take(), denied: state.denied.take() }
    }

    fn tidy(&self, text: &str) -> String {
        clip(&self.redactor.text(text), MAX_TEXT_BYTES).into_owned()
    }

    /// Notes that the policy does not allow `what`. `remedy` is the change to it that would.
    pub fn deny(&self, what: &str, remedy: Option<String>) {
        self.state().denied.get_or_insert_with(|| self.tidy(what));
        self.note_denial(what, remedy);
    }

    /// The same for the operator alone. The tool has an error to pass on, or may fail for another cause.
    pub fn note_denial(&self, what: &str, remedy: Option<String>) {
        // Lines that are cut short or redacted would not work when pasted.
        let remedy =
            remedy.filter(|lines| lines.len() < 8192 && self.redactor.text(lines) == **lines);
        let denial = Denial { what: self.tidy(what), remedy };
        let denials = &mut self.state().activity.denials;
        if denials.len() < MAX_DENIALS && !denials.contains(&denial) {
            denials.push(denial);
        }
    }

    /// Notes that a quota refused the tool something, in words for the model. The first one counts.
    pub fn note_over_quota(&self, message: String) {
        let error = ToolError::permanent(ErrorCode::LIMIT_EXCEEDED, message);
        self.state().refusal.get_or_insert(error);
    }

    /// Notes that the tool was refused memory, which explains a failure better than any quota.
    pub fn note_out_of_memory(&self, message: String) {
        self.state().refusal = Some(ToolError::permanent(ErrorCode::MEMORY_EXCEEDED, message));
    }

    /// Notes that the tool was refused a read, since that could not be logged first.
    pub fn note_not_logged(&self, cause: &str) {
        self.note_detail(cause);
        let message = "the host cannot write its log, so the tool could not read";
        self.state().refusal = Some(ToolError::permanent(ErrorCode::HOST_ERROR, message));
    }

    pub fn note_read(&self, place: &Place) {
        let place = Place { plugin: place.plugin.clone(), name: self.tidy(&place.name) };
        let reads = &mut self.state().activity.reads;
        if reads.len() < MAX_READS_LISTED && !reads.contains(&place) {
            reads.push(place);
        }
    }

    pub fn note_held(
        &self,
        what: &str,
        is_leak: bool,
        approval: Option<Approval>,
        approver: Option<String>,
    ) {
        let entry = Held { what: self.tidy(what), is_leak, approval, approver };
        let held = &mut self.state().activity.held;
        if held.len() < MAX_HOLDS_LISTED || !approval.is_some_and(Approval::is_granted) {
            held.push(entry);
        }
    }

    pub fn note_usage(&self, fuel: u64, fuel_limit: u64, peak_memory: u64) {
        let activity = &mut self.state().activity;
        activity.fuel = fuel;
        activity.fuel_limit = fuel_limit;
        activity.peak_memory = peak_memory;
    }

    /// More about a failure, such as a backtrace, for the operator.
    pub fn note_detail(&self, detail: &str) {
        let detail = clip(&self.redactor.text(detail), MAX_DETAIL_BYTES).into_owned();
        self.state().activity.detail = Some(detail);
    }

    pub fn note_printed(&self, bytes: &[u8]) {
        let mut state = self.state();
        let kept = bytes.len().min(MAX_PRINTED_BYTES - state.printed.len());
        state.printed.extend_from_slice(&bytes[..kept]);
        state.printed_more |= kept < bytes.len();
    }

    pub fn note_file_use(&self) {
        self.state().activity.used_files = true;
    }

    /// Whether the change may go ahead: not once the call has been judged safe to retry.
    pub fn note_change(&self) -> bool {
        let mut state = self.state();
        state.activity.changed_something = true;
        !state.closed
    }

    /// What the calls that it made did counts as its own doing.
    pub fn note_calls(&self, made: &CallsMade) {
        let activity = &mut self.state().activity;
        activity.calls = made.count;
        activity.changed_something |= made.changed_something;
    }

    pub fn has_changed(&self) -> bool {
        self.state().activity.changed_something
    }

    pub fn note_file_written(&self, path: &str) {
        let path = self.tidy(path);
        let files = &mut self.state().activity.files_written;
        if files.len() < MAX_FILES_LISTED && !files.contains(&path) {
            files.push(path);
        }
    }

    /// Notes a request, and returns its index for [`Self::note_reply`].
    pub fn note_request(&self, method: &str, url: &str) -> usize {
        let request =
            HttpExchange { method: method.into(), url: self.tidy(url), status: None, error: None };
        let requests = &mut self.state().activity.requests;
        let index = requests.len();
        if index < MAX_REQUESTS_LISTED {
            requests.push(request);
        }
        index
    }

    pub fn note_reply(&self, index: usize, reply: Result<u16, &str>) {
        let (status, error) = match reply {
            Ok(status) => (Some(status), None),
            Err(cause) => (None, Some(self.tidy(cause))),
        };
        if let Some(request) = self.state().activity.requests.get_mut(index) {
            request.status = status;
            request.error = error;
        }
    }

    /// Whether one more file or connection fits. If not, that is noted as over a quota.
    pub fn may_open(&self) -> bool {
        let mut state = self.state();
        state.open.retain(|held| held.strong_count() > 0);
        let fits = state.open.len() < self.max_open;
        drop(state);
        if !fits {
            let limit = self.max_open;
            self.note_over_quota(format!(
                "the tool reached the limit of {limit} open files and connections, which is its share of `ulimit -n` under `--max-concurrent`"
            ));
        }
        fits
    }

    /// Counts `held` as open until it is dropped.
    pub fn track(&self, held: &Arc<impl Any + Send + Sync>) {
        let held = Arc::downgrade(held);
        self.state().open.push(held);
    }
}
