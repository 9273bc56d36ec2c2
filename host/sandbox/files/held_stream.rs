//! A file's output stream under the guard. A tool may open a file, read something private, and only
//! then write, so each write is judged.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::oneshot::error::TryRecvError;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::guard::{GuardedFolder, Release};

/// WASI's `write` cannot wait. So bytes that need approval are kept here, and the stream is not
/// ready until they have been passed on.
pub(super) struct HeldStream {
    inner: DynOutputStream,
    folder: Arc<GuardedFolder>,
    path: String,
    state: State,
}

enum State {
    Open,
    Holding(Bytes, Release),
    Failed(StreamError),
}

impl HeldStream {
    pub fn new(inner: DynOutputStream, folder: Arc<GuardedFolder>, path: String) -> Self {
        Self { inner, folder, path, state: State::Open }
    }

    fn end_hold(&mut self, is_released: bool) {
        let State::Holding(bytes, _) = std::mem::replace(&mut self.state, State::Open) else {
            return;
        };
        let written = if is_released { self.inner.write(bytes) } else { Err(StreamError::Closed) };
        if let Err(error) = written {
            self.state = State::Failed(error);
        }
    }
}

#[async_trait::async_trait]
impl Pollable for HeldStream {
    async fn ready(&mut self) {
        if let State::Holding(_, release) = &mut self.state {
            let is_released = release.await.is_ok();
            self.end_hold(is_released);
        }
        self.inner.ready().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for HeldStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if !matches!(self.state, State::Open) {
            return Err(StreamError::trap("a stream was written to before it was ready"));
        }
        if !bytes.is_empty()
            && let Some(release) = self.folder.hold("write to", &self.path, || bytes.clone())
        {
            self.state = State::Holding(bytes, release);
            return Ok(());
        }
        self.inner.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.inner.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        if let State::Holding(_, release) = &mut self.state {
            match release.try_recv() {
                Err(TryRecvError::Empty) => return Ok(0),
                answer => self.end_hold(answer.is_ok()),
            }
        }
        match std::mem::replace(&mut self.state, State::Open) {
            State::Failed(error) => Err(error),
            _ => self.inner.check_write(),
        }
    }

    async fn cancel(&mut self) {
        // A tool that closes without a flush would otherwise lose the write, and nobody be asked.
        if matches!(self.state, State::Holding(..)) {
            self.ready().await;
        }
        self.inner.cancel().await;
    }
}
