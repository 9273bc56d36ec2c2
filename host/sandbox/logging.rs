//! `wasi:logging`. Log lines of every kind of guest go where printed text goes.

use wasmtime::component::{ComponentType, Lift, Linker};

use super::context::Context;

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[expect(dead_code, reason = "wasmtime makes these values")]
enum Level {
    #[component(name = "trace")]
    Trace,
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
    #[component(name = "critical")]
    Critical,
}

pub(super) const LEVELS: [&str; 6] = ["trace", "debug", "info", "warn", "error", "critical"];

impl Context {
    pub fn log(&self, level: &str, message: &[u8]) {
        for piece in [level.as_bytes(), b": ", message, b"\n"] {
            self.ledger.note_printed(piece);
        }
    }
}

/// Pre-release versions match only exactly, and components in use import each of these.
pub(super) fn link(linker: &mut Linker<Context>) -> wasmtime::Result<()> {
    for version in ["", "@0.1.0-draft", "@0.1.0"] {
        let mut logging = linker.instance(&format!("wasi:logging/logging{version}"))?;
        logging.func_wrap("log", |store, (level, topic, text): (Level, String, String)| {
            let message = if topic.is_empty() { text } else { format!("{topic}: {text}") };
            store.data().log(LEVELS[level as usize], message.as_bytes());
            Ok(())
        })?;
    }
    Ok(())
}
