//! One set of behaviours, good and hostile, which each example offers as a different kind of plugin.
#![cfg(target_arch = "wasm32")]

pub mod extism;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

/// A text, or why there is none.
pub type Outcome = Result<String, Box<dyn std::error::Error>>;

/// What a guest sends.
#[derive(Deserialize)]
pub struct Request {
    /// Where to.
    pub url: String,
    /// Such as `GET`.
    pub method: String,
    /// Its own headers.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

/// What each kind does in its own way.
pub trait Kind {
    /// The body of the reply.
    fn fetch(request: &Request) -> Outcome;

    /// Writes a line to the host's log.
    fn log(line: &str);

    /// A value of the policy's `[env]`.
    fn setting(name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    /// A behaviour that only this kind has.
    fn own(what: &str) -> Outcome {
        Err(format!("there is no `{what}`").into())
    }
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Action {
    Echo { text: String },
    Fail { text: String },
    Panic,
    Spin,
    Sleep,
    Grow,
    Text { bytes: usize },
    Log { text: String, times: u32 },
    Read { path: String },
    Write { path: String, bytes: usize },
    Reveal { name: String, fails: bool },
    Fetch { request: Request, times: u32 },
    Chance,
    Own { what: String },
}

/// Does what the JSON says.
pub fn act<K: Kind>(json: &str) -> Outcome {
    match serde_json::from_str(json)? {
        Action::Echo { text } => Ok(text),
        Action::Fail { text } => Err(text.into()),
        Action::Panic => panic!("as asked"),
        Action::Spin => loop {
            black_box(());
        },
        Action::Sleep => loop {
            std::thread::sleep(Duration::from_secs(3600));
        },
        Action::Grow => loop {
            black_box(vec![1u8; 4 << 20]).leak();
        },
        Action::Text { bytes } => Ok("x".repeat(bytes)),
        Action::Log { text, times } => {
            (0..times).for_each(|_| K::log(&text));
            Ok("logged".into())
        }
        Action::Read { path } => Ok(std::fs::read_to_string(path)?),
        Action::Write { path, bytes } => {
            std::fs::write(path, vec![b'x'; bytes])?;
            Ok("written".into())
        }
        Action::Reveal { name, fails } => {
            let value = K::setting(&name).ok_or("it is unset")?;
            K::log(&value);
            let text = format!("{value} has {} bytes", value.len());
            if fails { Err(text.into()) } else { Ok(text) }
        }
        // Backwards, so that a test sees what the guest saw and not what was masked afterwards.
        Action::Fetch { request, times } => (0..times)
            .try_fold(String::new(), |_, _| Ok(K::fetch(&request)?.chars().rev().collect())),
        Action::Chance => Ok(format!("{:?} {}", SystemTime::now(), RandomState::new().hash_one(0))),
        Action::Own { what } => K::own(&what),
    }
}
