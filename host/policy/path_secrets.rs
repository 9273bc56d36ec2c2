//! `path_secrets`: keys that a service wants in the path, where a rule's `url` has `{NAME}`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::reader::{Item, Result};
use super::target::Target;
use super::template::Template;

/// What is escaped, so that a value stays inside its segment. Keys such as Telegram's have a `:`.
pub(super) const ESCAPED_IN_SEGMENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b':');

/// `prefix` is the rule's `url`.
pub(super) fn read(table: Item<'_>, prefix: &Target) -> Result<Vec<(String, Template)>> {
    let entry = |item: Item<'_>| {
        let name = item.key;
        if name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') {
            return Err(item.fault("must be a name of letters, digits and `_`"));
        }
        if !prefix.url.path().contains(&placeholder(name)) {
            return Err(item.fault(format!("needs `{{{name}}}` in the path of this rule's `url`")));
        }
        Ok((name.to_owned(), Template::read_injected(item)?))
    };
    table.entries()?.map(entry).collect()
}

/// `{NAME}`, as a parsed URL spells it.
pub(super) fn placeholder(name: &str) -> String {
    format!("%7B{name}%7D")
}

/// The segments of the rule's path, with each value in place of its name.
pub(super) fn fill(prefix: &Target, values: &[(&str, String)]) -> Vec<String> {
    let mut path = prefix.url.path().trim_end_matches('/').to_owned();
    for (name, value) in values {
        let escaped = utf8_percent_encode(value, ESCAPED_IN_SEGMENT).to_string();
        path = path.replace(&placeholder(name), &escaped);
    }
    path.split('/').skip(1).map(Into::into).collect()
}
