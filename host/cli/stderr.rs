//! Standard error. A server's is often read by nobody, and that must not hold up its calls.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anstream::AutoStream;

use crate::queued_writer::QueuedWriter;

const MAX_UNREAD_BYTES: usize = 1 << 20;
/// At the exit, a reader that takes nothing for this long is given up on.
const PATIENCE: Duration = Duration::from_secs(1);

static QUEUE: OnceLock<QueuedWriter<io::Stderr>> = OnceLock::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// From now on no write waits. Messages that find too much unread are dropped, and counted.
pub(super) fn stop_waiting_for_reader() -> io::Result<()> {
    let queue = QueuedWriter::start(io::stderr(), MAX_UNREAD_BYTES)?;
    QUEUE.get_or_init(|| queue);
    Ok(())
}

/// Styles are left out where they would not be understood.
pub(super) fn write(text: &str) {
    // There is nowhere left to report a failure of standard error.
    let Some(queue) = QUEUE.get() else {
        let _ = anstream::stderr().lock().write_all(text.as_bytes());
        return;
    };
    if *queue.is_full().borrow() {
        DROPPED.fetch_add(1, Relaxed);
        return;
    }
    report_dropped(queue);
    let mut bytes = AutoStream::new(Vec::new(), AutoStream::choice(&io::stderr()));
    let _ = bytes.write_all(text.as_bytes());
    queue.write(&bytes.into_inner());
}

/// Ends the process, once what is queued has been written.
pub(super) fn exit(status: i32) -> ! {
    if let Some(queue) = QUEUE.get() {
        report_dropped(queue);
        queue.flush(PATIENCE);
    }
    std::process::exit(status)
}

fn report_dropped(queue: &QueuedWriter<io::Stderr>) {
    let count = DROPPED.swap(0, Relaxed);
    if count > 0 {
        let line = format!("warning: standard error was not read; messages dropped: {count}\n");
        queue.write(line.as_bytes());
    }
}
