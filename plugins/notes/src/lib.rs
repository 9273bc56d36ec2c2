//! Notes that last between calls, in the plugin's private state.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Error, Result, tool};

const FILE: &str = "/state/notes.json";

type Notes = BTreeMap<String, String>;

/// Saves a note for later conversations. A note with the same title is replaced.
#[tool(
    example = r#"{"title": "supplier", "text": "Umbrellas take five days to arrive."}"#,
    policy = include_str!("../../../policies/notes.toml")
)]
fn save_note(
    /// A short name to find it by.
    #[schemars(length(min = 1, max = 200))]
    title: String,
    /// What to remember.
    text: String,
) -> Result<&'static str> {
    let mut notes = load()?;
    let replaced = notes.insert(title, text).is_some();
    store(&notes).map(|()| if replaced { "replaced" } else { "saved" })
}

/// Returns the text that was saved under a title.
#[tool(effect = "read-only")]
fn read_note(
    /// The note's exact title.
    title: String,
) -> Result<String> {
    load()?.remove(&title).ok_or_else(|| missing(&title))
}

#[derive(Serialize, JsonSchema)]
struct Titles {
    titles: Vec<String>,
}

/// Lists the titles of all notes, or of those that mention a phrase.
#[tool(effect = "read-only")]
fn list_notes(
    /// A phrase to look for in titles and texts.
    query: Option<String>,
) -> Result<Titles> {
    let query = query.unwrap_or_default().to_lowercase();
    let found = load()?.into_iter().filter(|(title, text)| {
        [title, text].iter().any(|part| part.to_lowercase().contains(&query))
    });
    Ok(Titles { titles: found.map(|(title, _)| title).collect() })
}

/// Deletes one note for good.
#[tool(effect = "destructive")]
fn delete_note(
    /// The note's exact title.
    title: String,
) -> Result<&'static str> {
    let mut notes = load()?;
    notes.remove(&title).ok_or_else(|| missing(&title))?;
    store(&notes).map(|()| "deleted")
}

fn missing(title: &str) -> Error {
    Error::new("not_found", format!("there is no note `{title}`; `list_notes` has the titles"))
        .retryable()
}

fn load() -> Result<Notes> {
    if !Path::new("/state").is_dir() {
        return Err(Error::new("not_configured", "the policy has no `[state]`"));
    }
    Ok(if fs::exists(FILE)? { serde_json::from_slice(&fs::read(FILE)?)? } else { Notes::new() })
}

/// By rename, so that a call that is stopped midway loses no note.
fn store(notes: &Notes) -> Result<()> {
    let draft = format!("{FILE}.new");
    fs::write(&draft, serde_json::to_vec(notes)?)?;
    Ok(fs::rename(draft, FILE)?)
}
