//! Values with `${NAME}` and `${NAME:-default}` in them.

use super::reader::{Item, Result};

/// Looks a variable up by name.
pub(crate) type Variables = dyn Fn(&str) -> Option<String> + Send + Sync;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Template {
    /// As the policy has it.
    pub text: String,
    /// The policy says `secret = true` of it, so it is masked however short it is.
    pub is_declared_secret: bool,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Literal(String),
    Variable { name: String, default: Option<String> },
}

#[derive(Debug, thiserror::Error)]
#[error("has a stray `$`: write `${{NAME}}`, `${{NAME:-default}}`, or `$$` for a dollar")]
pub(crate) struct StrayDollar;

impl Template {
    /// The value of a header or a parameter: a text, or a table that may declare it a secret.
    pub(super) fn read_injected(item: Item<'_>) -> Result<Self> {
        if !item.is_table() {
            return Self::read(item);
        }
        let table = item.table(&["value", "secret"])?;
        if table.flag("secret")? == Some(false) {
            return Err(item.fault("cannot have `secret = false`; a variable that the host sends is always kept from the plugin"));
        }
        let is_declared_secret = table.flag("secret")?.is_some();
        Ok(Self { is_declared_secret, ..Self::read(table.require("value")?)? })
    }

    pub fn read(item: Item<'_>) -> Result<Self> {
        Self::parse(item.string()?, item)
    }

    /// In a path or a URL only `${` starts a variable, since `$RECYCLE.BIN` and `/$batch` are common.
    pub(super) fn read_path(item: Item<'_>) -> Result<Self> {
        let text = item.string()?;
        let parts: Vec<_> = text.split("${").map(|part| part.replace('$', "$$")).collect();
        Ok(Self { text: text.into(), ..Self::parse(&parts.join("${"), item)? })
    }

    fn parse(text: &str, item: Item<'_>) -> Result<Self> {
        Self::new(text).map_err(|stray| item.fault(stray.to_string()))
    }

    pub fn new(text: &str) -> std::result::Result<Self, StrayDollar> {
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((literal, after)) = rest.split_once('$') {
            pieces.push(Piece::Literal(literal.into()));
            if let Some(after) = after.strip_prefix('$') {
                pieces.push(Piece::Literal("$".into()));
                rest = after;
                continue;
            }
            let (inside, after) = after
                .strip_prefix('{')
                .and_then(|after| after.split_once('}'))
                .ok_or(StrayDollar)?;
            let (name, default) = inside
                .split_once(":-")
                .map_or((inside, None), |(name, default)| (name, Some(default)));
            let is_name =
                !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
            if !is_name || inside.contains("${") {
                return Err(StrayDollar);
            }
            let default = default.map(|default| default.replace("$$", "$"));
            pieces.push(Piece::Variable { name: name.into(), default });
            rest = after;
        }
        pieces.push(Piece::Literal(rest.into()));
        Ok(Self { text: text.into(), is_declared_secret: false, pieces })
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Variable { name, .. } => Some(name.as_str()),
            Piece::Literal(_) => None,
        })
    }

    /// Its variables that are set, each with its value.
    pub fn values<'a>(
        &'a self,
        lookup: &'a dyn Fn(&str) -> Option<String>,
    ) -> impl Iterator<Item = (&'a str, String)> {
        self.variables()
            .filter_map(move |name| Some((name, lookup(name).filter(|value| !value.is_empty())?)))
    }

    /// The value, or the name of a variable that is unset and has no default.
    pub fn expand(
        &self,
        lookup: &dyn Fn(&str) -> Option<String>,
    ) -> std::result::Result<String, &str> {
        let pieces = self.pieces.iter().map(|piece| match piece {
            Piece::Literal(text) => Ok(text.clone()),
            Piece::Variable { name, default } => {
                lookup(name).or_else(|| default.clone()).ok_or(name.as_str())
            }
        });
        pieces.collect()
    }
}
