//! A short way for plain calls. rmcp's dispatch takes longer than a sandboxed call does.
//!
//! A call comes this way only if rmcp has accepted one with the same protocol metadata, and its tool
//! is known and asks nobody. It then takes the same path through the toolbox as any other.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use futures_util::FutureExt;
use rmcp::model::{CallToolResponse, ServerResult};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::outbox::{ATOMIC_BYTES, Outbox};
use crate::mcp::{Server, results};
use crate::toolbox::CallOptions;
use crate::util::lock;

const QUICK: Duration = Duration::from_micros(300);

/// What rmcp has made of a call's metadata.
pub(in crate::mcp) struct Precedent {
    pub meta: Map<String, Value>,
    pub is_current: bool,
    pub options: CallOptions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    jsonrpc: &'a str,
    id: Id,
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
enum Id {
    Number(i64),
    Text(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(default)]
    arguments: Map<String, Value>,
    #[serde(default, rename = "_meta")]
    meta: Map<String, Value>,
}

#[derive(Serialize)]
struct Reply<'a> {
    jsonrpc: &'static str,
    id: &'a Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<ServerResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<rmcp::ErrorData>,
}

pub(super) struct Lane {
    server: Arc<Server>,
    outbox: Outbox,
    precedent: Arc<ArcSwapOption<Precedent>>,
    running: Arc<Mutex<HashMap<Id, CancellationToken>>>,
    /// Replies that wait to go out together.
    batch: Vec<u8>,
    was_quick: bool,
}

impl Lane {
    pub fn new(server: &Arc<Server>, outbox: Outbox) -> Self {
        let (precedent, running, batch, was_quick) = Default::default();
        Self { server: server.clone(), outbox, precedent, running, batch, was_quick }
    }

    pub fn precedent(&self) -> Arc<ArcSwapOption<Precedent>> {
        self.precedent.clone()
    }

    /// False if the line is for rmcp.
    pub fn take(&mut self, line: &[u8], more_waits: bool) -> bool {
        let Ok(Request { jsonrpc: "2.0", id, method: "tools/call", params }) =
            serde_json::from_slice(line)
        else {
            self.notice_cancellation(line);
            return false;
        };
        let precedent = self
            .precedent
            .load_full()
            .filter(|known| protocol_keys(&known.meta).eq(protocol_keys(&params.meta)));
        let entry = self.server.toolbox.find(&params.name).ok().filter(|entry| !entry.asks());
        let Some((precedent, entry)) = precedent.zip(entry) else { return false };

        let (server, cancel, reply_id) =
            (self.server.clone(), self.server.closed.child_token(), id.clone());
        let (name, options) =
            (params.name.into_owned(), precedent.options.clone().cancel(cancel.clone()));
        let mut call = Box::pin(async move {
            let report =
                server.toolbox.call_with(&name, Value::Object(params.arguments), options).await;
            reply(&reply_id, results::of(report, Some(&entry), &server.pager), precedent.is_current)
        });
        // A backlog of slow calls is better spread over the cores.
        let (is_inline, start) = (self.was_quick || !more_waits, Instant::now());
        let done = is_inline.then(|| call.as_mut().now_or_never()).flatten();
        self.was_quick = done.is_some() && start.elapsed() < QUICK;
        if let Some(reply) = done {
            if self.batch.len() + reply.len() > ATOMIC_BYTES {
                self.flush();
            }
            self.batch.extend(reply);
            return true;
        }
        lock(&self.running).insert(id.clone(), cancel.clone());
        let (running, outbox) = (self.running.clone(), self.outbox.clone());
        self.server.calls.spawn(async move {
            let reply = call.await;
            lock(&running).remove(&id);
            if !cancel.is_cancelled() {
                outbox.send_now(reply);
            }
        });
        true
    }

    pub fn flush(&mut self) {
        if !self.batch.is_empty() {
            self.outbox.send_now(std::mem::take(&mut self.batch));
        }
    }

    fn notice_cancellation(&self, line: &[u8]) {
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        if message["method"] == "notifications/cancelled"
            && let Ok(id) = Id::deserialize(&message["params"]["requestId"])
            && let Some(cancel) = lock(&self.running).get(&id)
        {
            cancel.cancel();
        }
    }
}

fn protocol_keys(meta: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    meta.iter().filter(|(key, _)| key.starts_with("io.modelcontextprotocol/"))
}

fn reply(id: &Id, outcome: Result<CallToolResponse, rmcp::ErrorData>, is_current: bool) -> Vec<u8> {
    let error = outcome.as_ref().err().cloned();
    let mut result = outcome.ok().map(ServerResult::from);
    result.iter_mut().for_each(if is_current {
        ServerResult::fill_missing_result_type
    } else {
        ServerResult::strip_result_type_for_legacy_peer
    });
    let mut line = serde_json::to_vec(&Reply { jsonrpc: "2.0", id, result, error })
        .expect("a reply is plain JSON");
    line.push(b'\n');
    line
}
