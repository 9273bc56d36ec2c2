//! Turns a running interpreter back into a component, which starts with that memory. Wizer does it.

use wasm_encoder::{
    Alias, CanonicalFunctionSection, ComponentAliasSection, ComponentExportKind,
    ComponentExportSection, ComponentSection, ComponentTypeSection, ComponentValType, ExportKind,
};
use wasmparser::types::Types;
use wasmparser::{Parser, ValidPayload, Validator, WasmFeatures};
use wasmtime::component::{Instance, Lift, WasmList};
use wasmtime::error::Context as _;
use wasmtime::{Result, Store};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use super::context::Context;
use super::loader::RESETS;

/// The component with exports through which its state can be reset and read.
pub(super) fn instrument(plain: &[u8]) -> Result<Vec<u8>> {
    let (_, mut wasm) = Wizer::new().instrument_component(plain)?;
    for (name, core_name) in RESETS {
        export_core_function(&mut wasm, name, core_name)?;
    }
    Ok(wasm)
}

/// `instance` is of what [`instrument`] made of `plain`.
pub(super) async fn take(
    plain: &[u8],
    store: &mut Store<Context>,
    instance: Instance,
) -> Result<Vec<u8>> {
    let wizer = Wizer::new();
    let (layout, _) = wizer.instrument_component(plain)?;
    // The whole memory is read in one call.
    store.set_hostcall_fuel(usize::MAX);
    let mut state = State { store, instance, fault: None };
    let wasm = wizer.snapshot_component(&layout, &mut state).await?;
    state.fault.map_or(Ok(wasm), Err)
}

/// Exports a function with no parameters or results, if one of the component's modules has it.
fn export_core_function(wasm: &mut Vec<u8>, name: &str, core_name: &str) -> Result<()> {
    let types = outer_types(wasm)?;
    let types = types.as_ref();
    let has_it =
        |&index: &u32| types[types.core_instance_at(index)].exports(types).contains_key(core_name);
    let Some(instance) = (0..types.core_instance_count()).find(has_it) else { return Ok(()) };

    // Each new item takes the next index of its kind.
    ComponentAliasSection::new()
        .alias(Alias::CoreInstanceExport { instance, kind: ExportKind::Func, name: core_name })
        .append_to_component(wasm);
    let mut signature = ComponentTypeSection::new();
    signature.function().params::<_, ComponentValType>([]).result(None);
    signature.append_to_component(wasm);
    CanonicalFunctionSection::new()
        .lift(types.function_count(), types.component_type_count(), [])
        .append_to_component(wasm);
    ComponentExportSection::new()
        .export(name, ComponentExportKind::Func, types.component_function_count(), None)
        .append_to_component(wasm);
    Ok(())
}

fn outer_types(wasm: &[u8]) -> Result<Types> {
    let (mut validator, mut last) = (Validator::new_with_features(WasmFeatures::all()), None);
    for payload in Parser::new(0).parse_all(wasm) {
        if let ValidPayload::End(types) = validator.payload(&payload?)? {
            last = Some(types);
        }
    }
    last.context("the component has no end")
}

struct State<'a> {
    store: &'a mut Store<Context>,
    instance: Instance,
    /// Wizer's questions cannot fail, so the first fault waits here.
    fault: Option<wasmtime::Error>,
}

impl State<'_> {
    async fn get<T: Lift + Send + Sync + 'static>(&mut self, outer: &str, name: &str) -> Option<T> {
        let store = &mut *self.store;
        let outer = self.instance.get_export_index(&mut *store, None, outer);
        let index = self.instance.get_export_index(&mut *store, outer.as_ref(), name);
        let got = async {
            let index = index.context("the interpreter is not instrumented")?;
            let function = self.instance.get_typed_func::<(), (T,)>(&mut *store, index)?;
            function.call_async(store, ()).await
        };
        got.await.map(|(value,)| value).map_err(|fault| self.fault.get_or_insert(fault)).ok()
    }
}

impl ComponentInstanceState for State<'_> {
    async fn call_func_ret_list_u8(
        &mut self,
        instance: &str,
        func: &str,
        contents: impl FnOnce(&[u8]) + Send,
    ) {
        if let Some(memory) = self.get::<WasmList<u8>>(instance, func).await {
            contents(memory.as_le_slice(&*self.store));
        }
    }

    async fn call_func_ret_s32(&mut self, instance: &str, func: &str) -> i32 {
        self.get(instance, func).await.unwrap_or_default()
    }

    async fn call_func_ret_s64(&mut self, instance: &str, func: &str) -> i64 {
        self.get(instance, func).await.unwrap_or_default()
    }

    async fn call_func_ret_f32(&mut self, instance: &str, func: &str) -> u32 {
        self.get(instance, func).await.map_or(0, f32::to_bits)
    }

    async fn call_func_ret_f64(&mut self, instance: &str, func: &str) -> u64 {
        self.get(instance, func).await.map_or(0, f64::to_bits)
    }
}
