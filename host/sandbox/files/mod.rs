//! Granted folders. Wasmtime keeps a guest inside them; this adds the disk quota and the guard,
//! and refuses special files and any making or moving of symbolic links.

mod checks;
mod held_stream;
mod interface;
mod quota;

use std::collections::HashMap;
use std::sync::Arc;

use wasmtime::component::{HasData, Linker};
use wasmtime_wasi::filesystem::WasiFilesystemCtxView;
use wasmtime_wasi::p2::bindings::filesystem::{preopens, types};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use self::checks::Checked;
use self::quota::{Meter, StateQuota};
use super::context::Context;
use crate::activity::Ledger;
use crate::backend::{Mount, PluginError};
use crate::guard::GuardedFolder;
use crate::policy::{DirGrant, STATE_MOUNT, TMP_MOUNT};

impl Mount {
    fn guest_path(&self) -> &str {
        match self {
            Self::Granted { grant, .. } => &grant.mount,
            Self::State { .. } => STATE_MOUNT,
            Self::Tmp { .. } => TMP_MOUNT,
        }
    }

    /// Whether what a guest does in it can be seen after the call.
    fn is_lasting(&self) -> bool {
        !matches!(self, Self::Tmp { .. })
    }

    fn guard(&self) -> Option<&Arc<GuardedFolder>> {
        match self {
            Self::Granted { guard, .. } | Self::State { guard, .. } => guard.as_ref(),
            Self::Tmp { .. } => None,
        }
    }

    /// The grant, if it does not allow writing.
    fn read_only(&self) -> Option<&DirGrant> {
        match self {
            Self::Granted { grant, .. } if !grant.write => Some(grant),
            _ => None,
        }
    }
}

/// Where a descriptor was opened.
#[derive(Clone)]
struct Location {
    mount: usize,
    /// As the guest sees it. It is for people, and goes stale on a rename.
    path: String,
}

pub(super) struct Files {
    mounts: Vec<Mount>,
    /// One for each mount.
    meters: Vec<Meter>,
    locations: HashMap<u32, Location>,
    /// Host memory held by open folder listings.
    listed_bytes: usize,
}

impl Files {
    pub fn mount(
        mounts: Vec<Mount>,
        disk: u64,
        ledger: &Arc<Ledger>,
        wasi: &mut WasiCtxBuilder,
    ) -> Result<Self, PluginError> {
        let (whole_call, mut meters) = (Meter::new(ledger.clone(), disk), Vec::new());
        for mount in &mounts {
            let (path, state) = match mount {
                Mount::Granted { resolved, .. } => (resolved, None),
                Mount::State { path, size, .. } => {
                    (path, Some(StateQuota::new(path.clone(), *size)))
                }
                Mount::Tmp { path } => (path, None),
            };
            let access =
                if mount.read_only().is_some() { FsPerms::ReadOnly } else { FsPerms::ReadWrite };
            wasi.preopened_dir(path, mount.guest_path(), access).map_err(|error| {
                PluginError::Mount { path: path.clone(), cause: format!("{error:#}") }
            })?;
            meters.push(whole_call.for_mount(state, mount.is_lasting()));
        }
        Ok(Self { mounts, meters, locations: HashMap::new(), listed_bytes: 0 })
    }
}

struct WithChecks;

impl HasData for WithChecks {
    type Data<'a> = Checked<'a>;
}

fn checked(context: &mut Context) -> Checked<'_> {
    let wasi = WasiFilesystemCtxView { ctx: context.wasi.filesystem(), table: &mut context.table };
    Checked { wasi, files: &mut context.files, ledger: &context.ledger }
}

pub(super) fn link(linker: &mut Linker<Context>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, WithChecks>(linker, checked)?;
    preopens::add_to_linker::<_, WithChecks>(linker, checked)
}
