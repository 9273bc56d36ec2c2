//! One budget for all of a guest's memories and tables, and for what the host allocates for it.

pub(super) const MAX_INSTANCES: usize = 256;
pub(super) const MAX_MEMORIES: usize = 8;
pub(super) const MAX_TABLES: usize = 32;
pub(super) const MAX_TABLE_ELEMENTS: usize = 1 << 20;

pub(super) struct MemoryBudget {
    limit: u64,
    used: u64,
    pub peak: u64,
    pub refused: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("out of memory")]
pub(super) struct OutOfMemory;

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0, peak: 0, refused: false }
    }

    /// Counts bytes that the host is about to keep for the guest.
    pub fn charge(&mut self, bytes: usize) -> Result<(), OutOfMemory> {
        if self.grow(0, bytes, 1, None) { Ok(()) } else { Err(OutOfMemory) }
    }

    pub fn release(&mut self, bytes: usize) {
        self.used = self.used.saturating_sub(bytes as u64);
    }

    fn grow(
        &mut self,
        current: usize,
        desired: usize,
        unit: usize,
        maximum: Option<usize>,
    ) -> bool {
        let growth = (desired.saturating_sub(current) as u64).saturating_mul(unit as u64);
        let total = self.used.saturating_add(growth);
        let fits = total <= self.limit && maximum.is_none_or(|maximum| desired <= maximum);
        if fits {
            self.used = total;
            self.peak = self.peak.max(total);
        }
        self.refused |= !fits;
        fits
    }
}

impl wasmtime::ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.grow(current, desired, 1, maximum))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let maximum = maximum.unwrap_or(usize::MAX).min(MAX_TABLE_ELEMENTS);
        Ok(self.grow(current, desired, size_of::<usize>(), Some(maximum)))
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> wasmtime::Result<()> {
        self.refused = true;
        Ok(())
    }

    fn table_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.memory_grow_failed(error)
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
