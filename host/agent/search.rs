//! Two tools that stand for a long list: one finds tools, and one calls them.

use bm25::{Document, SearchEngine, SearchEngineBuilder, Tokenizer};
use rust_stemmers::{Algorithm, Stemmer};
use serde_json::{Value, json};
use unicode_segmentation::UnicodeSegmentation;

use super::coerce::decode_nested;
use crate::tool::text::clip;
use crate::tool::{ErrorCode, Format, Tool, ToolError};

pub(super) const SEARCH: &str = "toolcell__search_tools";
pub(super) const CALL: &str = "toolcell__call_tool";
const DEFAULT_MATCHES: u64 = 5;
const MAX_MATCHES: u64 = 20;

pub(super) fn tools(count: usize) -> [Tool; 2] {
    let description = format!(
        "Finds which of the {count} available tools suit a task, with their parameters. Search before you say that you cannot do something."
    );
    let parameters = json!({
        "query": {"type": "string", "description": "Keywords for what the tool should do."},
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_MATCHES},
    });
    [Tool::built_in(SEARCH, &description, parameters, &["query"]), call_tool()]
}

fn call_tool() -> Tool {
    let parameters = json!({"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}});
    Tool::built_in(
        CALL,
        &format!("Calls a tool that {SEARCH} found."),
        parameters,
        &["name", "arguments"],
    )
}

/// The tool and arguments inside a call to [`CALL`].
pub(super) fn inner_call(arguments: &Value) -> Result<(String, Value), ToolError> {
    let mut outer = decode_nested(arguments.clone(), &call_tool().input_schema);
    let name = outer["name"]
        .as_str()
        .ok_or_else(|| invalid("`name` is required, as a string"))?
        .to_owned();
    Ok((name, outer.get_mut("arguments").map_or_else(|| json!({}), Value::take)))
}

fn invalid(message: &str) -> ToolError {
    ToolError::retryable(ErrorCode::INVALID_ARGUMENTS, message)
}

pub(super) struct Index(SearchEngine<usize, u32, Terms>);

impl Index {
    pub fn new(tools: &[Tool]) -> Self {
        let documents = tools.iter().enumerate().map(|(position, tool)| {
            let parameters = tool.input_schema["properties"].as_object().into_iter().flatten();
            let parameters = parameters
                .flat_map(|(name, schema)| [name, schema["description"].as_str().unwrap_or("")]);
            // The name counts twice.
            let parts = [&*tool.name, &tool.name, &tool.plugin, &tool.description]
                .into_iter()
                .chain(parameters);
            Document::new(position, parts.collect::<Vec<_>>().join("\n"))
        });
        Self(SearchEngineBuilder::with_tokenizer_and_documents(Terms, documents).build())
    }

    pub fn search(&self, arguments: &Value, tools: &[Tool]) -> Result<String, ToolError> {
        let query = arguments["query"]
            .as_str()
            .ok_or_else(|| invalid("`query` is required, as a string"))?;
        let limit = arguments["limit"].as_u64().unwrap_or(DEFAULT_MATCHES).clamp(1, MAX_MATCHES);
        let mut found = self.0.search(&clip(query, 1024), None);
        // Equal scores come in no fixed order, and a tool that is asked for by name comes first.
        let is_named = |position: usize| tools[position].name == query.trim();
        found.sort_by(|a, b| {
            let (first, second) = (a.document.id, b.document.id);
            is_named(second)
                .cmp(&is_named(first))
                .then(b.score.total_cmp(&a.score))
                .then(first.cmp(&second))
        });
        if found.is_empty() {
            return Ok("No tool matches. Try other keywords, or English ones.".into());
        }
        let found = found
            .iter()
            .take(limit as usize)
            .map(|hit| tools[hit.document.id].declaration(Format::Anthropic));
        Ok(json!({"tools": found.collect::<Value>()}).to_string())
    }
}

/// Stemmed words. Chinese and Japanese have no spaces, so they give each character and each pair.
struct Terms;

impl Tokenizer for Terms {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let stemmer = Stemmer::create(Algorithm::English);
        let text = part_identifiers(text).to_lowercase();
        let (mut terms, mut previous) = (Vec::new(), None);
        for (start, word) in text.unicode_word_indices() {
            terms.push(stemmer.stem(word).into_owned());
            let is_ideograph = word.chars().count() == 1 && word.len() >= 3;
            if let Some((before, end)) = previous.filter(|&(_, end)| is_ideograph && end == start) {
                terms.push(text[before..end + word.len()].to_owned());
            }
            previous = is_ideograph.then_some((start, start + word.len()));
        }
        terms
    }
}

/// `get_weather` and `getWeather` are both two words.
fn part_identifiers(text: &str) -> String {
    let (mut parted, mut previous) = (String::new(), ' ');
    for c in text.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            parted.push(' ');
        }
        parted.push(if c == '_' { ' ' } else { c });
        previous = c;
    }
    parted
}
