//! `sensitive` and `may_receive`: what the guard is told of a grant.

use super::Policy;
use super::reader::{Result, Table};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Labels {
    /// Whether what is read from there is private. `None` leaves it to the kind of grant.
    pub sensitive: Option<bool>,
    /// Private data may go there unasked.
    pub may_receive: bool,
}

impl Labels {
    pub(super) fn read(table: &Table<'_>) -> Result<Self> {
        Ok(Self {
            sensitive: table.flag("sensitive")?,
            may_receive: table.flag("may_receive")?.unwrap_or(false),
        })
    }

    /// As lines of a policy.
    pub(super) fn lines(self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.sensitive.map(|flag| format!("sensitive = {flag}")));
        if self.may_receive {
            lines.push("may_receive = true".into());
        }
        lines
    }

    /// How the summary of its grant ends. It names only what loosens the guard.
    pub(super) fn summary(self) -> &'static str {
        match (self.sensitive == Some(false), self.may_receive) {
            (false, false) => "",
            (true, false) => "; it is not sensitive",
            (false, true) => "; it may receive private data",
            (true, true) => "; it is not sensitive, and may receive private data",
        }
    }
}

impl Policy {
    /// The labels of each grant, with the grant's line.
    pub(super) fn labels(&self) -> impl Iterator<Item = (Labels, usize)> {
        let dirs = self.dirs.iter().map(|dir| (dir.labels, dir.line));
        let http = self.http.iter().map(|rule| (rule.labels, rule.line));
        dirs.chain(http).chain(self.state.map(|state| (state.labels, state.line)))
    }
}
