//! `[state]`: the folder that a plugin keeps between calls.

use super::Labels;
use super::reader::{Item, Result};
use crate::tool::text::size;

const DEFAULT_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StateGrant {
    pub line: usize,
    pub size: u64,
    pub labels: Labels,
}

impl StateGrant {
    pub(super) fn read(item: Item<'_>) -> Result<Self> {
        let table = item.table(&["size", "sensitive", "may_receive"])?;
        Ok(Self {
            line: item.line(),
            size: table.read("size", |size| size.size())?.unwrap_or(DEFAULT_BYTES),
            labels: Labels::read(&table)?,
        })
    }

    /// What it allows, for a person.
    pub(super) fn summary(self) -> String {
        format!("keep {} of private state{}", size(self.size), self.labels.summary())
    }
}
