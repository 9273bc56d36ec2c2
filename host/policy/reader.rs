//! Reads TOML so that every fault has a line, and no key goes unread.

use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::tool::text::suggestion;

pub(crate) type Result<T> = std::result::Result<T, PolicyError>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PolicyError {
    pub line: Option<usize>,
    pub cause: String,
}

impl PolicyError {
    pub fn at(line: usize, cause: impl Into<String>) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }

    pub fn whole(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }

    /// `FILE:LINE: cause`.
    pub fn in_file(&self, file: &str) -> String {
        match self.line {
            Some(line) => format!("{file}:{line}: {}", self.cause),
            None => format!("{file}: {}", self.cause),
        }
    }
}

pub(crate) struct Document<'a> {
    newlines: Vec<usize>,
    root: Spanned<DeValue<'a>>,
}

pub(crate) fn parse(text: &str) -> Result<Document<'_>> {
    let newlines: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    match DeTable::parse(text) {
        Ok(table) => {
            let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
            Ok(Document { newlines, root })
        }
        Err(error) => {
            let line = error.span().map(|span| line_at(&newlines, span.start));
            // These come with text copied from a page, and look right in an editor.
            let pasted = line
                .and_then(|line| text.lines().nth(line - 1))
                .is_some_and(|line| line.contains(['\u{a0}', '“', '”', '‘', '’']));
            let advice =
                if pasted { "; this line has a no-break space or a curly quote" } else { "" };
            Err(PolicyError { line, cause: format!("not valid TOML: {}{advice}", error.message()) })
        }
    }
}

fn line_at(newlines: &[usize], offset: usize) -> usize {
    newlines.partition_point(|&newline| newline < offset) + 1
}

impl Document<'_> {
    pub fn root(&self) -> Item<'_> {
        Item { newlines: &self.newlines, key: "", offset: 0, value: self.root.get_ref() }
    }
}

/// A value, with its key and its place in the file.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    newlines: &'a [usize],
    offset: usize,
    pub key: &'a str,
    pub value: &'a DeValue<'a>,
}

impl<'a> Item<'a> {
    pub fn line(self) -> usize {
        line_at(self.newlines, self.offset)
    }

    /// An error at this line, whose text is the key followed by `cause`.
    pub fn fault(self, cause: impl std::fmt::Display) -> PolicyError {
        PolicyError::at(self.line(), format!("`{}` {cause}", self.key))
    }

    fn expected(self, what: &str) -> PolicyError {
        self.fault(format!("must be {what}; found {}", self.value.type_str()))
    }

    pub fn unknown(self, kind: &str, known: &[&str]) -> PolicyError {
        let advice = suggestion(self.key, known.iter().copied());
        PolicyError::at(self.line(), format!("unknown {kind} `{}`{advice}", self.key))
    }

    pub fn is_list(self) -> bool {
        self.value.is_array()
    }

    pub fn is_table(self) -> bool {
        self.value.is_table()
    }

    /// The entries of a table whose keys the user chooses.
    pub fn entries(self) -> Result<impl Iterator<Item = Item<'a>>> {
        let table = self.value.as_table().ok_or_else(|| self.expected("a table"))?;
        Ok(table.iter().map(move |(key, value)| Item {
            key: key.get_ref(),
            offset: key.span().start,
            value: value.get_ref(),
            ..self
        }))
    }

    /// A table with no key but those given.
    pub fn table(self, known: &[&str]) -> Result<Table<'a>> {
        let entries: Vec<_> = self.entries()?.collect();
        match entries.iter().find(|entry| !known.contains(&entry.key)) {
            Some(entry) => Err(entry.unknown("key", known)),
            None => Ok(Table { item: self, entries }),
        }
    }

    pub fn list(self) -> Result<impl Iterator<Item = Item<'a>>> {
        let list = self.value.as_array().ok_or_else(|| {
            if self.is_table() {
                self.fault(format!("is a list: write `[[{}]]`, with two brackets", self.key))
            } else {
                self.expected("a list")
            }
        })?;
        Ok(list.iter().map(move |value| Item {
            offset: value.span().start,
            value: value.get_ref(),
            ..self
        }))
    }

    pub fn string(self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected("a string in quotes"))
    }

    pub fn count(self) -> Result<u64> {
        let number = self.value.as_integer().ok_or_else(|| self.expected("a whole number"))?;
        u64::from_str_radix(number.as_str(), number.radix())
            .map_err(|_| self.fault(format!("must be between 0 and {}", u64::MAX)))
    }

    pub fn size(self) -> Result<u64> {
        if self.value.is_integer() {
            return self.count();
        }
        let text = self.value.as_str().ok_or_else(|| self.expected("a size such as \"64MiB\""))?;
        let size = text.trim().parse::<bytesize::ByteSize>();
        size.map(|size| size.0)
            .map_err(|_| self.fault(format!("must be a size such as \"64MiB\", not \"{text}\"")))
    }

    pub fn duration(self) -> Result<Duration> {
        let text = self.value.as_str().ok_or_else(|| self.expected("a time such as \"30s\""))?;
        humantime::parse_duration(text.trim()).map_err(|error| {
            self.fault(format!("must be a time such as \"30s\" or \"1.5s\": {error}"))
        })
    }
}

pub(crate) struct Table<'a> {
    item: Item<'a>,
    entries: Vec<Item<'a>>,
}

impl<'a> Table<'a> {
    fn get(&self, key: &str) -> Option<Item<'a>> {
        self.entries.iter().find(|entry| entry.key == key).copied()
    }

    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(Item<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn require(&self, key: &str) -> Result<Item<'a>> {
        self.get(key).ok_or_else(|| self.item.fault(format!("needs a `{key}`")))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, |item| {
            item.value.as_bool().ok_or_else(|| item.expected("true or false, without quotes"))
        })
    }
}
