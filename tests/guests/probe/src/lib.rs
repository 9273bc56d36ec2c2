//! Uses each part of the SDK. The Python and JavaScript probes have the same tools.

mod values;

use std::hash::{BuildHasher, RandomState};
use std::time::{Instant, SystemTime};

use serde_json::json;
use toolcell_sdk::{Blob, Error, Result, http, setting, tool, tools};

/// Sends a request, and returns the reply's text.
#[tool(example = r#"{"method": "GET", "url": "https://a.test"}"#, policy = "[state]\n")]
fn send(method: String, url: String, text: Option<String>) -> Result<String> {
    let request = http::request(&method, url)
        .query("q", "西 &")
        .header("X-Word", setting("WORD").unwrap_or_default());
    let reply = text
        .into_iter()
        .fold(request, |request, text| request.json(&json!({"text": text})))
        .send()?;
    Ok(reply.error_for_status()?.text())
}

/// Returns a page with readings of the clocks and random numbers.
#[tool(effect = "read-only")]
fn gather(url: String) -> Result<String> {
    let start = Instant::now();
    let page = http::get(url).send()?.text();
    Ok(format!(
        "{page} {:?} {:?} {}",
        SystemTime::now(),
        start.elapsed(),
        RandomState::new().hash_one(0)
    ))
}

/// Returns JSON that is not ASCII.
#[tool(effect = "read-only")]
fn greeting() -> Vec<&'static str> {
    vec!["你好"]
}

/// Returns bytes.
#[tool(effect = "read-only")]
fn picture() -> Blob {
    Blob { media_type: "image/png".into(), bytes: vec![1, 2, 3] }
}

/// Fails, on purpose or not.
#[tool(effect = "destructive")]
fn fail(on_purpose: bool) -> Result<()> {
    Err(if on_purpose {
        Error::new("out_of_stock", "没有").retryable()
    } else {
        "a surprise".into()
    })
}

/// Adds two integers.
#[tool(effect = "read-only")]
fn add(a: i32, b: i32) -> String {
    (a + b).to_string()
}

/// Calls these tools at once, each with the JSON in `arguments`.
#[tool(effect = "read-only")]
fn relay(names: Vec<String>, arguments: String) -> Result<Vec<serde_json::Value>> {
    let arguments: serde_json::Value = arguments.parse()?;
    let started = names.iter().map(|name| tools::start(name, &arguments));
    let calls = started.collect::<Result<Vec<_>>>()?;
    let result = |call: tools::Call| {
        let output = call.wait()?;
        Ok(output.json().unwrap_or_else(|_| output.text().into()))
    };
    calls.into_iter().map(result).collect()
}

/// Names the tools that it may call, each with its required parameters.
#[tool(effect = "read-only")]
fn callable() -> Result<serde_json::Map<String, serde_json::Value>> {
    let entry = |tool: tools::Tool| {
        Ok((tool.name, tool.input_schema.parse::<serde_json::Value>()?["required"].take()))
    };
    tools::list().into_iter().map(entry).collect()
}
