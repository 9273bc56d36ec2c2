//! MCP over a process's standard input and output: a message to a line, and many calls at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::message::{self, Incoming, Outcome};
use super::process;
use crate::activity::Ledger;
use crate::policy::{Command, Redactor, Settings};
use crate::process::Process;
use crate::service::error::ServiceError;
use crate::util::lock;

const MAX_UNWRITTEN_MESSAGES: usize = 64;
const MAX_PRINTED_BYTES: usize = 8 * 1024;
/// What a line costs at least, so that empty ones cannot keep the host busy for long.
const MIN_LINE_COST: u64 = 64;
/// How long a process that has ended gets for the rest of its output to be read.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// A running server. It ends when this is dropped.
pub(super) struct Pipes {
    outbox: mpsc::Sender<String>,
    state: Arc<Mutex<State>>,
    _running: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    waiting: HashMap<u64, oneshot::Sender<Outcome>>,
    ending: Option<Ending>,
    /// A request was given up on, and no reply has come since.
    is_silent: bool,
    /// What it has written since it was last sent a request, beside replies.
    unasked_bytes: u64,
    changes: u64,
    /// The end of its standard error, and of its lines that are no messages, with secrets masked.
    printed: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Ending {
    Exited,
    /// Nothing tells which call a line without an end belongs to, so the process is ended.
    Flooded,
}

/// A request that has been made. If it is dropped without a reply, the server is told.
struct Waiting<'a> {
    pipes: &'a Pipes,
    ledger: &'a Ledger,
    id: u64,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.pipes.state);
        if state.waiting.remove(&self.id).is_some() {
            state.is_silent = true;
            // A server that does not read has no use for it.
            let _ = self.pipes.outbox.try_send(message::cancellation(self.id));
        }
        self.ledger.note_printed(&std::mem::take(&mut state.printed));
    }
}

impl Pipes {
    /// `max_bytes` bounds a message, and all that the server writes unasked.
    pub fn start(
        command: &Command,
        settings: &Settings,
        max_bytes: u64,
    ) -> Result<Self, ServiceError> {
        let process = process::start(command, &settings.env).map_err(ServiceError::CannotStart)?;
        let (outbox, unwritten) = mpsc::channel(MAX_UNWRITTEN_MESSAGES);
        let state = Arc::<Mutex<State>>::default();
        let redactor = settings.redactor.clone();
        let reader = Reader { state: state.clone(), outbox: outbox.clone(), redactor, max_bytes };
        let running = AbortOnDropHandle::new(tokio::spawn(reader.run(process, unwritten)));
        Ok(Self { outbox, state, _running: running })
    }

    /// Sends a message that has no reply.
    pub async fn notify(&self, message: String) -> Result<(), ServiceError> {
        self.outbox.send(message).await.map_err(|_| ServiceError::Ended)
    }

    pub async fn request(&self, ledger: &Ledger, id: u64, message: String) -> Outcome {
        let (reply, replied) = oneshot::channel();
        let _waiting = Waiting { pipes: self, ledger, id };
        {
            let mut state = lock(&self.state);
            if state.ending.is_some() {
                return Err(ServiceError::Ended);
            }
            state.unasked_bytes = 0;
            state.waiting.insert(id, reply);
        }
        // If this fails the process has ended, and the reply says how.
        let _ = self.outbox.send(message).await;
        replied.await.unwrap_or(Err(ServiceError::Ended))
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.state).ending.is_some()
    }

    /// While another call waits, silence may only mean that the server does one thing at a time.
    pub fn may_be_stuck(&self) -> bool {
        let state = lock(&self.state);
        state.is_silent && state.waiting.is_empty()
    }

    pub fn changes(&self) -> u64 {
        lock(&self.state).changes
    }
}

/// Takes in all that a server writes.
struct Reader {
    state: Arc<Mutex<State>>,
    outbox: mpsc::Sender<String>,
    redactor: Arc<Redactor>,
    max_bytes: u64,
}

impl Reader {
    async fn run(self, mut process: Process, unwritten: mpsc::Receiver<String>) {
        let child = &mut process.child;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("they are piped")
        };
        let printing = keep_printed(errors, self.redactor.clone(), self.state.clone());
        let printing = AbortOnDropHandle::new(tokio::spawn(printing));
        // A process that it started may hold its output open, so that is not the only sign.
        let gone = async {
            tokio::select! { _ = child.wait() => {}, () = write(input, unwritten) => {} }
            sleep(LAST_WORDS).await;
        };
        let ending = tokio::select! {
            ending = self.read(output) => ending,
            () = gone => Ending::Exited,
        };
        lock(&self.state).ending = Some(ending);
        drop(process);
        let _ = timeout(LAST_WORDS, printing).await;
        for (_, reply) in lock(&self.state).waiting.drain() {
            let _ = reply.send(Err(match ending {
                Ending::Exited => ServiceError::Ended,
                Ending::Flooded => ServiceError::TooLarge,
            }));
        }
    }

    async fn read(&self, output: ChildStdout) -> Ending {
        let mut output = BufReader::with_capacity(64 * 1024, output);
        loop {
            // One read can hold many lines.
            tokio::task::coop::consume_budget().await;
            let mut line = Vec::new();
            let read = (&mut output).take(self.max_bytes).read_until(b'\n', &mut line).await;
            let bytes = line.len() as u64;
            if read.is_err() || !line.ends_with(b"\n") {
                return if bytes == self.max_bytes { Ending::Flooded } else { Ending::Exited };
            }
            if !self.take_in(line).await {
                let mut state = lock(&self.state);
                state.unasked_bytes += bytes.max(MIN_LINE_COST);
                if state.unasked_bytes > self.max_bytes {
                    return Ending::Flooded;
                }
            }
        }
    }

    /// Whether the line was a reply that a call waited for.
    async fn take_in(&self, line: Vec<u8>) -> bool {
        let short = (line.len() <= MAX_PRINTED_BYTES).then(|| line.clone());
        let incoming = Incoming::read(line).await;
        let mut state = lock(&self.state);
        match incoming {
            Ok(Incoming::Reply { id: Some(id), outcome }) => {
                state.is_silent = false;
                return state.waiting.remove(&id).is_some_and(|reply| reply.send(outcome).is_ok());
            }
            Ok(Incoming::Request { answer }) => drop(self.outbox.try_send(answer)),
            Ok(Incoming::ToolsChanged) => state.changes += 1,
            Ok(Incoming::Other) => {}
            // Many servers print a banner or a log here, and other clients pass over it too.
            Ok(Incoming::Reply { id: None, .. }) | Err(_) => {
                state.keep(&self.redactor.bytes(&short.unwrap_or_default()));
            }
        }
        false
    }
}

impl State {
    fn keep(&mut self, printed: &[u8]) {
        self.printed.extend_from_slice(printed);
        self.printed.drain(..self.printed.len().saturating_sub(MAX_PRINTED_BYTES));
    }
}

/// Ends when the server no longer takes input.
async fn write(mut input: ChildStdin, mut unwritten: mpsc::Receiver<String>) {
    while let Some(message) = unwritten.recv().await {
        if input.write_all((message + "\n").as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn keep_printed(mut errors: ChildStderr, redactor: Arc<Redactor>, state: Arc<Mutex<State>>) {
    let (mut redacting, mut chunk) = (redactor.stream(), vec![0; 64 * 1024]);
    while let Ok(length @ 1..) = errors.read(&mut chunk).await {
        let masked = redacting.push(&chunk[..length]);
        lock(&state).keep(&masked);
        // A server that prints without end then waits for the pipe, and costs the host little.
        sleep(Duration::from_millis(2)).await;
    }
    lock(&state).keep(&redacting.finish());
}
