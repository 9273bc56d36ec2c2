//! All that is kept of a description. It is made once for each file, and cached.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{self, MAX_VALUES, Syntax, Unusable, items, members, text_or_number};
use super::keys::{self, Key};
use super::names;
use super::operation::Operation;
use super::template::{self, Piece};
use crate::backend::PluginError;
use crate::tool::text::{clip, size};

const METHODS: [&str; 9] =
    ["get", "head", "post", "put", "patch", "delete", "options", "query", "trace"];
const MAX_OPERATIONS: usize = 50_000;
const MAX_KEYS_OF_A_PATH: usize = 256;
const LONGEST_WAIT: Duration = Duration::from_hours(24);
const MAX_PATH_BYTES: usize = 2048;
/// References let a small file stand for very large tools.
const MAX_TOOL_BYTES_TOGETHER: u64 = 128 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Api {
    pub(super) version: String,
    /// The first of the file's `servers`. It is only ever suggested to the operator.
    pub(super) server: Option<String>,
    pub(super) keys: Vec<Key>,
    pub(super) entries: Vec<Entry>,
    /// Paths whose operations cannot even be listed, each with its reason.
    pub(super) skipped: Vec<String>,
}

/// One operation.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub name: String,
    pub method: String,
    pub path: String,
    /// An [`Operation`] as JSON, which is parsed only if the policy allows it; or why it is skipped.
    pub operation: Result<String, String>,
}

/// An operation as the file has it.
pub(super) struct Found<'a> {
    pub method: String,
    pub path: String,
    /// What all operations at its path share.
    pub shared: &'a Value,
    pub own: &'a Value,
}

impl Api {
    /// Changes with what is kept, or with how it is made.
    pub const FORMAT: &str = "openapi-3";

    pub fn read(file: &[u8], syntax: Syntax, timeout: Duration) -> Result<Self, PluginError> {
        let deadline = Instant::now() + timeout.min(LONGEST_WAIT);
        let document = document::parse(file, syntax)?;
        let (found, skipped) = find(&document)?;
        let all_keys = keys::all(&document);

        let names = names::of(&found);
        let uses = names::counts(&names);
        let (mut entries, mut bytes, mut values) = (Vec::new(), 0, 0);
        for (found, name) in found.iter().zip(&names) {
            let operation = match uses[name] {
                1 => Operation::read(&document, found, name, &all_keys, deadline),
                _ => Err(Unusable::NameTaken),
            };
            let operation = operation
                .map(|operation| serde_json::to_string(&operation).expect("it is plain JSON"))
                .map_err(|fault| format!("`{name}` is skipped: {}", clip(&fault.to_string(), 400)));
            let kept = operation.as_deref().unwrap_or_default();
            (bytes, values) = (bytes + kept.len() as u64, values + document::most_values(kept));
            if bytes > MAX_TOOL_BYTES_TOGETHER || values > MAX_VALUES {
                let limit = size(MAX_TOOL_BYTES_TOGETHER);
                let limits = format!("{limit} or {MAX_VALUES} values in all of its tools");
                return Err(PluginError::Over(limits));
            }
            if Instant::now() >= deadline {
                return Err(PluginError::CompileTimeout(timeout));
            }
            let (name, method, path) = (name.clone(), found.method.clone(), found.path.clone());
            entries.push(Entry { name, method, path, operation });
        }
        if entries.iter().all(|entry| entry.operation.is_err()) {
            let faults = entries.into_iter().filter_map(|entry| entry.operation.err());
            return Err(PluginError::NoneListed { skipped: faults.chain(skipped).collect() });
        }
        Ok(Self {
            version: clip(&text_or_number(&document["info"]["version"]), 100).into(),
            server: server(&document["servers"][0]),
            keys: keys::needed(&document, &found, all_keys),
            entries,
            skipped,
        })
    }

    pub(super) fn usable(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.operation.is_ok())
    }

    pub(super) fn tool_names(&self) -> Vec<&str> {
        self.usable().map(|entry| entry.name.as_str()).collect()
    }
}

fn find(document: &Value) -> Result<(Vec<Found<'_>>, Vec<String>), PluginError> {
    let (mut found, mut skipped) = (Vec::new(), Vec::new());
    for (path, item) in members(&document["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
        let too_long = || Unusable::Path(format!("is over {MAX_PATH_BYTES} bytes"));
        let item = (path.len() <= MAX_PATH_BYTES).then_some(item).ok_or_else(too_long);
        match item.and_then(|item| document::follow(document, item)) {
            Ok(shared) => {
                let operations = members(shared)
                    .take(MAX_KEYS_OF_A_PATH)
                    .filter(|(key, _)| METHODS.contains(&key.as_str()));
                found.extend(operations.map(|(method, own)| Found {
                    method: method.to_ascii_uppercase(),
                    path: path.clone(),
                    shared,
                    own,
                }));
            }
            Err(fault) => skipped.push(format!("`{}` is skipped: {fault}", clip(path, 200))),
        }
        if found.len() + skipped.len() > MAX_OPERATIONS {
            return Err(PluginError::Over(format!("{MAX_OPERATIONS} operations")));
        }
    }
    Ok((found, skipped))
}

/// Its URL, with the default of each variable.
fn server(server: &Value) -> Option<String> {
    let url = server["url"].as_str().filter(|url| url.len() <= MAX_PATH_BYTES)?;
    let mut filled = String::new();
    for piece in template::pieces(url) {
        match piece {
            Piece::Literal(text) => filled += text,
            Piece::Parameter(name) => {
                let variable = &server["variables"][name];
                let value = variable.get("default").or(items(&variable["enum"]).next())?;
                filled += &clip(&text_or_number(value), 200);
            }
        }
    }
    Some(filled)
}
