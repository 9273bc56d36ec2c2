//! `toolcell inspect`, `add`, `grant` and `remove`.

mod add;
mod grant;
mod inspect;
pub(super) mod questions;
mod remove;
pub(super) mod sections;

pub(super) use add::{AddArgs, add};
pub(super) use grant::{GrantArgs, grant};
pub(super) use inspect::{InspectArgs, inspect};
pub(super) use remove::{RemoveArgs, remove};
