//! Edits to an operator's policy. Its comments and layout stay.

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

    /// Lets only the files with these digests load.
    pub fn pinned(mut self, digests: &[&str]) -> Self {
        let pin = match digests {
            [digest] => toml_edit::Value::from(*digest),
            _ => digests.iter().copied().collect(),
        };
        set(self.0.as_table_mut(), "sha256", pin);
        self
    }

    /// Says where the pinned file is fetched from, or no longer does.
    pub fn with_source(mut self, source: Option<&str>) -> Self {
        match source {
            Some(source) => set(self.0.as_table_mut(), "source", source.into()),
            None => drop(self.0.remove("source")),
        }
        self
    }

    /// Adds what the policy does not have. Lists of rules grow.
    pub fn add(&mut self, additions: &toml::Table) {
        merge(self.0.as_table_mut(), additions);
    }

    /// Puts this table in the place of the one that the policy has, if it has one.
    pub fn replace(&mut self, key: &str, table: toml::Table) {
        self.0.insert(key, item(key, &table.into()));
    }

    /// Changes tables that the policy has. Lists grow, and other values are replaced.
    pub fn update(&mut self, changes: &toml::Table) {
        update(self.0.as_table_mut(), changes);
    }

    /// The same, within one entry of `[[key]]`.
    pub fn update_entry(&mut self, key: &str, index: usize, changes: &toml::Table) {
        let entry = self.0[key][index].as_table_like_mut();
        update(entry.expect("a policy's rules are tables"), changes);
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
            (Some(known), toml::Value::Table(more)) => {
                if let Some(known) = known.as_table_like_mut() {
                    merge(known, more);
                }
            }
            _ => {}
        }
    }
}

fn update(table: &mut dyn TableLike, changes: &toml::Table) {
    for (key, value) in changes {
        if let Some(more) = value.as_table()
            && let Some(known) = table.get_mut(key).and_then(Item::as_table_like_mut)
        {
            update(known, more);
        } else if let Some(more) = value.as_array()
            && let Some(known) = table.get_mut(key).and_then(Item::as_array_mut)
        {
            known.extend(more.iter().map(inline));
        } else {
            set(table, key, inline(value));
        }
    }
}

/// Keeps the comments above and beside the key.
fn set(table: &mut dyn TableLike, key: &str, mut value: toml_edit::Value) {
    if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
        *value.decor_mut() = old.decor().clone();
        *old = value;
    } else {
        table.insert(key, value.into());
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
