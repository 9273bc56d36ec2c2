//! Shows what the library sends to `tracing`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing::Level;
use tracing::field::Field;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::terminal;
use crate::Diagnostic;

static WARNINGS_MUTED: AtomicBool = AtomicBool::new(false);

pub(super) fn show() {
    // Other crates' events may hold a guest's text or a secret, so they are off.
    let ours = Targets::new().with_target("toolcell", Level::INFO);
    let subscriber = tracing_subscriber::registry().with(Printer).with(ours);
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// For a command that reports a load's faults itself.
pub(super) async fn without_warnings<T>(work: impl Future<Output = T>) -> T {
    WARNINGS_MUTED.store(true, Relaxed);
    let done = work.await;
    WARNINGS_MUTED.store(false, Relaxed);
    done
}

struct Printer;

impl<S: tracing::Subscriber> Layer<S> for Printer {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut said = Diagnostic::new("");
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| match field.name() {
            "hint" => said.hint = Some(format!("{value:?}")),
            _ => said.message += &format!("{value:?}"),
        });
        match *event.metadata().level() {
            Level::ERROR => terminal::error(said),
            Level::WARN if WARNINGS_MUTED.load(Relaxed) => {}
            Level::WARN => terminal::warning(said),
            _ => terminal::note(said),
        }
    }
}
