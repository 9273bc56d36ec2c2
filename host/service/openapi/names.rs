//! Tools' names. None depends on the order of the file, so a policy's rule never moves to another
//! operation.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::api::Found;
use crate::tool::portable_name;
use crate::tool::text::clip;

const MAX_BYTES: usize = 64;
const HASH_BYTES: usize = 4;

/// A name for each operation. One that is too long, or that another wants, ends in a hash of its
/// method and path.
pub(super) fn of(operations: &[Found<'_>]) -> Vec<String> {
    let ids: Vec<_> = operations.iter().map(id).collect();
    let wanted: Vec<_> = ids.iter().map(|id| portable_name(id)).collect();
    let (same_id, same_name) = (counts(&ids), counts(&wanted));
    let mut names = Vec::new();
    for ((operation, id), name) in operations.iter().zip(&ids).zip(&wanted) {
        // An id that is a name already keeps it against those that were only turned into it.
        let is_its_own = match id == name {
            true => same_id[id] == 1,
            false => same_name[name] == 1 && name.len() < MAX_BYTES,
        };
        names.push(if is_its_own { name.clone() } else { hashed(name, operation) });
    }
    names
}

fn id(operation: &Found<'_>) -> String {
    let written = clip(operation.own["operationId"].as_str().unwrap_or_default(), 4 * MAX_BYTES);
    match written.trim() {
        id if id.contains(|c: char| c.is_ascii_alphanumeric()) => id.into(),
        _ => {
            let words = format!("{}{}", operation.method.to_ascii_lowercase(), operation.path);
            words.trim_end_matches(['}', '/']).into()
        }
    }
}

pub(super) fn counts(names: &[String]) -> HashMap<&String, usize> {
    let mut counts = HashMap::new();
    for name in names {
        *counts.entry(name).or_default() += 1;
    }
    counts
}

fn hashed(name: &str, Found { method, path, .. }: &Found<'_>) -> String {
    let hash = hex::encode(&Sha256::digest(format!("{method} {path}"))[..HASH_BYTES]);
    let start = &name[..name.len().min(MAX_BYTES - hash.len() - 1)];
    format!("{}_{hash}", start.trim_end_matches('_'))
}
