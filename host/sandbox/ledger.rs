//! What one call did, and what it was refused.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use serde::{Deserialize, Serialize};

use super::redact::Redactor;
use crate::tool::text::clip;

const MAX_DENIALS: usize = 16;
const MAX_FILES_LISTED: usize = 256;
const MAX_REQUESTS_LISTED: usize = 1024;
const MAX_TEXT_BYTES: usize = 1024;

/// What a guest did during a call. This is for the operator; secrets are redacted from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Activity {
    /// Fuel used: about one for each WebAssembly instruction.
    pub fuel: u64,
    /// The fuel that the call was given; 0 if no guest ran.
    pub fuel_limit: u64,
    /// Bytes in all of the guest's memories and tables.
    pub peak_memory: u64,
    /// The guest changed a file, or sent something other than GET or HEAD.
    pub changed_something: bool,
    /// The guest used a granted folder.
    pub used_files: bool,
    /// The first 1,024 requests that were allowed.
    pub requests: Vec<HttpExchange>,
    /// The first 256 paths that the guest opened for writing or changed, as it sees them.
    pub files_written: Vec<String>,
    /// The first 16 things that the guest was denied.
    pub denials: Vec<Denial>,
    /// The start of what the guest wrote to its standard output and error.
    pub printed: String,
    /// More about a failure, such as a backtrace.
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recording: Option<Box<super::Recording>>,
}

/// A request that a guest was allowed to send.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HttpExchange {
    /// Such as `GET`.
    pub method: String,
    /// As the guest asked for it, without what the host added.
    pub url: String,
    /// The reply's status, if one came.
    pub status: Option<u16>,
    /// Why no reply came, if the cause is known.
    pub error: Option<String>,
}

/// Something that a guest tried and its policy does not allow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Denial {
    /// What was tried.
    pub what: String,
    /// The change to the policy that would allow it, where one can.
    pub remedy: Option<String>,
}

/// Shared by a call's store, streams and requests.
pub(super) struct Ledger {
    pub redactor: Arc<Redactor>,
    max_open: usize,
    entries: Mutex<Entries>,
}

#[derive(Default)]
pub(super) struct Entries {
    pub activity: Activity,
    /// The first quota that refused the guest, in words for the model.
    pub refusal: Option<String>,
    /// The verdict is in, so a request that is still being prepared must not be sent.
    pub closed: bool,
    pub printed: Vec<u8>,
    pub printed_more: bool,
    /// Files and connections. A stream keeps its file open, so handles would not count them.
    open: Vec<Weak<dyn Any + Send + Sync>>,
}

impl Ledger {
    pub fn new(redactor: Arc<Redactor>, max_open: usize) -> Arc<Self> {
        Arc::new(Self { redactor, max_open, entries: Mutex::default() })
    }

    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        super::lock(&self.entries)
    }

    fn tidy(&self, text: &str) -> String {
        clip(&self.redactor.text(text), MAX_TEXT_BYTES).into_owned()
    }

    pub fn deny(&self, what: &str, remedy: Option<String>) {
        // Lines that are cut short or redacted would not work when pasted.
        let remedy =
            remedy.filter(|lines| lines.len() < 8192 && self.redactor.text(lines) == **lines);
        let denial = Denial { what: self.tidy(what), remedy };
        let denials = &mut self.entries().activity.denials;
        if denials.len() < MAX_DENIALS && !denials.contains(&denial) {
            denials.push(denial);
        }
    }

    pub fn refuse(&self, message: String) {
        self.entries().refusal.get_or_insert(message);
    }

    /// Whether the change may go ahead: not once the call has been judged safe to retry.
    pub fn note_change(&self) -> bool {
        let mut entries = self.entries();
        entries.activity.changed_something = true;
        !entries.closed
    }

    pub fn note_file(&self, path: &str) {
        let path = self.tidy(path);
        let files = &mut self.entries().activity.files_written;
        if files.len() < MAX_FILES_LISTED && !files.contains(&path) {
            files.push(path);
        }
    }

    /// The request's index, for [`Self::note_reply`].
    pub fn note_request(&self, method: &str, url: &str) -> usize {
        let request =
            HttpExchange { method: method.into(), url: self.tidy(url), status: None, error: None };
        let requests = &mut self.entries().activity.requests;
        let index = requests.len();
        if index < MAX_REQUESTS_LISTED {
            requests.push(request);
        }
        index
    }

    pub fn note_reply(&self, index: usize, reply: Result<u16, &str>) {
        let reply = reply.map_err(|error| self.tidy(error));
        if let Some(request) = self.entries().activity.requests.get_mut(index) {
            (request.status, request.error) = (reply.clone().ok(), reply.err());
        }
    }

    /// Whether one more file or connection fits. If not, that is recorded as a refusal.
    pub fn may_open(&self) -> bool {
        let mut entries = self.entries();
        entries.open.retain(|held| held.strong_count() > 0);
        let fits = entries.open.len() < self.max_open;
        drop(entries);
        if !fits {
            let limit = self.max_open;
            self.refuse(format!(
                "the tool reached the limit of {limit} open files and connections"
            ));
        }
        fits
    }

    /// Counts `held` as open until it is dropped.
    pub fn track(&self, held: &Arc<impl Any + Send + Sync>) {
        let held = Arc::downgrade(held);
        self.entries().open.push(held);
    }
}
