//! Runs guests. This is the only module that names wasmtime.

mod binary;
mod cache;
mod code;
pub(crate) mod compile;
mod context;
mod engine;
mod exports;
mod files;
mod gate;
mod ledger;
mod linked;
mod memory;
mod net;
mod redact;
mod run;
mod runtime;
mod settings;
mod stdio;
mod tape;
mod typed;

pub(crate) use code::{Component, MAX_PLUGIN_BYTES, Source, Stamp};
pub(crate) use context::Grants;
pub(crate) use files::{Mount, private_dir};
pub use ledger::{Activity, Denial, HttpExchange};
pub(crate) use net::Client;
pub use net::Network;
pub(crate) use redact::Redactor;
pub(crate) use run::{Invocation, Stop};
pub use runtime::{Runtime, RuntimeBuilder};
pub(crate) use settings::Settings;
pub(crate) use tape::{Recording, Tape};

/// Locks a mutex whose data stays usable whatever a holder did before it panicked.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
