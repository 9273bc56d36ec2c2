//! All printing. Text from plugins and models passes through here, and stays text.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use super::stderr;
use crate::Diagnostic;
pub(super) use crate::printable::{one_line, printable};
use crate::util::lock;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

/// Lines that wait while a question is on the screen.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);

/// Standard output does not end in a line end.
static MID_LINE: AtomicBool = AtomicBool::new(false);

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
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => stderr::exit(0),
        Err(cause) => {
            MID_LINE.store(false, Relaxed);
            error(format!("cannot write to standard output: {cause}"));
            stderr::exit(1)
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
    stderr::write(text);
}

fn labelled(style: Style, label: &str, Diagnostic { message, hint }: Diagnostic) {
    // Further lines are indented, so that none can pass for a message or a hint of ours.
    let indented = |text: &str| printable(text).replace('\n', "\n  ");
    let mut text = format!("{style}{label}:{style:#} {}", indented(&message));
    if let Some(hint) = hint {
        text += &format!("\n{BOLD}hint:{BOLD:#} {}", indented(&hint));
    }
    status(text);
}

pub(super) fn error(message: impl Into<Diagnostic>) {
    labelled(BAD, "error", message.into());
}

pub(super) fn warning(message: impl Into<Diagnostic>) {
    labelled(CAUTION, "warning", message.into());
}

pub(super) fn note(message: impl Into<Diagnostic>) {
    labelled(BOLD, "note", message.into());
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

/// A table, or nothing if it has no rows.
pub(super) fn columns<const N: usize>(header: [String; N], mut rows: Vec<[String; N]>) -> String {
    if !rows.is_empty() {
        rows.insert(0, header);
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| display_width(&row[column])).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width - display_width(cell))
        };
        let cells: Vec<_> = row.iter().zip(widths).map(padded).collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// The columns that standard output has room for, or `None` if it is no terminal.
pub(super) fn width() -> Option<usize> {
    let stdout = std::io::stdout();
    let size = terminal_size::terminal_size_of(&stdout);
    stdout.is_terminal().then(|| size.map_or(80, |(columns, _)| columns.0.into()))
}

/// Lines that break only at spaces. The first begins with `start`, and the others with `indent`.
pub(super) fn wrap(text: &str, width: usize, start: &str, indent: &str) -> String {
    let options = Options::new(width)
        .initial_indent(start)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options) + "\n"
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
