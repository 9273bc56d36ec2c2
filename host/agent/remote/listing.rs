//! The names of a server's models.

use std::time::Duration;

use serde_json::Value;

use super::fault::Fault;
use super::wire::{items, text};
use super::{RemoteModel, reply};
use crate::tool::text::clip;

/// A server may never stop promising more.
const MAX_PAGES: usize = 50;
const MAX_PER_PAGE: usize = 2000;
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);

impl RemoteModel {
    pub(super) async fn model_names(&self) -> Result<Vec<String>, Fault> {
        let (mut names, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let mut url = self.url(&["models".into()]);
            if let Some(pair) = &cursor {
                url.query_pairs_mut().extend_pairs([pair]);
            }
            let request = self.http.get(url).timeout(PAGE_TIMEOUT);
            let page = reply::whole(reply::open(request, self.idle_timeout).await?).await?;
            let next = next_page(&page);
            if next.is_some() && next == cursor {
                break;
            }
            names.extend(names_in(&page));
            if next.is_none() {
                break;
            }
            cursor = next;
        }
        Ok(names)
    }
}

fn names_in(page: &Value) -> impl Iterator<Item = String> {
    let models = items(page.get("data").unwrap_or(&page["models"])).iter();
    // Anthropic goes on listing those that can no longer be used.
    let usable = models.filter(|model| model["lifecycle"] != "retired");
    let names = usable.filter_map(|model| model["id"].as_str().or(model["name"].as_str()));
    names.take(MAX_PER_PAGE).map(|name| clip(name.trim_start_matches("models/"), 200).into_owned())
}

/// The query parameter for the next page, as Anthropic or Gemini has it.
fn next_page(page: &Value) -> Option<(&'static str, String)> {
    let (parameter, cursor) = if page["has_more"] == true {
        ("after_id", text(&page["last_id"]))
    } else {
        ("pageToken", text(&page["nextPageToken"]))
    };
    (!cursor.is_empty()).then(|| (parameter, cursor.into()))
}
