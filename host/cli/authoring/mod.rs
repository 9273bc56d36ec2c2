//! `toolcell new`, `toolcell dev` and `toolcell build`.

mod build;
mod dev;
mod files;
mod javascript;
mod language;
mod new;
mod pip;
mod project;
mod python;
mod rust;
mod toolchain;

pub(super) use build::{BuildArgs, build};
pub(super) use dev::{DevArgs, LiveProject};
pub(super) use new::{NewArgs, new};
