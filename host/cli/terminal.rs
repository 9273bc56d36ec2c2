//! All printing. Text from plugins and models passes through here, and stays text.

use std::fmt::Write as _;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anstyle::{AnsiColor, Style};
use tracing::Level;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

pub(super) use crate::tool::text::{one_line, printable};
use crate::util::lock;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

/// Lines that wait while a question is on the screen.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);

static MID_LINE: AtomicBool = AtomicBool::new(false);
static WARNINGS_MUTED: AtomicBool = AtomicBool::new(false);

/// Untrusted text with a bar before each line, so that it cannot pass for ours.
pub(super) fn quoted(text: &str) -> String {
    let lines: Vec<_> =
        printable(text.trim_end()).lines().map(|line| format!("  {DIM}│{DIM:#} {line}")).collect();
    lines.join("\n")
}

/// Writes data to standard output: exactly to a pipe or file, made harmless to a terminal.
pub(super) fn out(text: &str) {
    if !text.is_empty() {
        MID_LINE.store(!text.ends_with('\n'), Relaxed);
    }
    let mut stdout = std::io::stdout().lock();
    let shown = stdout.is_terminal().then(|| printable(text));
    let written =
        stdout.write_all(shown.as_deref().unwrap_or(text).as_bytes()).and_then(|()| stdout.flush());
    match written {
        Ok(()) => {}
        // The reader, such as `head`, has all that it wants.
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(cause) => {
            MID_LINE.store(false, Relaxed);
            error(&format!("cannot write to standard output: {cause}"));
            std::process::exit(1)
        }
    }
}

/// Ends the line on standard output, if one is open.
pub(super) fn end_line() {
    if MID_LINE.swap(false, Relaxed) {
        out("\n");
    }
}

pub(super) fn out_line(text: &str) {
    out(text);
    if !text.ends_with('\n') {
        out("\n");
    }
}

/// Writes a line, whose untrusted parts are already printable, to standard error.
pub(super) fn status(line: String) {
    match &mut *lock(&HELD) {
        Some(held) => held.push(line),
        None => to_stderr(&(line + "\n")),
    }
}

fn to_stderr(text: &str) {
    // Both streams share the screen, so a half-written answer must not run into this.
    if std::io::stdout().is_terminal() {
        end_line();
    }
    // There is nowhere left to report a failure of standard error.
    let _ = anstream::stderr().lock().write_all(text.as_bytes());
}

fn labelled(style: Style, label: &str, message: &str) {
    let message = printable(message)
        .replace('\n', "\n  ")
        .replace("\n  hint:", &format!("\n{BOLD}hint:{BOLD:#}"));
    status(format!("{style}{label}:{style:#} {message}"));
}

pub(super) fn error(message: &str) {
    labelled(BAD, "error", message);
}

pub(super) fn warning(message: &str) {
    labelled(CAUTION, "warning", message);
}

pub(super) fn note(message: &str) {
    labelled(BOLD, "note", message);
}

/// While this lives, nothing else is printed to standard error.
pub(super) struct Question(());

impl Question {
    pub fn begin() -> Self {
        *lock(&HELD) = Some(Vec::new());
        Self(())
    }

    pub fn show(&self, text: &str) {
        to_stderr(text);
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        let held = lock(&HELD).take();
        held.into_iter().flatten().for_each(status);
    }
}

/// For a command that reports a load's faults itself.
pub(super) async fn without_library_warnings<T>(work: impl Future<Output = T>) -> T {
    WARNINGS_MUTED.store(true, Relaxed);
    let done = work.await;
    WARNINGS_MUTED.store(false, Relaxed);
    done
}

pub(super) fn show_library_warnings() {
    struct Show;

    impl<S: tracing::Subscriber> Layer<S> for Show {
        fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
            let mut message = String::new();
            event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                let label = if field.name() == "hint" { "\nhint: " } else { "" };
                let _ = write!(message, "{label}{value:?}");
            });
            if *event.metadata().level() == Level::INFO {
                note(&message)
            } else if !WARNINGS_MUTED.load(Relaxed) {
                warning(&message)
            }
        }
    }

    // Other crates' events may hold a guest's text or a secret, so they are off.
    let ours = tracing_subscriber::filter::Targets::new().with_target("toolcell", Level::INFO);
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(Show).with(ours),
    );
}

/// A table, or nothing if it has no rows.
pub(super) fn columns<const N: usize>(header: [String; N], mut rows: Vec<[String; N]>) -> String {
    if !rows.is_empty() {
        rows.insert(0, header);
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The lines that differ, marked with `-` and `+`.
pub(super) fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let (before, after) = (format!("{before}\n"), format!("{after}\n"));
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_millis(200))
        .diff_lines(&before, &after);
    let changes =
        diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changes
        .map(|change| format!("{} {}", change.tag(), change.value().trim_end_matches('\n')))
        .collect()
}
