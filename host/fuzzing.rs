//! What `make fuzz` does with each input. No parser may panic or hang, and some have more to keep to.

use std::io::{Seek, Write};
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::json::{self, Json, numbers, verbatim};
use crate::log::{Conversation, Entry, Reader, UnfinishedCalls};
use crate::policy::{Masked, Policy, Redactor, Settings};
use crate::shown::ShownArguments;
use crate::toolbox::Arguments;
use crate::util::lock;

/// The target of this name.
pub fn target(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "policy" => |input| policy(&String::from_utf8_lossy(input)),
        "env_file" => |input| env_file(&String::from_utf8_lossy(input)),
        "log" => log,
        "events" => crate::agent::fuzz_events,
        "sections" => crate::sandbox::fuzz_sections,
        "openapi" => crate::service::openapi::fuzz,
        "json" => |input| json(&String::from_utf8_lossy(input)),
        _ => return None,
    })
}

fn variable(name: &str) -> Option<String> {
    (name.len() > 2).then(|| name.repeat(2))
}

fn policy(text: &str) {
    match Policy::parse_with(text, Path::new("/policies"), &variable) {
        Ok(policy) => drop((
            policy.allowances(),
            policy.unmasked_variables(&variable),
            Settings::resolve(&policy, &variable),
        )),
        Err(fault) => drop(fault.in_file("policy.toml")),
    }
}

fn env_file(text: &str) {
    if let Err(fault) = crate::cli::env_file::parse(text, &variable) {
        assert!((1..=text.matches(['\n', '\r']).count() + 1).contains(&fault.line));
    }
}

fn log(input: &[u8]) {
    static FILE: LazyLock<Mutex<NamedTempFile>> =
        LazyLock::new(|| NamedTempFile::new().expect("a temporary file").into());
    let mut file = lock(&FILE);
    let written =
        file.as_file().set_len(0).and_then(|()| file.rewind()).and_then(|()| file.write_all(input));
    written.expect("the file can be written");
    let mut unfinished = UnfinishedCalls::default();
    for record in Reader::open(file.path()).into_iter().flatten().map_while(Result::ok) {
        unfinished.follow(&record);
        if let Entry::CallStarted(call) = record.entry {
            Json::parse(&call.arguments_text()).expect("arguments are JSON");
        }
    }
    drop(Conversation::open(file.path()));
}

/// Our JSON as text must mean what serde_json reads in it, through every rewriting.
fn json(text: &str) {
    static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
        Redactor::new(&["12".into(), "n\"".into(), "é".into()]).expect("they are short")
    });
    let arguments = Arguments::from(text).parse();
    if arguments.fault.is_none() {
        ShownArguments::of(arguments.json.as_str());
    }
    let (ours, theirs) = (Json::parse(text), text.parse::<Value>());
    let Ok(ours) = ours else { return assert!(theirs.is_err()) };
    let same = |rewritten: &str| {
        assert_eq!(Json::parse(rewritten).expect("it is still JSON").canonical(), ours.canonical())
    };
    same(&json::pretty(ours.as_str()));
    same(&verbatim::to_string(&verbatim::parse(text).expect("it is JSON")));
    numbers::as_floats(ours.as_str(), numbers::Fractions::Beyond)
        .parse::<Value>()
        .expect("each number is a float");
    if let Masked::Json(masked) = REDACTOR.json(text) {
        Json::parse(&masked).expect("masking keeps the syntax");
    }
    if numbers::out_of_range(text).is_none() {
        assert_eq!(ours.to_value(), theirs.expect("serde_json reads it too"));
    }
}
