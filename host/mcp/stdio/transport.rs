//! Carries messages between the standard streams and rmcp.

use std::collections::HashMap;
use std::io::{self, Stdout};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::mcp::message::{self, Incoming};
use crate::mcp::outbox::Outbox;
use crate::queued_writer::QueuedWriter;

/// Waking a sleeping core, with cold caches, takes longer than a small call.
const STAY_AWAKE: Duration = Duration::from_micros(200);

pub(super) struct StdioTransport {
    input: mpsc::Receiver<Incoming>,
    output: Arc<QueuedWriter<Stdout>>,
    outbox: Arc<Outbox>,
    /// The requests that have been neither answered nor cancelled.
    open: HashMap<RequestId, RequestKind>,
    last_reply: Instant,
    /// The last message came within [`STAY_AWAKE`] of a reply. At a model's pace none does.
    client_is_quick: bool,
}

#[derive(PartialEq)]
enum RequestKind {
    /// It stays open for as long as the client wants notifications.
    Subscription,
    Work,
}

impl StdioTransport {
    pub fn new(
        input: mpsc::Receiver<Incoming>,
        output: Arc<QueuedWriter<Stdout>>,
        outbox: Arc<Outbox>,
    ) -> Self {
        let (open, last_reply) = (HashMap::new(), Instant::now());
        Self { input, output, outbox, open, last_reply, client_is_quick: false }
    }

    fn write_line(&self, mut json: Vec<u8>) {
        json.push(b'\n');
        // The output takes a copy at once, so no part is held long enough to lose its room.
        for piece in self.outbox.fill(json.into(), &CancellationToken::new()) {
            self.output.write(&piece);
        }
    }

    /// Keeps the thread from sleeping, if there is no other work and the next message is due soon.
    fn stay_awake(&self) {
        let is_idle = self.open.values().all(|kind| *kind == RequestKind::Subscription);
        if !is_idle || !self.client_is_quick {
            return;
        }
        while self.input.is_empty() && self.last_reply.elapsed() < STAY_AWAKE {
            std::thread::yield_now();
        }
    }

    /// Notes what a message opens or cancels. The error is an id that is open already, for which
    /// rmcp would send only one reply.
    fn track(&mut self, message: &ClientJsonRpcMessage) -> Result<(), RequestId> {
        match message {
            JsonRpcMessage::Request(request) if self.open.contains_key(&request.id) => {
                return Err(request.id.clone());
            }
            JsonRpcMessage::Request(request) => {
                let kind = match request.request {
                    ClientRequest::SubscriptionsListenRequest(_) => RequestKind::Subscription,
                    _ => RequestKind::Work,
                };
                self.open.insert(request.id.clone(), kind);
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancel) = &notice.notification
                    && let Some(id) = &cancel.params.request_id
                {
                    self.open.remove(id);
                }
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
        }
        Ok(())
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let sent = serde_json::to_vec(&message).map(|json| self.write_line(json));
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => None,
        };
        if let Some(id) = answered {
            self.open.remove(id);
            self.last_reply = Instant::now();
        }
        std::future::ready(sent.map_err(io::Error::from))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            self.stay_awake();
            let incoming = self.input.recv().await?;
            self.client_is_quick = self.last_reply.elapsed() < STAY_AWAKE;
            match incoming {
                Incoming::Handle(message) => match self.track(&message) {
                    Ok(()) => return Some(*message),
                    Err(id) => {
                        let error = message::invalid("a request with its `id` is still open");
                        let reply = ServerJsonRpcMessage::error(error, Some(id));
                        self.write_line(serde_json::to_vec(&reply).ok()?);
                    }
                },
                Incoming::Reply(json) => self.write_line(json),
                Incoming::Ignore => {}
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
