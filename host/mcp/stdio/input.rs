//! The thread that reads standard input. It frames and parses messages, and runs nothing.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, GetExtensions};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc, watch};

use crate::mcp::MAX_MESSAGE_BYTES;
use crate::mcp::message::{self, Incoming, InputShare};

const BUFFER_BYTES: usize = 64 * 1024;
/// No more is read while the requests that have no reply yet add up to this.
const MAX_OPEN_BYTES: usize = 64 << 20;
/// What a small request costs while it is open.
const MIN_REQUEST_BYTES: usize = 8 * 1024;
const RECHECK: Duration = Duration::from_millis(5);

/// Starts the thread. It reads nothing while `output_is_full`, so that a client which does not read
/// its replies is made to wait.
pub(super) fn start(output_is_full: watch::Receiver<bool>) -> io::Result<mpsc::Receiver<Incoming>> {
    let (sender, messages) = mpsc::channel(8);
    let reader = Reader {
        input: BufReader::with_capacity(BUFFER_BYTES, io::stdin()),
        line: Vec::new(),
        open_bytes: Arc::new(Semaphore::new(MAX_OPEN_BYTES)),
        output_is_full,
        runtime: Handle::current(),
    };
    std::thread::Builder::new().name("mcp-input".into()).spawn(move || reader.run(&sender))?;
    Ok(messages)
}

struct Reader {
    input: BufReader<io::Stdin>,
    line: Vec<u8>,
    open_bytes: Arc<Semaphore>,
    output_is_full: watch::Receiver<bool>,
    runtime: Handle,
}

impl Reader {
    fn run(mut self, messages: &mpsc::Sender<Incoming>) {
        // An input that fails has ended, like one that is closed.
        while let Ok(Some(mut incoming)) = self.read_message() {
            self.wait_for_output_room(messages);
            let handed_over = self.runtime.block_on(async {
                self.take_share(&mut incoming).await;
                messages.send(incoming).await
            });
            if handed_over.is_err() {
                return;
            }
        }
    }

    /// `None` at the end of the input.
    fn read_message(&mut self) -> io::Result<Option<Incoming>> {
        self.line.clear();
        self.line.shrink_to(BUFFER_BYTES);
        let mut bounded = self.input.by_ref().take(MAX_MESSAGE_BYTES as u64 + 1);
        if bounded.read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        if self.line.len() <= MAX_MESSAGE_BYTES || self.line.ends_with(b"\n") {
            return Ok(Some(message::parse(&self.line)));
        }
        let mut rest = RestOfLine { input: &mut self.input, has_ended: false };
        let refusal = message::refuse_oversized(self.line.chain(&mut rest));
        io::copy(&mut rest, &mut io::sink())?;
        Ok(Some(refusal))
    }

    fn wait_for_output_room(&self, messages: &mpsc::Sender<Incoming>) {
        while *self.output_is_full.borrow() && !messages.is_closed() {
            // Little is left in an input that is closed, and its end must be noticed.
            if closes_within(RECHECK) {
                return;
            }
        }
    }

    /// A request takes its share of [`MAX_OPEN_BYTES`] along, and frees it when it is dropped.
    async fn take_share(&self, incoming: &mut Incoming) {
        if let Incoming::Handle(message) = incoming
            && let ClientJsonRpcMessage::Request(request) = &mut **message
        {
            let bytes = self.line.len().max(MIN_REQUEST_BYTES) as u32;
            let permit = self.open_bytes.clone().acquire_many_owned(bytes).await;
            let _permit = Arc::new(permit.expect("the semaphore is never closed"));
            request.request.extensions_mut().insert(InputShare { _permit });
        }
    }
}

/// Whether the client closes standard input within `wait`, though there may be bytes left to read.
#[cfg(target_os = "linux")]
fn closes_within(wait: Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::RDHUP)], wait.try_into().ok().as_ref()) == Ok(1)
}

#[cfg(not(target_os = "linux"))]
fn closes_within(wait: Duration) -> bool {
    std::thread::sleep(wait);
    false
}

/// Reads to the end of the current line, and no further.
struct RestOfLine<'a> {
    input: &'a mut BufReader<io::Stdin>,
    has_ended: bool,
}

impl Read for RestOfLine<'_> {
    fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended {
            return Ok(0);
        }
        let mut piece = Vec::new();
        self.input.take(buffer.len() as u64).read_until(b'\n', &mut piece)?;
        self.has_ended = piece.ends_with(b"\n");
        io::Write::write(&mut buffer, &piece)
    }
}
