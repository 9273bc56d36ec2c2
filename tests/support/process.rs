//! A running command, on pipes or on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::Value;

/// Only a hang lasts this long; no test is timed by it.
const PATIENCE: Duration = Duration::from_mins(5);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard error holds this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

struct Collector(Arc<Mutex<Vec<u8>>>, Option<JoinHandle<()>>);

impl Collector {
    fn of(mut source: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let (sink, mut chunk) = (bytes.clone(), [0; 8192]);
        let reader = std::thread::spawn(move || {
            while let Ok(length @ 1..) = source.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self(bytes, Some(reader))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }

    fn finish(&mut self) -> String {
        self.1.take().unwrap().join().unwrap();
        self.text()
    }
}

/// It is killed when dropped.
pub struct Running {
    child: Child,
    input: Option<Box<dyn Write + Send>>,
    stdout: Collector,
    stderr: Collector,
    /// How much of each stream earlier waits have passed.
    seen: [usize; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        Self {
            input: Some(Box::new(child.stdin.take().unwrap())),
            stdout: Collector::of(child.stdout.take().unwrap()),
            stderr: Collector::of(child.stderr.take().unwrap()),
            child,
            seen: [0; 2],
        }
    }

    /// All three streams are one terminal, whose screen is read as standard error.
    pub fn on_terminal(mut command: Command) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let screen = File::from(openpt(flags).unwrap());
        grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
        let end = || ioctl_tiocgptpeer(&screen, flags).unwrap();
        command.env("TERM", "xterm").env("NO_COLOR", "1");
        Self {
            child: command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap(),
            input: Some(Box::new(screen.try_clone().unwrap())),
            stdout: Collector::of(std::io::empty()),
            stderr: Collector::of(screen),
            seen: [0; 2],
        }
    }

    pub fn send(&mut self, text: &str) -> &mut Self {
        self.input.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
        self
    }

    /// Waits for `text` on standard error, and returns all that came since the last wait.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        self.wait_on(1, text)
    }

    #[track_caller]
    pub fn until_output(&mut self, text: &str) -> String {
        self.wait_on(0, text)
    }

    #[track_caller]
    fn wait_on(&mut self, stream: usize, text: &str) -> String {
        let (collector, seen) = ([&self.stdout, &self.stderr][stream], self.seen[stream]);
        let mut passed = None;
        eventually(text, || {
            let ended = collector.1.as_ref().unwrap().is_finished();
            let fresh = &collector.text()[seen..];
            passed = fresh.find(text).map(|at| fresh[..at + text.len()].to_owned());
            assert!(passed.is_some() || !ended, "no {text:?} in:\n{fresh}\n{}", self.stderr.text());
            passed.is_some()
        });
        passed.inspect(|passed| self.seen[stream] += passed.len()).unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Closes its input and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        self.input = None;
        eventually("the command's end", || self.child.try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code();
        Ran { code, stdout: self.stdout.finish(), stderr: self.stderr.finish() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
