//! Printed text that is a call's result.

use std::sync::Mutex;

use super::Failure;
use crate::util::lock;

/// What a program or a script has printed, up to `limits.output`.
pub(crate) struct Printed {
    bytes: Mutex<Vec<u8>>,
    limit: u64,
}

impl Printed {
    pub fn new(limit: u64) -> Self {
        Self { bytes: Mutex::default(), limit }
    }

    pub fn add(&self, more: &[u8]) -> Result<(), Failure> {
        let mut bytes = lock(&self.bytes);
        if (bytes.len() + more.len()) as u64 > self.limit {
            return Err(Failure::output_too_large(self.limit));
        }
        bytes.extend_from_slice(more);
        Ok(())
    }

    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut *lock(&self.bytes))
    }
}
