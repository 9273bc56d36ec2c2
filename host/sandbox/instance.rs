//! One instance of a guest from its start to its drop, and what a trap in it means.

use std::panic::AssertUnwindSafe;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use serde_json::Value;
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap};
use wasmtime_wasi_http::FieldMapError;

use super::Runtime;
use super::context::{Context, MAX_HANDLES, MAX_RANDOM_BYTES};
use super::exports::{self, Declaration, OwnInterface};
use super::http::MAX_FIELDS_BYTES;
use super::linked::{Code, Described, Exports};
use super::program::Process;
use crate::backend::{Failure, Grants, Invocation, PluginError};
use crate::policy::Limits;
use crate::tool::text::{clip, size};
use crate::tool::{ErrorCode, Output};

/// Runs one call in a new instance. `id` is what the guest calls the tool, if not its name.
pub(super) async fn call(
    runtime: &Runtime,
    code: &Code,
    id: Option<&str>,
    call: Invocation<'_>,
) -> Result<Output, Failure> {
    let Invocation { tool, arguments, call_id, timeout_ms, grants } = call;
    let start =
        |grants, process| Instance::new(runtime, grants, process).map_err(Failure::NotStarted);
    let (mut instance, process);
    // The rarer kinds are boxed, so that they do not add to the size of every call's future.
    let ended = match &code.exports {
        Exports::Plugin(plugin) => {
            instance = start(grants, None)?;
            let context =
                format!(r#"{{"call_id":{},"timeout_ms":{timeout_ms}}}"#, Value::from(call_id));
            plugin.call(&mut instance.store, tool, arguments.as_str(), &context).await
        }
        Exports::Typed(typed) => {
            instance = start(grants, None)?;
            Box::pin(typed.call(&mut instance.store, tool, arguments)).await
        }
        Exports::Program(program) => {
            process = Process::new(tool, arguments, &grants).await?;
            instance = start(grants, Some(&process))?;
            Box::pin(program.call(&mut instance.store, &process)).await
        }
        Exports::Extism(plugin) => {
            instance = start(grants, None)?;
            Box::pin(plugin.call(&mut instance.store, id.unwrap_or(tool), arguments, call_id)).await
        }
        Exports::IronClaw(ironclaw) => {
            instance = start(grants, None)?;
            Box::pin(ironclaw.call(&mut instance.store, id, arguments)).await
        }
    };
    ended.unwrap_or_else(|trap| Err(instance.classify(trap)))
}

pub(super) async fn describe_own(runtime: &Runtime, plugin: &OwnInterface) -> Described {
    Ok(exports::manifest(declaration(runtime, plugin).await?)?)
}

pub(super) async fn declaration(
    runtime: &Runtime,
    plugin: &OwnInterface,
) -> Result<Declaration, PluginError> {
    describe(runtime, plugin, |plugin, store| plugin.declaration(store).map_ok(Ok).boxed()).await
}

/// Has `ask` get a guest's manifest, under the default limits and without any grant.
pub(super) async fn describe<G: Sync, T>(
    runtime: &Runtime,
    guest: &G,
    ask: impl for<'a> FnOnce(
        &'a G,
        &'a mut Store<Context>,
    ) -> BoxFuture<'a, wasmtime::Result<Result<T, PluginError>>>,
) -> Result<T, PluginError> {
    let _slot = runtime.0.describing.acquire().await;
    let grants = Grants::none();
    let ledger = grants.ledger.clone();
    let mut instance = Instance::new(runtime, grants, None)?;
    // The store is only dropped after a panic, so no broken state is seen.
    let describing = AssertUnwindSafe(ask(guest, &mut instance.store)).catch_unwind();
    let failure = match tokio::time::timeout(instance.limits.timeout, describing).await {
        Ok(Ok(Ok(described))) => return described,
        Ok(Ok(Err(trap))) => instance.classify(trap),
        Ok(Err(_)) => return Err(PluginError::Panicked),
        Err(_) => return Err(PluginError::DescribeTimeout(instance.limits.timeout)),
    };
    drop(instance);
    let closed = ledger.close();
    let cause = match (failure, closed.cause_of_failure()) {
        (Failure::Crashed(_), Some(refusal)) => refusal.to_string(),
        (failure, _) => failure.to_string(),
    };
    let printed = clip(closed.activity.printed.trim(), 1000).into_owned();
    Err(PluginError::Describe { cause: clip(&cause, 400).into_owned(), printed })
}

/// A guest's store. What it used goes into the ledger when it is dropped, since the toolbox stops a
/// call by dropping it.
pub(super) struct Instance {
    pub store: Store<Context>,
    limits: Limits,
}

impl Instance {
    pub fn new(
        runtime: &Runtime,
        grants: Grants,
        process: Option<&Process>,
    ) -> Result<Self, PluginError> {
        Ok(Self { limits: grants.policy.limits, store: Context::store(runtime, grants, process)? })
    }

    /// Tells a limit that the guest reached from a crash, which alone gets a backtrace.
    pub fn classify(&self, trap: wasmtime::Error) -> Failure {
        // One of our own host functions may have ended the call, and said how.
        let trap = match trap.downcast::<Failure>() {
            Ok(failure) => return failure,
            Err(trap) => trap,
        };
        if trap.downcast_ref() == Some(&Trap::OutOfFuel) {
            let message = format!(
                "the tool used all of its {} fuel (`[limits] fuel`); ask it for less work",
                self.limits.fuel
            );
            return Failure::Limit { code: ErrorCode::FUEL_EXHAUSTED, message };
        }
        // Wasmtime exposes no type for most of these. The hostile guests' tests pin their texts.
        let cause = trap.root_cause().to_string();
        let message = if cause.starts_with("too much data is being copied") {
            return Failure::output_too_large(self.limits.output);
        } else if matches!(trap.downcast_ref(), Some(ResourceTableError::Full))
            || cause.ends_with("handle limit exceeded")
        {
            format!("the tool reached the limit of {MAX_HANDLES} handles")
        } else if matches!(
            trap.downcast_ref(),
            Some(FieldMapError::TotalSizeTooBig | FieldMapError::TooManyFields)
        ) {
            let limit = size(MAX_FIELDS_BYTES as u64);
            format!("the tool went over the limit of {limit} of HTTP headers")
        } else if cause.starts_with("requested len") {
            let limit = size(MAX_RANDOM_BYTES);
            format!("the tool asked for more than the limit of {limit} of random bytes at once")
        } else if cause.starts_with("resource limit exceeded") {
            format!("the tool is too large: {cause}")
        } else {
            let Context { ledger, memory, .. } = self.store.data();
            if !memory.refused {
                ledger.note_detail(&format!("{trap:#}"));
            }
            return Failure::Crashed(cause);
        };
        Failure::Limit { code: ErrorCode::LIMIT_EXCEEDED, message }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let Context { ledger, memory, .. } = self.store.data();
        let fuel = self.limits.fuel.saturating_sub(self.store.get_fuel().unwrap_or(0));
        ledger.note_usage(fuel, self.limits.fuel, memory.peak);
        if memory.refused {
            let limit = size(self.limits.memory);
            ledger.note_out_of_memory(format!(
                "the tool needed more than its {limit} of memory (`[limits] memory`)"
            ));
        }
    }
}
