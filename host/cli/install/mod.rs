//! `toolcell inspect`, `add`, `grant`, `remove` and `sync`.

mod add;
mod grant;
mod inspect;
pub(super) mod questions;
mod remove;
pub(super) mod sections;
mod sync;

pub(super) use add::{AddArgs, add};
pub(super) use grant::{GrantArgs, grant};
pub(super) use inspect::{InspectArgs, inspect};
pub(super) use remove::{RemoveArgs, remove};
pub(super) use sync::{SyncArgs, sync};
