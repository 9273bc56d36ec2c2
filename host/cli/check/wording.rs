//! Whether a tool's text tells a model enough, and hides nothing from a person.

use std::collections::HashSet;

use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::finding::Finding::{self, Error, Warning};
use crate::Tool;
use crate::printable::is_invisible;
use crate::tool::manifest::DeclaredTool;

/// Words that say nothing of what one tool does.
const FILLER: &str = "a an and any data description do does fixme for function helper helpful is it of \
    some something stuff tbd that the thing things this to todo tool use useful various";
const MIN_TELLING_WORDS: usize = 2;
/// The share of their words that two descriptions must have in common to be near-copies.
const NEAR_COPY: f64 = 0.8;

pub(super) fn check(tool: &DeclaredTool, description: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    let empty = words(&format!("{FILLER} {}", tool.name));
    if description.trim().is_empty() {
        findings.push(Error("it has no description".into()));
    } else if words(description).difference(&empty).count() < MIN_TELLING_WORDS {
        findings
            .push(Warning("its description is vague; say what it does and when to use it".into()));
    }
    findings.extend(hidden_text("its description", description));
    let schemas = [Some(&tool.input), tool.output.as_ref()].into_iter().flatten();
    let values = schemas
        .map(|schema| ("its schema", &*schema.value))
        .chain(tool.examples.iter().map(|example| ("an example", example)));
    findings.extend(values.filter_map(|(place, value)| hidden_in_json(place, value)));
    findings
}

pub(super) fn hidden_text(place: &str, text: &str) -> Option<Finding> {
    let hidden =
        text.chars().find(|&c| is_invisible(c) || (c.is_control() && !"\n\r\t".contains(c)))?;
    Some(Error(format!("{place} holds the invisible character U+{:04X}", u32::from(hidden))))
}

fn hidden_in_json(place: &str, value: &Value) -> Option<Finding> {
    match value {
        Value::String(text) => hidden_text(place, text),
        Value::Array(items) => items.iter().find_map(|item| hidden_in_json(place, item)),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            hidden_text(place, key).or_else(|| hidden_in_json(place, field))
        }),
        _ => None,
    }
}

/// Each tool that a model could not tell from an earlier one.
pub(super) fn look_alikes(tools: &[Tool]) -> Vec<Finding> {
    let sets: Vec<_> = tools.iter().map(|tool| words(&tool.description)).collect();
    let findings = tools.iter().enumerate().filter_map(|(position, tool)| {
        let ours = &sets[position];
        let is_near = |theirs: &HashSet<String>| {
            ours.intersection(theirs).count() as f64
                >= NEAR_COPY * ours.len().max(theirs.len()).max(1) as f64
        };
        let other = &tools[sets[..position].iter().position(is_near)?];
        Some(Warning(format!(
            "{}: {}: its description is a near-copy of that of `{}`",
            tool.plugin, tool.own_name, other.name
        )))
    });
    findings.collect()
}

/// A Chinese character counts as a word.
fn words(text: &str) -> HashSet<String> {
    let text = text.to_lowercase().replace('_', " ");
    text.unicode_words().map(|word| word.trim_end_matches('s').to_owned()).collect()
}
