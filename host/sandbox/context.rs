//! The state of one call. Everything that a guest can reach passes through it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmtime::component::{ComponentType, Linker, Lower, ResourceTable};
use wasmtime::{CallHook, CallHookHandler, Store, StoreContextMut};
use wasmtime_wasi::p2::bindings::sockets;
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsCtxView, WasiSocketsView};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::calls::{self, NestedCalls};
use super::extism::Kernel;
use super::files::{self, Files};
use super::memory::MemoryBudget;
use super::program::Process;
use super::stdio::{Capture, Sink};
use super::{Runtime, http, ironclaw, logging, module, recorded};
use crate::activity::Ledger;
use crate::backend::{Grants, PluginError};
use crate::egress::Egress;
use crate::policy::{Policy, Settings};

pub(super) const MAX_HANDLES: usize = 1024;
pub(super) const MAX_RANDOM_BYTES: u64 = 64 * 1024;
/// One host call may always take this much from the guest, however small `limits.output` is.
const MIN_TRANSFER_BYTES: u64 = 4 << 20;
/// Room for the lists and records around a result of exactly `limits.output`.
const TRANSFER_SLACK_BYTES: u64 = 64 * 1024;
const FUEL_BETWEEN_YIELDS: u64 = 2_000_000;
const TIME_SLICE: Duration = Duration::from_micros(400);

pub(super) struct Context {
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub memory: MemoryBudget,
    pub files: Files,
    pub egress: Egress,
    pub http: wasmtime_wasi_http::WasiHttpCtx,
    pub ledger: Arc<Ledger>,
    pub policy: Arc<Policy>,
    pub settings: Arc<Settings>,
    pub calls: NestedCalls,
    pub extism: Kernel,
    slice_start: Instant,
}

impl Context {
    /// Only a program has a `process`.
    pub fn store(
        runtime: &Runtime,
        grants: Grants,
        process: Option<&Process>,
    ) -> Result<Store<Self>, PluginError> {
        let limits = grants.policy.limits;
        let mut store = Store::new(&runtime.engine()?.wasmtime, Self::new(grants, process)?);
        store.limiter(|context| &mut context.memory);
        store.set_max_component_handles(MAX_HANDLES);
        let transfer = limits.output.max(MIN_TRANSFER_BYTES).saturating_add(TRANSFER_SLACK_BYTES);
        store.set_hostcall_fuel(usize::try_from(transfer).unwrap_or(usize::MAX));
        store.call_hook_async(YieldByClock);
        store
            .fuel_async_yield_interval(Some(FUEL_BETWEEN_YIELDS))
            .and_then(|()| store.set_fuel(limits.fuel))
            .map_err(|error| PluginError::Engine(error.to_string()))?;
        Ok(store)
    }

    pub fn new(grants: Grants, process: Option<&Process>) -> Result<Self, PluginError> {
        let (limits, ledger) = (grants.policy.limits, grants.ledger);
        let mut wasi = WasiCtx::builder();
        let printed: Arc<dyn Sink> = match grants.script_output {
            Some(output) => output,
            None => ledger.clone(),
        };
        wasi.stdout(Capture(printed.clone()))
            .stderr(Capture(printed))
            .envs(&grants.settings.env)
            .max_random_size(MAX_RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        if let Some(process) = process {
            process.connect(&mut wasi);
        }
        if let Some(tape) = &grants.tape {
            recorded::connect(tape, &mut wasi);
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Ok(Self {
            egress: grants.egress,
            http: http::context(),
            files: Files::mount(grants.mounts, limits.disk, &ledger, &mut wasi)?,
            wasi: wasi.build(),
            table,
            memory: MemoryBudget::new(limits.memory),
            ledger,
            policy: grants.policy,
            settings: grants.settings,
            calls: NestedCalls::new(grants.calls),
            extism: Kernel::default(),
            slice_start: Instant::now(),
        })
    }

    fn denied_sockets(&mut self) -> WasiSocketsCtxView<'_> {
        self.ledger.deny(
            "use a raw socket or look up a name; plugins reach the network only by HTTP",
            None,
        );
        self.sockets()
    }
}

impl WasiView for Context {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

/// Yields by the clock. Host calls cost no fuel, so a loop of them would otherwise keep its thread,
/// and wasmtime's own yield wakes at once, which starves tokio's timers and sockets.
struct YieldByClock;

#[async_trait::async_trait]
impl CallHookHandler<Context> for YieldByClock {
    async fn handle_call_event(
        &self,
        mut store: StoreContextMut<'_, Context>,
        event: CallHook,
    ) -> wasmtime::Result<()> {
        if matches!(event, CallHook::CallingHost) && store.data().slice_start.elapsed() > TIME_SLICE
        {
            tokio::task::yield_now().await;
            store.data_mut().slice_start = Instant::now();
        }
        Ok(())
    }
}

pub(super) fn link(linker: &mut Linker<Context>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    files::link(linker)?;
    http::link(linker)?;
    calls::link(linker)?;
    logging::link(linker)?;
    module::link(linker)?;
    ironclaw::link(linker)?;
    // Sockets stay off, but must link. The accessor runs at each use, which records the denial.
    sockets::tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, Context::denied_sockets)?;
    sockets::udp_create_socket::add_to_linker::<_, WasiSockets>(linker, Context::denied_sockets)?;
    sockets::ip_name_lookup::add_to_linker::<_, WasiSockets>(linker, Context::denied_sockets)?;
    ["0.2.0-draft", "0.2.0-rc.1"].into_iter().try_for_each(|version| link_config(linker, version))
}

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the interface has these errors, and a look-up in memory has none")]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

/// Pre-release versions match only exactly, and components in use import either.
fn link_config(linker: &mut Linker<Context>, version: &str) -> wasmtime::Result<()> {
    let mut config = linker.instance(&format!("wasi:config/store@{version}"))?;
    config.func_wrap("get", |store, (key,): (String,)| {
        let entry = store.data().settings.env.iter().find(|(name, _)| *name == key);
        Ok((Ok::<_, ConfigError>(entry.map(|(_, value)| value.clone())),))
    })?;
    config.func_wrap("get-all", |store, (): ()| {
        Ok((Ok::<_, ConfigError>(store.data().settings.env.clone()),))
    })
}
