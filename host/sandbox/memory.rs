//! One budget for all of a guest's memories and tables.

pub(super) const MAX_INSTANCES: usize = 256;
pub(super) const MAX_MEMORIES: usize = 8;
pub(super) const MAX_TABLES: usize = 32;
pub(super) const MAX_TABLE_ELEMENTS: usize = 1 << 20;

pub(super) struct MemoryBudget {
    limit: u64,
    /// Memories and tables never shrink, so this is the peak too.
    pub used: u64,
    pub refused: bool,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0, refused: false }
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
