//! The front that the Python and Node clients drive: one session, over standard input and output.
//!
//! Each message is a line of JSON. A client comes in one package with its binary, so the two never
//! differ in version, and the messages are no public format.

mod message;
mod questions;

use std::collections::HashMap;
use std::io::{self, BufRead, Stdout};
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::message::{Call, Reply, Request};
use self::questions::{ClientApprover, Questions};
use crate::queued_writer::QueuedWriter;
use crate::toolbox::Entrance;
use crate::util::lock;
use crate::{CallOptions, Format, Session, offload};

/// With more than this unread, no call starts.
const MAX_UNREAD_BYTES: usize = 16 << 20;

struct Bridge {
    session: Session,
    output: QueuedWriter<Stdout>,
    questions: Questions,
    /// By the id of the request.
    running: Mutex<HashMap<u64, CancellationToken>>,
    calls: TaskTracker,
    stop: CancellationToken,
}

/// Serves until the input closes or `stop` is cancelled. Running calls are then cancelled, and logged.
pub(crate) async fn serve(session: Session, stop: CancellationToken) -> io::Result<()> {
    let bridge = Arc::new(Bridge {
        session,
        output: QueuedWriter::start(io::stdout(), MAX_UNREAD_BYTES)?,
        questions: Questions::default(),
        running: Mutex::default(),
        calls: TaskTracker::new(),
        stop: stop.clone(),
    });
    let (reader, runtime) = (bridge.clone(), Handle::current());
    let reading = tokio::task::spawn_blocking(move || reader.read_requests(&runtime));
    let ended = stop.run_until_cancelled(reading).await;
    stop.cancel();
    bridge.calls.close();
    bridge.calls.wait().await;
    ended.unwrap_or(Ok(Ok(())))?
}

impl Bridge {
    fn read_requests(self: &Arc<Self>, runtime: &Handle) -> io::Result<()> {
        for line in io::stdin().lock().lines() {
            match serde_json::from_str(&line?)? {
                Request::Wait { id } => self.send(&Reply::result(id, ())),
                Request::Tools { id, format } => self.list(id, format.into()),
                Request::Call(call) => {
                    let cancel = self.stop.child_token();
                    lock(&self.running).insert(call.id, cancel.clone());
                    self.calls.spawn_on(self.clone().call(call, cancel), runtime);
                }
                Request::Cancel { id } => {
                    if let Some(call) = lock(&self.running).get(&id) {
                        call.cancel();
                    }
                }
                Request::Answer { question, answer } => self.questions.answer(question, answer),
            }
        }
        Ok(())
    }

    fn list(&self, id: u64, format: Format) {
        self.send(&Reply::result(id, format.declare(&self.session.tools())));
    }

    async fn call(self: Arc<Self>, call: Call, cancel: CancellationToken) {
        let (id, session) = (call.id, &self.session);
        let mut options = CallOptions::default().cancel(cancel);
        options.paused = Some(self.output.is_full());
        if !session.approvals().is_external {
            options = options.approver(ClientApprover { bridge: self.clone(), call: id });
            options.approver_reads_text = true;
        }
        let prepared = session.prepare(&call.tool(), call.arguments().into()).await;
        let mut result = session.run(prepared, options).await.result;
        lock(&self.running).remove(&id);
        if call.for_model {
            result = session.pager.shorten_result(result);
        }
        let bytes = result.iter().flat_map(|output| &output.content).map(|it| it.size()).sum();
        offload::by_size(bytes, move || self.send(&Reply::of_call(id, result, call.for_model)))
            .await;
    }

    fn send(&self, reply: &Reply) {
        let mut line = serde_json::to_vec(reply).expect("a reply is plain JSON");
        line.push(b'\n');
        self.output.write(&line);
    }
}
