//! Other people's components: running, inspecting, adding and granting them.

mod add;
mod grant;
mod inspect;
mod registry;
mod sync;
mod typed;
mod update;
mod wassette;
mod widening;

use serde_json::json;

use crate::support::{Project, Wat};

/// A plugin with one tool, `run`.
fn version(description: &str, policy: &str) -> Vec<u8> {
    Wat::declaring(
        json!({"tools": [{"name": "run", "description": description}], "policy": policy}),
    )
    .bytes()
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// Every file in the two folders, hidden ones too, with its digest.
fn contents(project: &Project) -> Vec<(String, String)> {
    let entries = ["plugins", "policies"]
        .into_iter()
        .flat_map(|folder| walkdir::WalkDir::new(project.path(folder)).sort_by_file_name());
    let files = entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files
        .map(|file| {
            (file.file_name().display().to_string(), digest(&std::fs::read(file.path()).unwrap()))
        })
        .collect()
}
