//! Numbers and other values, on their way in and out.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use toolcell_sdk::{Result, http, tool};

/// Returns an integer.
#[tool(effect = "read-only")]
fn echo_integer(n: i128) -> Vec<i128> {
    vec![n]
}

/// Returns a float.
#[tool(effect = "read-only")]
fn echo_float(n: f64) -> Vec<f64> {
    vec![n]
}

/// Returns the number that a text spells, or posts it.
#[tool]
fn parse_float(text: String, url: Option<String>) -> Result<Vec<Option<f64>>> {
    let numbers = vec![None, Some(text.parse()?)];
    if let Some(url) = url {
        http::post(url).json(&numbers).send()?;
    }
    Ok(numbers)
}

/// Returns the JSON at an address.
#[tool(effect = "read-only")]
fn get_json(url: String) -> Result<Value> {
    http::get(url).send()?.json()
}

#[derive(Serialize, JsonSchema)]
struct Assortment {
    large: u64,
    tags: BTreeSet<char>,
    pair: (i32, String),
    counts: BTreeMap<String, u8>,
    nothing: Option<f32>,
    address: Ipv4Addr,
    wait: Duration,
}

/// Returns values that JSON has no type for.
#[tool(effect = "read-only")]
fn assortment() -> Assortment {
    Assortment {
        large: u64::MAX,
        tags: ['a'].into(),
        pair: (1, "b".into()),
        counts: [("c".into(), 2)].into(),
        nothing: None,
        address: Ipv4Addr::LOCALHOST,
        wait: Duration::from_millis(1500),
    }
}
