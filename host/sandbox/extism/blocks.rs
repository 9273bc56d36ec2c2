//! The memory that an Extism plugin shares with its host. All of it counts against the guest's.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::sandbox::memory::{MemoryBudget, OutOfMemory};

/// What the host's own account of a block or a variable takes, generously.
const OVERHEAD_BYTES: usize = 128;

/// Blocks by their offsets. An offset is never used twice, so one that is stale reaches nothing.
#[derive(Default)]
pub(super) struct Blocks {
    blocks: BTreeMap<u64, Vec<u8>>,
    last: u64,
}

impl Blocks {
    /// A new block of zeros. An empty one has the offset 0, as in Extism.
    pub fn alloc(&mut self, length: u64, budget: &mut MemoryBudget) -> Result<u64, OutOfMemory> {
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        budget.charge(length)?;
        self.adopt(vec![0; length], budget)
    }

    pub fn copy_in(&mut self, bytes: &[u8], budget: &mut MemoryBudget) -> Result<u64, OutOfMemory> {
        budget.charge(bytes.len())?;
        self.adopt(bytes.into(), budget)
    }

    /// Makes a block of bytes that are charged to the budget already.
    pub fn adopt(&mut self, bytes: Vec<u8>, budget: &mut MemoryBudget) -> Result<u64, OutOfMemory> {
        if bytes.is_empty() {
            return Ok(0);
        }
        budget.charge(OVERHEAD_BYTES)?;
        let offset = self.last.next_multiple_of(8) + 8;
        self.last = offset + bytes.len() as u64;
        self.blocks.insert(offset, bytes);
        Ok(offset)
    }

    /// Frees a block, and returns what it held. Any other offset gives nothing.
    pub fn take(&mut self, offset: u64, budget: &mut MemoryBudget) -> Vec<u8> {
        let Some(bytes) = self.blocks.remove(&offset) else { return Vec::new() };
        budget.release(bytes.len() + OVERHEAD_BYTES);
        bytes
    }

    /// The block that starts here, or nothing.
    pub fn get(&self, offset: u64) -> &[u8] {
        self.blocks.get(&offset).map_or(&[], Vec::as_slice)
    }

    /// Where the block starts that holds this offset.
    pub fn start_of(&self, offset: u64) -> Option<u64> {
        self.blocks.range(..=offset).next_back().map(|(&start, _)| start)
    }

    /// As many of these bytes as lie inside one block.
    pub fn slice(&self, offset: u64, length: u64) -> &[u8] {
        let Some((&start, block)) = self.blocks.range(..=offset).next_back() else { return &[] };
        &block[inside(block, offset - start, length)]
    }

    /// What lies outside a block reads as zeros.
    pub fn load<const N: usize>(&self, offset: u64) -> [u8; N] {
        let (mut value, found) = ([0; N], self.slice(offset, N as u64));
        value[..found.len()].copy_from_slice(found);
        value
    }

    /// What would lie outside a block is dropped.
    pub fn store(&mut self, offset: u64, value: &[u8]) {
        if let Some((&start, block)) = self.blocks.range_mut(..=offset).next_back() {
            let range = inside(block, offset - start, value.len() as u64);
            block[range.clone()].copy_from_slice(&value[..range.len()]);
        }
    }
}

fn inside(block: &[u8], position: u64, length: u64) -> Range<usize> {
    let clamp = |position: u64| position.min(block.len() as u64) as usize;
    clamp(position)..clamp(position.saturating_add(length))
}

/// A plugin's variables, which last for one call.
#[derive(Default)]
pub(super) struct Variables(HashMap<Vec<u8>, Vec<u8>>);

impl Variables {
    pub fn get(&self, key: &[u8]) -> &[u8] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// An empty value removes the variable.
    pub fn set(
        &mut self,
        key: Vec<u8>,
        value: Vec<u8>,
        budget: &mut MemoryBudget,
    ) -> Result<(), OutOfMemory> {
        if let Some(old) = self.0.remove(&key) {
            budget.release(key.len() + old.len() + OVERHEAD_BYTES);
        }
        if !value.is_empty() {
            budget.charge(key.len() + value.len() + OVERHEAD_BYTES)?;
            self.0.insert(key, value);
        }
        Ok(())
    }
}
