//! The floor: wasmtime tuned for a new instance each call, with no fuel, limit, check or async.

use wasmtime::component::{Component, Linker, ResourceTable, Val};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

wasmtime::component::bindgen!({ path: "wit/plugin.wit", world: "plugin" });

struct State(WasiCtx, ResourceTable);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        unreachable!("no tool here sends a request")
    }
}

pub struct Bare(PluginPre<State>, bool);

impl Bare {
    /// With fuel on, it shows how much of a difference is wasmtime's own metering.
    pub fn load(guest: &str, fuel: bool) -> Self {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(64)
            .max_core_instance_size(4 << 20)
            .max_component_instance_size(16 << 20)
            .table_elements(100_000);
        pool.linear_memory_keep_resident(2 << 20)
            .table_keep_resident(64 << 10)
            .pagemap_scan(Enabled::Auto);
        let engine = Engine::new(
            Config::new().concurrency_support(false).consume_fuel(fuel).allocation_strategy(pool),
        )
        .unwrap();
        let component = Component::from_file(&engine, crate::support::guest(guest)).unwrap();
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
        wasmtime_wasi_http::p2::add_only_http_to_linker_sync(&mut linker).unwrap();
        let mut calls = linker.instance("toolcell:host/calls@0.1.0").unwrap();
        for name in ["list-tools", "start", "wait", "cancel"] {
            calls.func_new(name, |_, _, _, _| unreachable!("no tool here calls another")).unwrap();
        }
        let mut config = linker.instance("wasi:config/store@0.2.0-rc.1").unwrap();
        config.func_new("get", |_, _, _, _| unreachable!("no tool here reads a setting")).unwrap();
        config
            .func_new("get-all", |_, _, _, results| {
                results[0] = Val::Result(Ok(Some(Val::List(Vec::new()).into())));
                Ok(())
            })
            .unwrap();
        Self(PluginPre::new(linker.instantiate_pre(&component).unwrap()).unwrap(), fuel)
    }

    pub fn call(&self, tool: &str, arguments: &str) {
        let mut store =
            Store::new(self.0.engine(), State(WasiCtx::builder().build(), ResourceTable::new()));
        if self.1 {
            store.set_fuel(u64::MAX).unwrap();
        }
        let plugin = self.0.instantiate(&mut store).unwrap();
        plugin
            .toolcell_plugin_tools()
            .call_call(&mut store, tool, arguments, "{}")
            .unwrap()
            .unwrap();
    }
}
