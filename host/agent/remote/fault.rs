//! Why a request failed, and whether sending it again can help.

use std::time::Duration;

use http::HeaderMap;
use serde_json::Value;

use super::wire::text;
use crate::tool::text::with_causes;

/// Words that mark an error as one of billing, which no retry mends though its status may be 429.
const BILLING: [&str; 7] = [
    "insufficient_quota",
    "billing_",
    "_billing",
    "insufficient balance",
    "credit balance",
    "insufficient credits",
    "exceeded_current_quota",
];
/// Words in an error's kind that mark it as permanent, where there is no status to go by.
const PERMANENT: [&str; 10] = [
    "invalid",
    "bad_request",
    "badrequest",
    "auth",
    "permission",
    "not_found",
    "too_large",
    "context",
    "policy",
    "filter",
];

/// One failed request to a model's server.
#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    /// What the server did, such as "answered 500: …". It may hold the key.
    pub what: String,
    /// The whole error in lower case, with its codes and what a gateway has wrapped.
    pub details: String,
    /// The server itself called it an error, as opposed to a reply that broke down.
    pub is_the_servers_word: bool,
    pub kind: Kind,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Transient,
    Permanent,
    Unreachable,
}

impl Fault {
    pub fn transient(what: impl Into<String>) -> Self {
        let what: String = what.into();
        let details = what.to_lowercase();
        Self {
            what,
            details,
            is_the_servers_word: false,
            kind: Kind::Transient,
            status: None,
            retry_after: None,
        }
    }

    pub fn permanent(what: impl Into<String>) -> Self {
        Self { kind: Kind::Permanent, ..Self::transient(what) }
    }

    /// A reply whose reason for ending says that it must not be used.
    pub fn ended_with(reason: &str) -> Self {
        Self::transient(format!("ended its reply with `{reason}`"))
    }

    pub fn unfinished() -> Self {
        Self::transient("closed its reply before the end")
    }

    pub fn too_slow(to: &str, limit: Duration) -> Self {
        Self::transient(format!("did not {to} within {}", humantime::format_duration(limit)))
    }

    pub fn of_transport(error: reqwest::Error) -> Self {
        let (kind, what) = if error.is_connect() {
            (Kind::Unreachable, "cannot be reached")
        } else {
            (Kind::Transient, "broke off")
        };
        let causes = with_causes(&error.without_url());
        let causes = causes.rsplit_once("(Connect): ").map_or(&*causes, |(_, cause)| cause);
        Self { kind, ..Self::transient(format!("{what}: {causes}")) }
    }

    pub fn of_status(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let parsed = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body.trim()));
        let body = parsed.get(0).unwrap_or(&parsed);
        let fault = Self::new(
            Some(status),
            body.get("error").filter(|error| !error.is_null()).unwrap_or(body),
        );
        Self { retry_after: retry_after(headers).or(fault.retry_after), ..fault }
    }

    /// The error that an event, or a whole reply, holds in spite of its 200.
    pub fn inside(event: &Value) -> Option<Self> {
        let places = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        let says_something = |error: &&Value| {
            error.as_str().is_some_and(|text| !text.is_empty())
                || error.as_object().is_some_and(|fields| !fields.is_empty())
        };
        let error = places
            .into_iter()
            .find(says_something)
            .or(Some(event).filter(|_| event["type"] == "error" || event["object"] == "error"))?;
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        Some(Self::new(
            code.filter(|code| (400..600).contains(code)).map(|code| code as u16),
            error,
        ))
    }

    fn new(status: Option<u16>, error: &Value) -> Self {
        let message = error.as_str().or(error["message"].as_str()).or(error["detail"].as_str());
        let message = message.map_or_else(|| error.to_string(), str::to_owned);
        let kinds = ["type", "code", "status"]
            .map(|key| error[key].as_str().unwrap_or(""))
            .join(" ")
            .to_lowercase();
        let everything = format!("{kinds} {}", message.to_lowercase());
        let is_transient = match status {
            Some(status) => matches!(status, 408 | 409 | 429 | 500..),
            None => !PERMANENT.iter().any(|word| kinds.contains(word)),
        };
        let is_billing = BILLING.iter().any(|word| everything.contains(word));
        let delay = error["details"]
            .as_array()
            .into_iter()
            .flatten()
            .find_map(|detail| detail["retryDelay"].as_str());
        Self {
            what: status.map_or_else(
                || format!("reported an error: {message}"),
                |status| format!("answered {status}: {message}"),
            ),
            details: format!("{everything} {}", text(&error["metadata"]["raw"]).to_lowercase()),
            is_the_servers_word: true,
            kind: if is_transient && !is_billing { Kind::Transient } else { Kind::Permanent },
            status,
            retry_after: delay.and_then(|delay| seconds(delay.trim_end_matches('s'))),
        }
    }

    /// `words` are in lower case.
    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.details.contains(word))
    }

    /// No change to the request can mend it.
    pub fn is_about_the_account(&self) -> bool {
        matches!(self.status, Some(401 | 402 | 429)) || self.mentions(&BILLING)
    }

    pub fn may_concern_images(&self) -> bool {
        let has_other_cause = self.is_over_window() || self.is_about_signed_reasoning();
        !has_other_cause
            && (matches!(self.status, Some(400 | 413 | 415 | 422)) || self.mentions(&["image"]))
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let until = |date| {
        let time = jiff::fmt::rfc2822::parse(date).ok()?.timestamp();
        Some(jiff::Timestamp::now().duration_until(time).try_into().unwrap_or_default())
    };
    let precise = header("retry-after-ms").and_then(seconds).map(|time| time / 1000);
    precise.or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| until(text))))
}
