//! Adds plugins to a folder, writes their policies, fetches them again, and removes them.
//!
//! Each change is first a plan, which says what it would do. Nothing here asks or prints: a front
//! shows the plan, and commits it if the operator agrees. Notes go to `tracing`.

mod add;
mod bundled;
mod changes;
mod difference;
mod download;
mod draft;
mod error;
mod folder;
mod grant;
mod ironclaw;
mod oci;
mod origin;
mod remove;
mod request;
mod sample;
mod server;
mod source;
mod staged;
mod sync;
mod wassette;

pub(crate) use add::AddPlan;
pub(crate) use changes::changed_lines;
pub(crate) use error::{FetchError, InstallError};
pub(crate) use folder::PluginFolder;
pub(crate) use grant::GrantPlan;
pub(crate) use origin::Origin;
pub(crate) use request::{PolicyRequest, RequestedFolder};
pub(crate) use sample::Sample;
pub(crate) use server::ServerArgs;
pub(crate) use sync::{Missing, SyncError};
