//! A list of tools that can be searched by keywords.

use std::sync::OnceLock;

use bm25::{Document, SearchEngine, SearchEngineBuilder, Tokenizer};
use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

use super::Tool;
use super::text::clip;

/// Its documents are named by their tools' positions.
type Index = SearchEngine<usize, u32, Terms>;

pub(crate) struct Catalog {
    tools: Vec<Tool>,
    /// Built by the first search.
    index: OnceLock<Index>,
}

impl Catalog {
    pub fn new(tools: Vec<Tool>) -> Self {
        Self { tools, index: OnceLock::new() }
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// The tools that suit `query`, the best first.
    pub fn search(&self, query: &str, limit: usize) -> Vec<&Tool> {
        let index = self.index.get_or_init(|| build_index(&self.tools));
        let mut found = index.search(&clip(query, 1024), None);
        // Equal scores come in no fixed order, and a tool that is asked for by name comes first.
        let is_named = |position: usize| self.tools[position].name == query.trim();
        found.sort_by(|a, b| {
            let (first, second) = (a.document.id, b.document.id);
            is_named(second)
                .cmp(&is_named(first))
                .then(b.score.total_cmp(&a.score))
                .then(first.cmp(&second))
        });
        found.iter().take(limit).map(|hit| &self.tools[hit.document.id]).collect()
    }
}

fn build_index(tools: &[Tool]) -> Index {
    let documents = tools.iter().enumerate().map(|(position, tool)| {
        // The name counts twice.
        let mut parts = vec![&*tool.name, &tool.name, &tool.plugin, &tool.description];
        for (name, schema) in tool.input_schema["properties"].as_object().into_iter().flatten() {
            parts.extend([name, schema["description"].as_str().unwrap_or("")]);
        }
        Document::new(position, parts.join("\n"))
    });
    SearchEngineBuilder::with_tokenizer_and_documents(Terms, documents).build()
}

/// Stemmed words. Chinese and Japanese have no spaces, so they give each character and each pair.
struct Terms;

impl Tokenizer for Terms {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let stemmer = Stemmer::create(Algorithm::English);
        let text = split_identifiers(text).to_lowercase();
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
fn split_identifiers(text: &str) -> String {
    let (mut split, mut previous) = (String::new(), ' ');
    for c in text.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            split.push(' ');
        }
        split.push(if c == '_' { ' ' } else { c });
        previous = c;
    }
    split
}
