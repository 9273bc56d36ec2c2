//! Edits to an operator's policy. Its comments stay, and so does every value that it has.

use std::fmt;

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike};

use super::InstallError;

/// A policy's text, being edited.
pub(super) struct Draft(DocumentMut);

impl Draft {
    pub fn of(text: &str) -> Result<Self, InstallError> {
        text.parse()
            .map(Self)
            .map_err(|error: toml_edit::TomlError| InstallError::NotToml(error.into()))
    }

    pub fn pinned(mut self, digest: &str) -> Self {
        let mut pin = toml_edit::Value::from(digest);
        if let Some(old) = self.0.get("sha256").and_then(Item::as_value) {
            *pin.decor_mut() = old.decor().clone();
        }
        self.0["sha256"] = pin.into();
        self
    }

    /// Adds what the policy does not have. Lists of rules grow.
    pub fn with(mut self, additions: &toml::Table) -> Self {
        merge(self.0.as_table_mut(), additions);
        self
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn merge(table: &mut dyn TableLike, additions: &toml::Table) {
    for (key, value) in additions {
        match (table.get_mut(key), value) {
            (None, _) => {
                table.insert(key, item(key, value));
            }
            (Some(Item::ArrayOfTables(rules)), toml::Value::Array(more)) => {
                rules.extend(more.iter().map(rule))
            }
            (Some(Item::Value(toml_edit::Value::Array(rules))), toml::Value::Array(more)) => {
                rules.extend(more.iter().map(inline))
            }
            // Two schemas, or two values of a setting, do not mix.
            (Some(known), toml::Value::Table(more))
                if key != "arguments" && !more.contains_key("value") =>
            {
                if let Some(known) = known.as_table_like_mut() {
                    merge(known, more);
                }
            }
            _ => {}
        }
    }
}

fn item(key: &str, value: &toml::Value) -> Item {
    match value {
        toml::Value::Array(rules) if key == "http" || key == "dirs" => {
            rules.iter().map(rule).collect::<ArrayOfTables>().into()
        }
        toml::Value::Table(entries) if !entries.contains_key("value") => {
            let mut table: Table =
                entries.iter().map(|(key, value)| (key, item(key, value))).collect();
            table.set_implicit(!entries.is_empty());
            table.into()
        }
        _ => inline(value).into(),
    }
}

fn rule(rule: &toml::Value) -> Table {
    rule.as_table().into_iter().flatten().map(|(key, value)| (key, inline(value))).collect()
}

fn inline(value: &toml::Value) -> toml_edit::Value {
    value.to_string().parse().expect("a TOML value reads back")
}
