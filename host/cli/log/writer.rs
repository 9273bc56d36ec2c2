//! Appends to a log, a whole line with each write.

use std::borrow::Cow;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use jiff::Timestamp;

use super::entry::{Entry, FORMAT, Finished, Line};
use super::reader::Reader;
use super::secrets::Secrets;
use crate::agent::{Message, Turn};
use crate::cli::setup::Setup;
use crate::cli::terminal;
use crate::tool::manifest::is_too_deep;
use crate::util::{create_private_dir, lock};
use crate::{Event, EventSink, Toolbox, ToolboxBuilder};

#[derive(Clone)]
pub(in crate::cli) struct Log(Arc<Inner>);

struct Inner {
    path: PathBuf,
    run: String,
    command: &'static str,
    secrets: OnceLock<Secrets>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    file: Option<File>,
    /// Lines that go out with the next one, so that no log holds only its opening.
    held: Vec<u8>,
    held_since: Option<Timestamp>,
    is_failing: bool,
}

pub(in crate::cli) fn new_run_id() -> String {
    format!("{}-{:06x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), rand::random::<u32>() >> 8)
}

/// Makes a file that only its owner can read.
pub(super) fn private() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).clone()
}

impl Log {
    /// The file is opened with the first write.
    pub fn new(path: &Path, run: String, command: &'static str) -> Self {
        Self(Arc::new(Inner {
            path: path.into(),
            run,
            command,
            secrets: OnceLock::new(),
            state: Mutex::default(),
        }))
    }

    /// The log that `--log` names, if any, already open.
    pub fn named(path: Option<&Path>, command: &'static str) -> io::Result<Option<Self>> {
        path.map(|path| Self::new(path, new_run_id(), command))
            .map(|log| log.reopen().map(|()| log))
            .transpose()
    }

    pub fn run(&self) -> &str {
        &self.0.run
    }

    pub fn attach(builder: ToolboxBuilder, log: &Self) -> ToolboxBuilder {
        builder.keep_private(&log.0.path).events(log.clone())
    }

    pub fn hide_secrets_of(&self, toolbox: &Toolbox, setup: &Setup) {
        self.0.secrets.get_or_init(|| Secrets::new(toolbox.clone(), setup));
    }

    pub fn holds_no_secret(&self, text: &str) -> bool {
        self.0.secrets.get().is_some_and(|secrets| {
            secrets.redactor().is_ok_and(|redactor| redactor.text(text) == text)
        })
    }

    /// Opens the file anew, as after it has been rotated.
    pub fn reopen(&self) -> io::Result<()> {
        let mut state = lock(&self.0.state);
        state.file = None;
        self.append(&mut state, &[])
    }

    /// Keeps an entry back until the next is written.
    pub fn hold(&self, entry: Entry<'_>) -> io::Result<()> {
        let (time, state) = (Timestamp::now(), &mut *lock(&self.0.state));
        state.held.extend(self.line_at(time, entry)?);
        state.held_since.get_or_insert(time);
        Ok(())
    }

    pub fn write(&self, entry: Entry<'_>) -> io::Result<()> {
        let line = self.line(entry)?;
        self.append(&mut lock(&self.0.state), &line)
    }

    /// Results are not written again: each call has its own lines.
    pub fn message(&self, message: &Message) -> io::Result<()> {
        match message {
            Message::User(text) => self.write(Entry::User { text: text.into() }),
            // Such a line could not be read back. The turn can be rebuilt without `raw`.
            Message::Assistant(turn) if is_too_deep(&turn.raw) => {
                let turn = Turn { origin: String::new(), raw: Default::default(), ..turn.clone() };
                self.write(Entry::Turn { turn: Cow::Owned(turn) })
            }
            Message::Assistant(turn) => self.write(Entry::Turn { turn: Cow::Borrowed(turn) }),
            Message::Results(_) => Ok(()),
        }
    }

    fn line(&self, entry: Entry<'_>) -> io::Result<Vec<u8>> {
        self.line_at(Timestamp::now(), entry)
    }

    fn line_at(&self, time: Timestamp, entry: Entry<'_>) -> io::Result<Vec<u8>> {
        let line = Line { entry, time, run: self.run().into() };
        let mut bytes = Vec::with_capacity(1024);
        serde_json::to_writer(&mut bytes, &line)?;
        if let Some(redactor) =
            self.0.secrets.get().map(Secrets::redactor).transpose().map_err(io::Error::other)?
            && let Cow::Owned(masked) = redactor.bytes(&bytes)
        {
            // Masking the bytes could break a number or an escape; then only strings are masked.
            let is_whole = serde_json::from_slice::<Line<'_>>(&masked).is_ok();
            bytes = if is_whole {
                masked
            } else {
                serde_json::to_vec(&redactor.json(&serde_json::to_value(&line)?))?
            };
        }
        bytes.push(b'\n');
        Ok(bytes)
    }

    fn append(&self, state: &mut State, line: &[u8]) -> io::Result<()> {
        let written = match &mut state.file {
            Some(file) if state.held.is_empty() => file.write_all(line),
            Some(file) => file.write_all(&[&state.held, line].concat()),
            None => self
                .open(state.held_since.take(), &[&state.held, line].concat())
                .map(|file| state.file = Some(file)),
        };
        state.is_failing = written.is_err();
        match written {
            Ok(()) => state.held.clear(),
            // The line may be torn, which the next opening mends.
            Err(_) => state.file = None,
        }
        written.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot write the log `{}`: {error}", self.0.path.display()),
            )
        })
    }

    fn open(&self, since: Option<Timestamp>, lines: &[u8]) -> io::Result<File> {
        let start = Entry::Start {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            command: self.0.command.into(),
        };
        let (path, text) = (
            std::path::absolute(&self.0.path)?,
            [&self.line_at(since.unwrap_or_else(Timestamp::now), start)?, lines].concat(),
        );
        let file = match create(&path, &text) {
            Ok(file) => file,
            Err(_) => extend(&path, &text)?,
        };
        // It tells `--resume` that this run is still going.
        let _ = file.try_lock_shared();
        Ok(file)
    }
}

/// A new file appears with its first lines in it.
fn create(path: &Path, text: &[u8]) -> io::Result<File> {
    let folder = path.parent().filter(|_| !path.exists()).ok_or(io::ErrorKind::AlreadyExists)?;
    create_private_dir(folder)?;
    let mut file = tempfile::Builder::new().append(true).tempfile_in(folder)?;
    file.as_file_mut().write_all(text)?;
    Ok(file.persist_noclobber(path)?)
}

fn extend(path: &Path, text: &[u8]) -> io::Result<File> {
    let mut file = private().append(true).open(path)?;
    let (metadata, mut last) = (file.metadata()?, *b"\n");
    if metadata.is_file() && metadata.len() > 0 {
        Reader::open(path).map_err(io::Error::other)?;
        let mut old = File::open(path)?;
        old.seek(SeekFrom::End(-1))?;
        old.read_exact(&mut last)?;
    }
    file.write_all(&[if last == *b"\n" { &b""[..] } else { b"\n" }, text].concat())?;
    Ok(file)
}

impl EventSink for Log {
    fn record(&self, event: Event<'_>) -> io::Result<()> {
        let line = self.line(match event {
            Event::CallStarted(call) => Entry::CallStarted { call: Cow::Borrowed(call) },
            Event::CallFinished(report) => Entry::CallFinished(Finished::of(report)),
        })?;
        let mut state = lock(&self.0.state);
        let is_news = !state.is_failing;
        self.append(&mut state, &line).inspect_err(|error| {
            if is_news {
                terminal::error(&format!("{error}; calls stop until it can be written"));
            }
        })
    }
}
