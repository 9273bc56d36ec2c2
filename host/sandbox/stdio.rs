//! A guest's standard output and error: captured up to a bound, and never a reason to fail.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use super::ledger::Ledger;

const KEPT_BYTES: usize = 16 * 1024;
const WRITE_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub(super) struct Capture(pub Arc<Ledger>);

impl Capture {
    /// What was kept, redacted.
    pub fn into_text(self) -> String {
        let mut entries = self.0.entries();
        if entries.printed.is_empty() {
            return String::new();
        }
        let mut stream = self.0.redactor.stream();
        let mut bytes = stream.push(&std::mem::take(&mut entries.printed));
        // The cut may have fallen inside a secret, so what could start one is dropped.
        bytes.extend(if entries.printed_more { "…".into() } else { stream.finish() });
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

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
        let mut entries = self.0.entries();
        let kept = bytes.len().min(KEPT_BYTES - entries.printed.len());
        entries.printed.extend_from_slice(&bytes[..kept]);
        entries.printed_more |= kept < bytes.len();
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}
