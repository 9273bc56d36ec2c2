//! `[service]`: where an OpenAPI or MCP plugin's tools run.

use std::path::{Path, PathBuf};

use super::reader::{Item, Result};
use super::target::{Target, UrlError};
use super::{Labels, Template, Variables, url};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Service {
    Url { written: Template, base: Target },
    Command(Command),
}

/// An MCP server on this machine.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Command {
    pub program: String,
    pub arguments: Vec<String>,
    /// The policy's folder. In the host's working folder, which may be any cloned repository, the
    /// same words could run other code.
    pub folder: PathBuf,
    pub labels: Labels,
}

impl Service {
    pub(super) fn read(item: Item<'_>, folder: &Path, variables: &Variables) -> Result<Self> {
        let table = item.table(&["url", "command", "unsandboxed", "sensitive", "may_receive"])?;
        let labels = Labels::read(&table)?;
        let url = table.read("url", |item| {
            let (written, base) = url::read(item, variables)?;
            Ok(Self::Url { written, base: exact(base).map_err(|fault| item.fault(fault))? })
        })?;
        let command = table.read("command", |item| command(item, folder, labels))?;
        match (url, command, table.flag("unsandboxed")?) {
            (Some(_), None, None) if labels != Labels::default() => Err(item.fault(
                "can have `sensitive` and `may_receive` only with `command`; put them under the `[[http]]` rule for its `url`",
            )),
            (Some(url), None, None) => Ok(url),
            (None, Some(command), Some(true)) => Ok(Self::Command(command)),
            (None, Some(_), _) => Err(item.fault(
                "has a `command`, which no sandbox holds; if you trust it, add `unsandboxed = true`",
            )),
            (Some(_), None, Some(_)) => Err(item.fault("can have `unsandboxed` only with `command`")),
            _ => Err(item.fault("needs either a `url` or a `command`")),
        }
    }
}

/// A service is at one host.
pub(super) fn exact(base: Target) -> std::result::Result<Target, UrlError> {
    if base.wildcard_suffix().is_some() { Err(UrlError::Wildcard) } else { Ok(base) }
}

fn command(item: Item<'_>, folder: &Path, labels: Labels) -> Result<Command> {
    if !item.is_list() {
        return Err(item.fault("must be a list of words, such as [\"npx\", \"some-server\"]"));
    }
    let mut words = item.list()?.map(|word| word.string().map(str::to_owned));
    let program = words.next().transpose()?.filter(|program| !program.is_empty());
    let program = program.ok_or_else(|| item.fault("must start with a program"))?;
    Ok(Command { program, arguments: words.collect::<Result<_>>()?, folder: folder.into(), labels })
}

impl Command {
    /// What it allows, for a person.
    pub fn summary(&self) -> String {
        let (words, labels) = (self.words(), self.labels.summary());
        format!("do all that you can: no sandbox holds its process, `{words}`{labels}")
    }

    /// The program and its arguments, for a person.
    pub fn words(&self) -> String {
        let shown = |word: &String| {
            let is_plain = !word.is_empty() && !word.contains([' ', '"', '`']);
            if is_plain { word.clone() } else { format!("{word:?}") }
        };
        let words: Vec<_> = [&self.program].into_iter().chain(&self.arguments).map(shown).collect();
        words.join(" ")
    }
}
