//! The floor: wasmtime tuned for a new instance each call, with no fuel, limit, check or async.

use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

wasmtime::component::bindgen!({ path: "wit/plugin.wit", world: "plugin" });

struct State(WasiCtx, ResourceTable);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

pub struct Bare(PluginPre<State>);

impl Bare {
    pub fn load(guest: &str) -> Self {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(64)
            .max_core_instance_size(4 << 20)
            .max_component_instance_size(16 << 20)
            .table_elements(100_000);
        pool.linear_memory_keep_resident(2 << 20)
            .table_keep_resident(64 << 10)
            .pagemap_scan(Enabled::Auto);
        let engine =
            Engine::new(Config::new().concurrency_support(false).allocation_strategy(pool))
                .unwrap();
        let component = Component::from_file(&engine, crate::support::guest(guest)).unwrap();
        let mut linker = Linker::new(&engine);
        linker.define_unknown_imports_as_traps(&component).unwrap();
        wasmtime_wasi::p2::add_to_linker_sync(linker.allow_shadowing(true)).unwrap();
        Self(PluginPre::new(linker.instantiate_pre(&component).unwrap()).unwrap())
    }

    pub fn call(&self, tool: &str, arguments: &str) {
        let mut store =
            Store::new(self.0.engine(), State(WasiCtx::builder().build(), ResourceTable::new()));
        let plugin = self.0.instantiate(&mut store).unwrap();
        plugin
            .toolcell_plugin_tools()
            .call_call(&mut store, tool, arguments, "{}")
            .unwrap()
            .unwrap();
    }
}
