//! `sha256`: the only files that a policy lets load.

use std::fmt;

use super::reader::{Item, Result};

/// The digests that a plugin's file may have. With none, any file loads.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pin(Vec<String>);

impl Pin {
    /// A list lets an update swap the file while both versions are allowed.
    pub(super) fn read(item: Item<'_>) -> Result<Self> {
        if !item.is_list() {
            return Ok(Self(vec![digest(item)?]));
        }
        let digests: Vec<_> = item.list()?.map(digest).collect::<Result<_>>()?;
        if digests.is_empty() {
            return Err(item.fault("is an empty list, which no file would match"));
        }
        Ok(Self(digests))
    }

    pub fn digests(&self) -> &[String] {
        &self.0
    }

    pub fn allows(&self, digest: &str) -> bool {
        self.digests().is_empty() || self.digests().iter().any(|allowed| allowed == digest)
    }
}

/// As a policy has it.
impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.digests() {
            [digest] => write!(f, "{digest:?}"),
            digests => write!(f, "{digests:?}"),
        }
    }
}

fn digest(item: Item<'_>) -> Result<String> {
    let text = item.string()?.trim();
    let digits = text.strip_prefix("sha256:").unwrap_or(text);
    if digits.len() != 64 || !digits.bytes().all(|b| b.is_ascii_hexdigit()) {
        return Err(item.fault("must be 64 hexadecimal digits, as `sha256sum` prints them"));
    }
    Ok(digits.to_ascii_lowercase())
}
