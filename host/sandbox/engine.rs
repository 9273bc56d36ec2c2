//! Wasmtime's settings, and the interfaces that every guest can link.

use std::hash::{DefaultHasher, Hash, Hasher};

use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, InstanceAllocationStrategy, PoolingAllocationConfig};

use super::context::{self, Context};
use super::memory::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use super::{features, module};

/// Bytes of each pooled memory that are reset in place instead of being returned to the kernel.
const KEEP_RESIDENT: usize = 2 << 20;

/// How guest memories are laid out. Code compiled for one does not run on the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layout {
    /// 4 GiB of addresses for each memory, so that no access needs a bounds check.
    Spacious,
    /// For processes with little address space, as under `ulimit -v`.
    Compact,
}

pub(super) struct Engine {
    pub wasmtime: wasmtime::Engine,
    pub linker: Linker<Context>,
    pub layout: Layout,
    /// Equal for engines that can run each other's code.
    pub settings_hash: u64,
}

impl Engine {
    pub fn new(slots: usize) -> wasmtime::Result<Self> {
        let mut pooled = config(Layout::Spacious);
        pooled.allocation_strategy(InstanceAllocationStrategy::Pooling(pool(slots)));
        let (wasmtime, layout) = match wasmtime::Engine::new(&pooled) {
            Ok(engine) => (engine, Layout::Spacious),
            Err(_) => (wasmtime::Engine::new(&config(Layout::Compact))?, Layout::Compact),
        };
        let mut linker = Linker::new(&wasmtime);
        context::link(&mut linker)?;
        let mut hasher = DefaultHasher::new();
        wasmtime.precompile_compatibility_hash().hash(&mut hasher);
        module::FORMAT.hash(&mut hasher);
        Ok(Self { wasmtime, linker, layout, settings_hash: hasher.finish() })
    }
}

pub(super) fn config(layout: Layout) -> Config {
    let mut config = Config::new();
    for (feature, _) in features::OFF {
        config.wasm_features(feature, false);
    }
    config.concurrency_support(false).consume_fuel(true);
    if layout == Layout::Compact {
        config.memory_reservation(0).memory_guard_size(64 << 10);
        config.memory_reservation_for_growth(16 << 20);
    }
    config
}

/// Room for every slot to hold the largest guest, so that none can starve another.
fn pool(slots: usize) -> PoolingAllocationConfig {
    let each = |count: usize| (count * slots) as u32;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(each(1))
        .total_stacks(each(1))
        .total_core_instances(each(MAX_INSTANCES))
        .total_memories(each(MAX_MEMORIES))
        .total_tables(each(MAX_TABLES))
        .max_core_instances_per_component(MAX_INSTANCES as u32)
        .max_memories_per_component(MAX_MEMORIES as u32)
        .max_memories_per_module(MAX_MEMORIES as u32)
        .max_tables_per_component(MAX_TABLES as u32)
        .max_tables_per_module(MAX_TABLES as u32)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instance_size(4 << 20)
        .max_component_instance_size(16 << 20)
        .linear_memory_keep_resident(KEEP_RESIDENT)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}
