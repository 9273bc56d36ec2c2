//! Fetches a page, as Markdown.

mod charset;

use htmd::HtmlToMarkdown;
use mime::Mime;
use toolcell_sdk::{Error, Result, http, tool};
use url::Url;

use self::charset::Markup;

const MAX_REDIRECTS: usize = 5;

/// Fetches a web page and returns it as Markdown. Plain text and JSON are returned as they are.
#[tool(
    effect = "read-only",
    example = r#"{"url": "https://example.com/"}"#,
    policy = include_str!("../../../policies/fetch.toml")
)]
fn fetch_url(
    /// The page's whole address, with https://.
    url: String,
) -> Result<String> {
    let invalid =
        |error| Error::new("invalid_url", format!("the address is not valid: {error}")).retryable();
    let mut url = Url::parse(url.trim()).map_err(invalid)?;
    for _ in 0..=MAX_REDIRECTS {
        let reply = http::get(url.as_str())
            .header("accept", "text/html, text/*;q=0.9, */*;q=0.5")
            .send()?;
        match reply.header("location").filter(|_| (300..400).contains(&reply.status)) {
            Some(next) => url = url.join(next)?,
            // Another address may well work.
            None if matches!(reply.status, 404 | 410) => {
                return Err(
                    Error::new("not_found", format!("there is no page at {url}")).retryable()
                );
            }
            None => return Ok(format!("Source: {url}\n\n{}", page(reply)?)),
        }
    }
    Err(Error::new(
        "too_many_redirects",
        format!("the page redirects more than {MAX_REDIRECTS} times"),
    ))
}

fn page(mut reply: http::Response) -> Result<String> {
    let text = readable(&reply);
    if !(200..300).contains(&reply.status) {
        // The error quotes the start of the body, which in raw HTML is seldom the reason.
        reply.body = text.clone().unwrap_or_default().into_bytes();
        reply.headers.retain(|(name, _)| name != "content-type");
    }
    reply.error_for_status()?;
    text
}

fn readable(reply: &http::Response) -> Result<String> {
    let header = reply.header("content-type").unwrap_or_default();
    let essence = header.split(';').next().unwrap_or_default().trim();
    let kind: Mime = essence.parse().unwrap_or(mime::TEXT_HTML);
    match (
        kind.type_().as_str(),
        kind.suffix().unwrap_or(kind.subtype()).as_str(),
        kind.subtype().as_str(),
    ) {
        (.., "html" | "xhtml") => {
            let clutter =
                vec!["head", "script", "style", "noscript", "template", "svg", "nav", "footer"];
            let text = charset::decode(&reply.body, header, Markup::Html);
            Ok(HtmlToMarkdown::builder().skip_tags(clutter).build().convert(&text)?)
        }
        ("text", ..) | (_, "json" | "xml", _) => {
            Ok(charset::decode(&reply.body, header, Markup::Other))
        }
        _ => Err(Error::new("not_text", format!("the page is {}, not text", kind.essence_str()))),
    }
}
