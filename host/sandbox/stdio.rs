//! A guest's standard output and error: captured up to a bound.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::activity::Ledger;
use crate::backend::{Failure, Printed};

const WRITE_BYTES: usize = 64 * 1024;

/// Where a stream goes. A failure ends the call.
pub(super) trait Sink: Send + Sync {
    fn write(&self, bytes: &[u8]) -> Result<(), Failure>;
}

/// Printed text is never a reason to fail.
impl Sink for Ledger {
    fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        self.note_printed(bytes);
        Ok(())
    }
}

impl Sink for Printed {
    fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        self.add(bytes)
    }
}

#[derive(Clone)]
pub(super) struct Capture(pub Arc<dyn Sink>);

impl IsTerminal for Capture {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Capture {
    /// Only WASI 0.3 writes through this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Capture {
    async fn ready(&mut self) {}
}

impl OutputStream for Capture {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.write(&bytes).map_err(|failure| StreamError::Trap(failure.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}
