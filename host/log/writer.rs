//! Appends to a log, a whole line with each write.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::format::{Line, StoredEntry, VERSION};
use super::secrets::{Secrets, mask_line};
use super::{LogError, file, runs_folder};
use crate::Place;
use crate::toolbox::{self, EventSink, ReadSink, ToolboxBuilder};
use crate::util::{LockableFile, lock};

/// A file of JSON Lines to which one run's events are added. Only its owner can read it.
///
/// Give it to [`ToolboxBuilder::log`] for the calls, and to `Agent::log` for the conversation around
/// them. Every line is redacted of the toolbox's secrets. Clones write to the same run.
#[derive(Clone)]
pub struct Log(Arc<Inner>);

struct Inner {
    path: PathBuf,
    run: String,
    secrets: Secrets,
    state: Mutex<State>,
    /// For a resumed run, the locked file that keeps others from resuming it too.
    _resume_lock: Option<Arc<LockableFile>>,
}

struct State {
    /// `None` before the first write, and after one has failed.
    file: Option<LockableFile>,
    command: String,
    /// Lines that go out with the next one, so that no log holds only its opening.
    held: Vec<u8>,
    held_since: Option<Timestamp>,
    is_failing: bool,
    /// Set if each day has a file of its own.
    days: Option<Days>,
}

struct Days {
    first: Date,
    of_open_file: Date,
}

impl Log {
    /// Starts a new run in this file, after any runs that it holds.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, LogError> {
        let log = Self::new(path);
        log.reopen()?;
        Ok(log)
    }

    /// Like [`Self::open`], but the file is not touched until there is something to write.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::of_run(path.into(), new_run_id(), None)
    }

    /// Like [`Self::new`], with a file of its own in [`runs_folder`], where `toolcell log` lists it.
    pub fn in_runs_folder() -> Result<Self, LogError> {
        Ok(Self::in_folder(&runs_folder()?))
    }

    pub(crate) fn in_folder(folder: &Path) -> Self {
        let run = new_run_id();
        Self::of_run(folder.join(format!("{run}.jsonl")), run, None)
    }

    /// For a server, which may run for longer than its lines should be kept: each later day gets a
    /// file of its own. Most servers that a client starts never log a line, and then leave no file.
    #[cfg(feature = "cli")]
    pub(crate) fn daily_in(folder: &Path) -> Result<Self, LogError> {
        let probe =
            crate::util::create_private_dir(folder).and_then(|()| tempfile::tempfile_in(folder));
        probe.map_err(|cause| LogError::writing(folder, cause))?;
        let log = Self::in_folder(folder);
        lock(&log.0.state).days = Some(Days { first: today(), of_open_file: today() });
        Ok(log)
    }

    pub(super) fn of_run(
        path: PathBuf,
        run: String,
        _resume_lock: Option<Arc<LockableFile>>,
    ) -> Self {
        let state = State {
            file: None,
            command: "library".into(),
            held: Vec::new(),
            held_since: None,
            is_failing: false,
            days: None,
        };
        Self(Arc::new(Inner {
            path,
            run,
            secrets: Secrets::default(),
            state: Mutex::new(state),
            _resume_lock,
        }))
    }

    /// What the log calls the program that writes it. By default `library`. It is written when the
    /// file is opened, so set it on a log from [`Self::new`].
    #[must_use]
    pub fn command(self, name: impl Into<String>) -> Self {
        lock(&self.0.state).command = name.into();
        self
    }

    /// The id on each of this run's lines.
    pub fn run(&self) -> &str {
        &self.0.run
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Keeps one more secret out of every later line, if it has 6 bytes or more.
    pub fn hide(&self, secret: impl Into<String>) {
        self.0.secrets.add(secret.into());
    }

    /// Whether the log would redact any of this text.
    #[cfg(feature = "cli")]
    pub(crate) fn would_redact(&self, text: &str) -> bool {
        !self.0.secrets.redactor().is_ok_and(|redactor| redactor.text(text) == text)
    }

    /// Opens the file anew, as after it has been rotated.
    pub fn reopen(&self) -> Result<(), LogError> {
        let mut state = lock(&self.0.state);
        state.file = None;
        self.append(&mut state, &[])
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn refused_sign_in(&self, refused: &super::RefusedSignIn) -> Result<(), LogError> {
        self.write(StoredEntry::SignInRefused(refused.clone().into()))
    }

    /// Whether this toolbox's calls are written here, and its secrets kept out.
    #[cfg(feature = "agent")]
    pub(super) fn is_log_of(&self, toolbox: &toolbox::Toolbox) -> bool {
        self.0.secrets.follows(toolbox)
    }

    /// Keeps an entry back until the next is written.
    #[cfg(feature = "agent")]
    pub(super) fn hold(&self, entry: StoredEntry) -> Result<(), LogError> {
        let time = Timestamp::now();
        let line = self.line(time, entry)?;
        let mut state = lock(&self.0.state);
        state.held.extend(line);
        state.held_since.get_or_insert(time);
        Ok(())
    }

    pub(super) fn write(&self, entry: StoredEntry) -> Result<(), LogError> {
        let line = self.line(Timestamp::now(), entry)?;
        self.append(&mut lock(&self.0.state), &line)
    }

    fn line(&self, time: Timestamp, entry: StoredEntry) -> Result<Vec<u8>, LogError> {
        let line = Line { entry, time, run: self.0.run.clone() };
        let mut bytes =
            self.redacted(&line).map_err(|cause| LogError::writing(self.path(), cause))?;
        bytes.push(b'\n');
        Ok(bytes)
    }

    fn redacted(&self, line: &Line) -> io::Result<Vec<u8>> {
        let line = serde_json::to_string(line)?;
        let redactor = self.0.secrets.redactor().map_err(io::Error::other)?;
        Ok(match mask_line(&line, &redactor) {
            Cow::Borrowed(_) => line.into_bytes(),
            Cow::Owned(masked) => masked.into_bytes(),
        })
    }

    fn append(&self, state: &mut State, line: &[u8]) -> Result<(), LogError> {
        if let Some(days) = state.days.as_mut().filter(|days| days.of_open_file < today()) {
            days.of_open_file = today();
            state.file = None;
        }
        // After a failure the file stays closed: its last line may be torn, which opening mends.
        let written = match state.file.take() {
            Some(mut file) if state.held.is_empty() => file.0.write_all(line).map(|()| file),
            Some(mut file) => file.0.write_all(&[&state.held, line].concat()).map(|()| file),
            None => {
                let (version, command) = (env!("CARGO_PKG_VERSION").into(), state.command.clone());
                let time = state.held_since.take().unwrap_or_else(Timestamp::now);
                let start =
                    self.line(time, StoredEntry::Start { format: VERSION, version, command })?;
                file::open(&self.current_path(state), &[&start, &state.held, line].concat())
            }
        };
        state.is_failing = written.is_err();
        state.file =
            Some(written.map_err(|cause| LogError::writing(&self.current_path(state), cause))?);
        state.held.clear();
        state.held_since = None;
        Ok(())
    }

    fn current_path(&self, state: &State) -> PathBuf {
        match &state.days {
            Some(Days { first, of_open_file: day }) if day != first => {
                self.path().with_file_name(format!("{}_{day}.jsonl", self.run()))
            }
            _ => self.path().into(),
        }
    }

    /// Its file, or the folder of its files.
    fn private_path(&self) -> &Path {
        let folder = self.path().parent().filter(|_| lock(&self.0.state).days.is_some());
        folder.unwrap_or(self.path())
    }
}

fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}

fn new_run_id() -> String {
    format!("{}-{:06x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), rand::random::<u32>() >> 8)
}

impl ToolboxBuilder {
    /// Writes every call to this log. A call that cannot be logged does not run, and no policy can
    /// let a plugin reach the file.
    pub fn log(self, log: &Log) -> Self {
        let for_secrets = log.clone();
        self.keep_private(log.private_path())
            .own_events(CallSink(log.clone()))
            .reads(CallSink(log.clone()))
            .when_built(move |toolbox| for_secrets.0.secrets.follow(toolbox))
    }
}

/// `Log` itself is no [`EventSink`], since it would then be possible to attach it without its guards.
struct CallSink(Log);

impl EventSink for CallSink {
    fn record(&self, event: toolbox::Event<'_>) -> io::Result<()> {
        self.write(match event {
            toolbox::Event::CallStarted(call) => StoredEntry::CallStarted { call: call.into() },
            toolbox::Event::CallFinished(report) => StoredEntry::CallFinished(report.into()),
        })
    }
}

impl ReadSink for CallSink {
    fn record(&self, call: &str, place: &Place) -> io::Result<()> {
        self.write(StoredEntry::Read { call_id: call.into(), place: place.into() })
    }
}

impl CallSink {
    fn write(&self, entry: StoredEntry) -> io::Result<()> {
        let Self(log) = self;
        let was_failing = lock(&log.0.state).is_failing;
        let written = log.write(entry);
        if let (Err(error), false) = (&written, was_failing) {
            tracing::error!("{error}; calls stop until it can be written");
        }
        written.map_err(io::Error::other)
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn a_new_day_starts_a_new_file_and_lets_go_of_the_old() {
        let folder = tempfile::tempdir().unwrap();
        let log = Log::daily_in(folder.path()).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        let say = |text: &str| log.write(StoredEntry::User { text: text.into() }).unwrap();
        say("before");
        let earlier = Date::constant(2020, 1, 1);
        lock(&log.0.state).days = Some(Days { first: earlier, of_open_file: earlier });
        say("after");
        let later = log.current_path(&lock(&log.0.state));
        let [old, new] = [log.path(), &later].map(|path| std::fs::read_to_string(path).unwrap());
        assert!(old.contains("before") && !old.contains("after"), "{old}");
        assert!(new.starts_with(r#"{"type":"start""#) && new.contains("after"), "{new}");
        std::fs::File::open(log.path()).unwrap().try_lock().unwrap();
    }
}
