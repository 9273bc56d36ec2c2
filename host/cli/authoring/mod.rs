//! `toolcell new` and `toolcell build`.

mod build;
mod files;
mod language;
mod new;
mod toolchain;

pub(super) use build::{BuildArgs, build};
pub(super) use new::{NewArgs, new};
