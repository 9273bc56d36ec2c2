//! The guard: what a session has read, and which requests and writes must wait for a person.
//!
//! It judges what a call does, and never what a tool says of itself. Whatever reads, sends or writes
//! for a call passes its [`Checkpoint`] first. The toolbox does the asking.

mod checkpoint;
mod folder;
mod labelled;
mod overlap;
mod reads;

pub(crate) use self::checkpoint::{Checkpoint, Details, HeldStep, Release, Rules, Step, Stopped};
pub(crate) use self::folder::GuardedFolder;
pub(crate) use self::labelled::{Labelled, secret_place};
pub(crate) use self::overlap::SensitiveFolders;
pub(crate) use self::reads::{Leak, Reads};
