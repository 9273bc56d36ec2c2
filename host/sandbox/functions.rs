//! Compiled functions, kept between plugins. Nearly all of a Python or JavaScript plugin is the same
//! interpreter, so most of what one needs was compiled for the last.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use sha2::{Digest, Sha256};
use wasmtime::CacheStore;

use super::binary::largest_code_section;
use super::cache::Cache;
use crate::util::lock;

/// Less code than this compiles in a second or two.
const MIN_CODE_BYTES: usize = 1 << 20;
/// The entry is written again when more than one function in this many is new.
const STALE_ONE_IN: usize = 20;

/// One cache entry, which plugins with the same interpreter share. Cranelift finds a function in it
/// by the SHA-256 of all that decides its code, so no plugin can put code in another's way.
#[derive(Debug)]
pub(super) struct Functions {
    key: String,
    stored: Vec<u8>,
    /// Where in `stored` each function is.
    known: HashMap<Vec<u8>, Range<usize>>,
    used: Mutex<HashMap<Vec<u8>, Function>>,
}

#[derive(Debug)]
enum Function {
    Stored(Range<usize>),
    New(Vec<u8>),
}

type Entry<'a> = Vec<(&'a [u8], &'a [u8])>;

impl Functions {
    /// `None` for a plugin with little code.
    pub fn open(cache: &Cache, wasm: &[u8], compact: bool) -> Option<Self> {
        let code = largest_code_section(wasm).filter(|code| code.len() >= MIN_CODE_BYTES)?;
        let key = format!("functions/{}-{}", hex::encode(Sha256::digest(code)), u8::from(compact));
        let stored = cache.get(&key).unwrap_or_default();
        let entry: Entry<'_> = postcard::from_bytes(&stored).unwrap_or_default();
        let place = |code: &[u8]| {
            let start = code.as_ptr().addr() - stored.as_ptr().addr();
            start..start + code.len()
        };
        let known = entry.into_iter().map(|(hash, code)| (hash.into(), place(code))).collect();
        Some(Self { key, stored, known, used: Mutex::default() })
    }

    /// Keeps the functions of the plugin that has just been compiled.
    pub fn save(&self, cache: &Cache) {
        let used = lock(&self.used);
        let new = used.values().filter(|function| matches!(function, Function::New(_))).count();
        if new * STALE_ONE_IN <= used.len() {
            return;
        }
        let mut entry = Entry::new();
        for (hash, function) in used.iter() {
            entry.push(match function {
                Function::Stored(place) => (hash, &self.stored[place.clone()]),
                Function::New(code) => (hash, code),
            });
        }
        cache.put(&self.key, &postcard::to_allocvec(&entry).expect("bytes can be written"));
    }
}

impl CacheStore for Functions {
    fn get(&self, hash: &[u8]) -> Option<Cow<'_, [u8]>> {
        let place = self.known.get(hash)?;
        lock(&self.used).insert(hash.into(), Function::Stored(place.clone()));
        Some(self.stored[place.clone()].into())
    }

    fn insert(&self, hash: &[u8], code: Vec<u8>) -> bool {
        lock(&self.used).insert(hash.into(), Function::New(code));
        true
    }
}
