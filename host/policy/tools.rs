//! `[tools.*]`: settings for each tool.

use std::collections::BTreeMap;

use serde_json::{Number, Value};
use toml::de::DeValue;

use super::quoted;
use super::reader::{Item, PolicyError, Result};
use crate::tool::is_name_char;
use crate::tool::keywords::Keyword;
use crate::tool::schema::Schema;
use crate::tool::text::suggestion;

const EVERY_TOOL: &str = "*";

/// Those of the current draft.
const KEYWORDS_WITH_SCHEMAS: &[&str] = &[
    "$defs",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "dependentSchemas",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "patternProperties",
    "prefixItems",
    "properties",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// `format` and the `content…` keywords are left out: they would read as rules and check nothing.
const KEYWORDS_WITH_VALUES: &[&str] = &[
    "$comment",
    "$ref",
    "const",
    "dependentRequired",
    "description",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "maxContains",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minContains",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
    "title",
    "type",
    "uniqueItems",
];

#[derive(Debug, Default)]
pub(crate) struct ToolPolicies(BTreeMap<String, ToolPolicy>);

#[derive(Debug)]
struct ToolPolicy {
    line: usize,
    enabled: Option<bool>,
    approval: Option<Asking>,
    read_only: Option<bool>,
    preapproved: Option<Schema>,
    description: Option<String>,
    arguments: Option<Schema>,
}

/// When a person is asked about a call: the value of `approval`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Asking {
    Never,
    /// When it first tries to change something.
    AtChanges,
    /// Before it starts.
    Always,
}

impl Asking {
    fn read(item: Item<'_>) -> Result<Self> {
        match item.value {
            DeValue::Boolean(false) => Ok(Self::Never),
            DeValue::Boolean(true) => Ok(Self::Always),
            DeValue::String(text) if text == "changes" => Ok(Self::AtChanges),
            _ => Err(item.fault("must be true or false, without quotes, or \"changes\"")),
        }
    }
}

impl ToolPolicies {
    pub(super) fn read(item: Item<'_>) -> Result<Self> {
        let entry = |item: Item<'_>| {
            let keys =
                ["enabled", "approval", "read_only", "preapproved", "description", "arguments"];
            let table = item.table(&keys)?;
            let policy = ToolPolicy {
                line: item.line(),
                enabled: table.flag("enabled")?,
                approval: table.read("approval", Asking::read)?,
                read_only: table.flag("read_only")?,
                preapproved: table.read("preapproved", argument_rules)?,
                description: table.read("description", |item| item.string().map(str::to_owned))?,
                arguments: table.read("arguments", argument_rules)?,
            };
            Ok((item.key.to_owned(), policy))
        };
        item.entries()?.map(entry).collect::<Result<_>>().map(Self)
    }

    /// Refuses settings for a tool that the plugin does not have.
    pub fn check_names(&self, declared: &[&str]) -> Result<()> {
        let is_unknown = |name: &str| name != EVERY_TOOL && !declared.contains(&name);
        let Some((name, policy)) = self.0.iter().find(|(name, _)| is_unknown(name)) else {
            return Ok(());
        };
        let advice = suggestion(name, declared.iter().copied());
        Err(PolicyError::at(policy.line, format!("the plugin has no tool `{name}`{advice}")))
    }

    pub fn enabled(&self, tool: &str) -> bool {
        self.setting(tool, |policy| policy.enabled).unwrap_or(true)
    }

    pub fn approval(&self, tool: &str) -> Option<Asking> {
        self.setting(tool, |policy| policy.approval)
    }

    /// Whether the operator has said that the tool changes nothing.
    pub fn is_read_only(&self, tool: &str) -> bool {
        self.setting(tool, |policy| policy.read_only).unwrap_or(false)
    }

    pub fn preapproved(&self, tool: &str) -> Option<&Schema> {
        self.setting(tool, |policy| policy.preapproved.as_ref())
    }

    /// Whether some of the tool's calls can make changes without a person's yes, even under the guard.
    #[cfg(feature = "cli")]
    pub fn is_exempt(&self, tool: &str) -> bool {
        self.approval(tool) == Some(Asking::Never)
            || self.is_read_only(tool)
            || self.preapproved(tool).is_some()
    }

    /// A use of `read_only` or `preapproved`, with the line of its table.
    pub(super) fn first_exemption(&self) -> Option<(&'static str, usize)> {
        self.0.values().find_map(|policy| match policy {
            ToolPolicy { read_only: Some(_), line, .. } => Some(("read_only", *line)),
            ToolPolicy { preapproved: Some(_), line, .. } => Some(("preapproved", *line)),
            _ => None,
        })
    }

    /// The change to the policy that gives the tool this line.
    pub fn remedy(&self, tool: &str, line: &str) -> String {
        let is_bare = tool.chars().all(is_name_char);
        let table = format!("[tools.{}]", if is_bare { tool.into() } else { quoted(tool) });
        match self.0.get(tool) {
            Some(_) => format!("under {table}, set:\n{line}"),
            None => format!("add:\n{table}\n{line}"),
        }
    }

    pub fn description(&self, tool: &str) -> Option<&str> {
        self.setting(tool, |policy| policy.description.as_deref())
    }

    pub fn arguments(&self, tool: &str) -> Option<&Schema> {
        self.setting(tool, |policy| policy.arguments.as_ref())
    }

    fn setting<'a, T>(
        &'a self,
        tool: &str,
        get: impl Fn(&'a ToolPolicy) -> Option<T>,
    ) -> Option<T> {
        [tool, EVERY_TOOL].into_iter().filter_map(|name| self.0.get(name)).find_map(get)
    }
}

fn argument_rules(item: Item<'_>) -> Result<Schema> {
    check_keywords(item)?;
    let schema = Schema::new(to_json(item)?);
    schema.check(&mut 0).map_err(|fault| item.fault(fault))?;
    Ok(schema)
}

/// A validator skips keywords that it does not know, so a misspelt rule would allow everything.
fn check_keywords(schema: Item<'_>) -> Result<()> {
    if schema.value.is_bool() {
        return Ok(());
    }
    if schema.value.is_array() {
        return schema.list()?.try_for_each(check_keywords);
    }
    for entry in schema.entries()? {
        if KEYWORDS_WITH_SCHEMAS.contains(&entry.key) {
            if Keyword::of(entry.key).is_some_and(|keyword| keyword.is_map) {
                entry.entries()?.try_for_each(check_keywords)?;
            } else {
                check_keywords(entry)?;
            }
        } else if entry.key == "format" {
            return Err(entry.fault("is only a note in JSON Schema; write a `pattern` instead"));
        } else if !KEYWORDS_WITH_VALUES.contains(&entry.key) {
            let known = [KEYWORDS_WITH_SCHEMAS, KEYWORDS_WITH_VALUES];
            return Err(entry.unknown("schema keyword", &known.concat()));
        }
    }
    Ok(())
}

fn to_json(item: Item<'_>) -> Result<Value> {
    let number = |number: Option<Number>| {
        number.map(Value::Number).ok_or_else(|| item.fault("is not a number that JSON can hold"))
    };
    match item.value {
        DeValue::String(text) => Ok(text.as_ref().into()),
        DeValue::Boolean(flag) => Ok((*flag).into()),
        DeValue::Datetime(time) => Ok(time.to_string().into()),
        DeValue::Integer(n) => {
            number(i128::from_str_radix(n.as_str(), n.radix()).ok().and_then(Number::from_i128))
        }
        DeValue::Float(n) => number(n.as_str().parse().ok().and_then(Number::from_f64)),
        DeValue::Array(_) => item.list()?.map(to_json).collect(),
        DeValue::Table(_) => {
            item.entries()?.map(|entry| Ok((entry.key, to_json(entry)?))).collect()
        }
    }
}
