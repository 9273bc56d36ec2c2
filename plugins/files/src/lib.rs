//! Lists, reads, searches and writes files in the granted folders.

mod paths;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Result, tool};

use self::paths::{explain, resolve, walk};

const MAX_ENTRIES: usize = 500;
const MAX_MATCHES: usize = 100;
const MAX_LINE_CHARS: usize = 300;
const MAX_READ_BYTES: usize = 1 << 20;
const MAX_SEARCHED_BYTES: u64 = 16 << 20;

#[derive(Serialize, JsonSchema)]
struct Listing {
    entries: Vec<Entry>,
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    /// A folder's ends with a slash.
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
}

/// Lists the files and subfolders in a folder, with their sizes.
#[tool(effect = "read-only", example = "{}", policy = include_str!("../../../policies/files.toml"))]
fn list_files(
    /// The folder; every granted folder if left out.
    path: Option<String>,
    /// Whether to go into subfolders.
    #[serde(default)]
    recursive: bool,
) -> Result<Listing> {
    let found = walk(path.as_deref(), if recursive { usize::MAX } else { 1 })?;
    let mut entries =
        found.filter(|entry| entry.depth() > 0 || !entry.file_type().is_dir()).map(|entry| {
            let is_folder = entry.file_type().is_dir();
            Entry {
                path: format!("{}{}", entry.path().display(), if is_folder { "/" } else { "" }),
                bytes: entry.metadata().ok().filter(|_| !is_folder).map(|metadata| metadata.len()),
            }
        });
    Ok(Listing {
        entries: entries.by_ref().take(MAX_ENTRIES).collect(),
        truncated: entries.next().is_some(),
    })
}

/// Reads a text file, or some of its lines.
#[tool(effect = "read-only", example = r#"{"path": "welcome.txt"}"#)]
fn read_file(
    /// The file. A relative path starts in the first granted folder.
    path: String,
    /// The line to start at, counted from 1.
    #[schemars(range(min = 1))]
    first_line: Option<usize>,
    /// How many lines to read; 2000 if left out.
    #[schemars(range(min = 1))]
    max_lines: Option<usize>,
) -> Result<String> {
    let path = resolve(&path)?;
    let mut file = BufReader::new(File::open(&path).map_err(explain(&path))?);
    let (first, mut text) = (first_line.unwrap_or(1), String::new());
    for line in 1.. {
        if file.fill_buf().map_err(explain(&path))?.is_empty() {
            break;
        } else if line < first {
            file.skip_until(b'\n')?;
        } else if line - first < max_lines.unwrap_or(2000) && text.len() < MAX_READ_BYTES {
            file.read_line(&mut text).map_err(explain(&path))?;
        } else {
            text += &format!("[The file goes on; read from first_line {line}]");
            break;
        }
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}

#[derive(Serialize, JsonSchema)]
struct Matches {
    matches: Vec<Match>,
    truncated: bool,
    /// Files that are not UTF-8 text, or are over 16 MiB.
    files_skipped: usize,
}

#[derive(Serialize, JsonSchema)]
struct Match {
    path: String,
    line: usize,
    text: String,
}

/// Finds the lines that hold a phrase, in upper or lower case, in all text files under a folder.
#[tool(effect = "read-only", example = r#"{"query": "invoice"}"#)]
fn search_files(
    /// The exact phrase.
    #[schemars(length(min = 1))]
    query: String,
    /// The folder or file to search; every granted folder if left out.
    path: Option<String>,
) -> Result<Matches> {
    let (query, mut found) =
        (query.to_lowercase(), Matches { matches: Vec::new(), truncated: false, files_skipped: 0 });
    for entry in walk(path.as_deref(), usize::MAX)?.filter(|entry| entry.file_type().is_file()) {
        let fits = entry.metadata().is_ok_and(|metadata| metadata.len() <= MAX_SEARCHED_BYTES);
        let Some(Ok(text)) = fits.then(|| fs::read_to_string(entry.path())) else {
            found.files_skipped += 1;
            continue;
        };
        for (text, line) in
            text.lines().zip(1..).filter(|(text, _)| text.to_lowercase().contains(&query))
        {
            if found.matches.len() == MAX_MATCHES {
                return Ok(Matches { truncated: true, ..found });
            }
            let text = text.trim().chars().take(MAX_LINE_CHARS).collect();
            found.matches.push(Match { path: entry.path().display().to_string(), line, text });
        }
    }
    Ok(found)
}

/// Creates a text file and the folders that lead to it, or replaces one if told to.
#[tool(example = r#"{"path": "plans/today.md", "content": "Order umbrellas."}"#)]
fn write_file(
    /// Where to write. A relative path starts in the first granted folder.
    path: String,
    /// The file's whole text.
    content: String,
    /// Whether to replace a file that exists.
    #[serde(default)]
    overwrite: bool,
) -> Result<String> {
    let path = resolve(&path)?;
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(explain(&path))?;
    // In place: WASI could not give a new file the old one's permissions.
    let file = if overwrite { File::create(&path) } else { File::create_new(&path) };
    file.and_then(|mut file| file.write_all(content.as_bytes())).map_err(explain(&path))?;
    Ok(format!("wrote {} bytes to {}", content.len(), path.display()))
}
