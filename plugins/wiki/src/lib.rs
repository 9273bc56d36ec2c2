//! Searches Wikipedia, or any MediaWiki with the TextExtracts extension.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcell_sdk::{Error, Result, http, setting, tool};

const MAX_REASON_CHARS: usize = 1000;

#[derive(Serialize, JsonSchema)]
struct Found {
    articles: Vec<Article>,
}

#[derive(Serialize, JsonSchema)]
struct Article {
    title: String,
    url: String,
    summary: String,
}

#[derive(Deserialize)]
struct Reply {
    /// Left out when nothing matches.
    query: Option<Pages>,
    error: Option<Fault>,
}

#[derive(Deserialize)]
struct Pages {
    #[serde(default)]
    pages: Vec<Page>,
}

#[derive(Deserialize)]
struct Page {
    /// Its rank; pages do not come in that order.
    index: u32,
    title: String,
    fullurl: String,
    #[serde(default)]
    extract: String,
}

#[derive(Deserialize)]
struct Fault {
    code: String,
    info: String,
}

/// Searches Wikipedia, and returns the opening of each article that matches best.
#[tool(
    effect = "read-only",
    example = r#"{"query": "西湖", "language": "zh"}"#,
    policy = include_str!("../../../policies/wiki.toml")
)]
fn search_wiki(
    /// Words to search for, in the wiki's language.
    #[schemars(length(min = 1, max = 300))]
    query: String,
    /// The wiki's language code, such as de or zh. English if left out.
    #[schemars(regex(pattern = "^[a-z]{2,12}(-[a-z]{2,12}){0,2}$"))]
    language: Option<String>,
    /// How many articles to return; 3 if left out.
    #[schemars(range(min = 1, max = 10))]
    limit: Option<u8>,
) -> Result<Found> {
    let url = setting("WIKI_URL").unwrap_or("https://{language}.wikipedia.org/w/api.php".into());
    let fixed = "action=query&format=json&formatversion=2&generator=search&prop=extracts%7Cinfo&inprop=url&exintro=1&explaintext=1&exchars=1000";
    let request = http::get(format!(
        "{}?{fixed}",
        url.replace("{language}", language.as_deref().unwrap_or("en"))
    ))
    .query("gsrsearch", query)
    .query("gsrlimit", limit.unwrap_or(3))
    .header("user-agent", user_agent());
    let response = request.send()?;
    // Wikipedia redirects a language that it does not have.
    if (300..400).contains(&response.status) {
        return Err(
            Error::new("unknown_language", "there is no wiki under this language code").retryable()
        );
    }
    let reply: Reply = response.error_for_status()?.json()?;
    if let Some(fault) = reply.error {
        return Err(explain(&fault));
    }
    let mut pages = reply.query.map(|query| query.pages).unwrap_or_default();
    pages.sort_by_key(|page| page.index);
    let articles = pages.into_iter().map(|page| Article {
        title: page.title,
        url: page.fullurl,
        summary: page.extract,
    });
    Ok(Found { articles: articles.collect() })
}

/// In Wikimedia's format. It allows far fewer requests to a client that names no operator.
fn user_agent() -> String {
    let client = concat!("toolcell-wiki/", env!("CARGO_PKG_VERSION"));
    match setting("WIKI_CONTACT").unwrap_or_default().trim() {
        "" => client.into(),
        contact => format!("{client} ({contact})"),
    }
}

/// MediaWiki reports its failures with the status 200.
fn explain(fault: &Fault) -> Error {
    let reason: String = fault.info.chars().take(MAX_REASON_CHARS).collect();
    match fault.code.as_str() {
        "ratelimited" => Error::new("rate_limited", reason).retryable(),
        "maxlag" | "cirrussearch-too-busy-error" | "cirrussearch-backend-error" => {
            Error::new("unavailable", reason).retryable()
        }
        code if code.starts_with("internal_api_error") => {
            Error::new("unavailable", reason).retryable()
        }
        "readapidenied" => Error::new("unauthorized", reason),
        // The rest of the request is fixed, so it is the query that the wiki objects to.
        _ => Error::new("request_refused", reason).retryable(),
    }
}
