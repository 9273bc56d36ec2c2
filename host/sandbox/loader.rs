//! Has an interpreter run a project's module code, which registers its tools.

use std::path::Path;
use std::sync::Arc;

use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use super::context::Context;
use crate::backend::{Failure, Grants, Mount};
use crate::policy::Policy;

/// Where module code sees its project. The SDKs know it too.
const MOUNT: &str = "/.toolcell/project";
const MAX_OPEN_FILES: usize = 128;
/// Exports that make an interpreter forget its handles, each with the core function behind it.
pub(super) const RESETS: [(&str, &str); 2] =
    [("reset-adapter", "reset_adapter_state"), ("reset-libc", "__wasilibc_reset_preopens")];

/// Makes an instance that has loaded the project, and returns what it printed meanwhile.
///
/// Module code can read the project and nothing else, and spends none of the store's fuel. Afterwards
/// the project is out of reach. So a call under `dev` finds what it would find in a build's snapshot.
pub(super) async fn start(
    linked: &InstancePre<Context>,
    store: &mut Store<Context>,
    project: &Path,
) -> wasmtime::Result<(Instance, String)> {
    let instance = linked.instantiate_async(&mut *store).await?;
    let (mut other, fuel) = (Context::new(grants(project), None)?, store.get_fuel()?);
    exchange(store.data_mut(), &mut other);
    store.set_fuel(u64::MAX)?;
    let loaded = load(store, &instance).await;
    exchange(store.data_mut(), &mut other);
    store.set_fuel(fuel)?;
    let printed = other.ledger.close().activity.printed;
    match loaded? {
        Ok(held_back) => Ok((instance, printed + &held_back)),
        Err(fault) => Err(Failure::tool_error(printed + &fault).into()),
    }
}

/// The guest returns what it could not print yet, or else what is wrong with the source.
async fn load(
    store: &mut Store<Context>,
    instance: &Instance,
) -> wasmtime::Result<Result<String, String>> {
    let load = instance.get_typed_func::<(), (Result<String, String>,)>(&mut *store, "load")?;
    let (loaded,) = load.call_async(&mut *store, ()).await?;
    for (name, _) in RESETS {
        if let Some(reset) = instance.get_func(&mut *store, name) {
            reset.call_async(&mut *store, &[], &mut []).await?;
        }
    }
    Ok(loaded)
}

/// The instance's memory stays, and so does its budget.
fn exchange(one: &mut Context, other: &mut Context) {
    std::mem::swap(one, other);
    std::mem::swap(&mut one.memory, &mut other.memory);
}

fn grants(project: &Path) -> Grants {
    let policy = format!("[[dirs]]\npath = '.'\nmount = '{MOUNT}'");
    let policy = Policy::parse(&policy, project).expect("the policy is valid");
    let mounts = vec![Mount::Granted {
        grant: policy.dirs[0].clone(),
        resolved: project.into(),
        guard: None,
    }];
    Grants::new(policy.into(), Arc::default(), mounts, Arc::default(), None, MAX_OPEN_FILES)
}
