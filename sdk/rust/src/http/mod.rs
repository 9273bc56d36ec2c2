//! A blocking HTTP client. The host checks each request against the policy, and adds its secrets.
//!
//! ```no_run
//! # fn example() -> toolcell_sdk::Result<()> {
//! use toolcell_sdk::http;
//!
//! let reply = http::get("https://api.example.com/items").query("q", "tea").send()?;
//! let names: Vec<String> = reply.error_for_status()?.json()?;
//! # Ok(()) }
//! ```

mod wasi;

use encoding_rs::{Encoding, UTF_8};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::finite::to_json;
use crate::{Error, Result, exact};

/// How much of a failed reply is put in its error.
const MAX_REASON_CHARS: usize = 1000;

/// Starts a GET request.
pub fn get(url: impl Into<String>) -> Request {
    request("GET", url)
}

/// Starts a POST request.
pub fn post(url: impl Into<String>) -> Request {
    request("POST", url)
}

/// Starts a request with any method.
pub fn request(method: &str, url: impl Into<String>) -> Request {
    let mut url = url.into();
    url.truncate(url.find('#').unwrap_or(url.len()));
    Request { method: method.to_ascii_uppercase(), url, headers: Vec::new(), body: Ok(Vec::new()) }
}

/// A request that has not been sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: Result<Vec<u8>>,
}

impl Request {
    /// Adds a parameter to the URL, encoded.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.url.push(if self.url.contains('?') { '&' } else { '?' });
        let start = self.url.len();
        form_urlencoded::Serializer::for_suffix(&mut self.url, start)
            .append_pair(name, &value.to_string());
        self
    }

    /// Sets a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { body: Ok(bytes.into()), ..self }
    }

    /// Sets the body to this value as JSON.
    pub fn json(self, value: &impl Serialize) -> Self {
        let body = to_json(value).map(String::into_bytes).map_err(Error::from);
        Self { body, ..self }.header("content-type", "application/json")
    }

    /// Sends it, and reads the whole reply, whatever its status. Redirects are not followed.
    ///
    /// The error is `unreachable` and retryable, or `outcome_unknown` and not if a request other
    /// than GET or HEAD may have arrived.
    pub fn send(mut self) -> Result<Response> {
        if !cfg!(target_arch = "wasm32") {
            return Err(Error::new("unreachable", "HTTP works only in a built plugin"));
        }
        if !self.headers.iter().any(|(name, _)| name == "user-agent") {
            self = self.header("user-agent", "toolcell-plugin");
        }
        wasi::send(&self)
    }

    fn only_reads(&self) -> bool {
        self.method == "GET" || self.method == "HEAD"
    }
}

/// A whole reply.
#[derive(Clone, Debug)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The bytes.
    pub body: Vec<u8>,
    only_read: bool,
}

impl Response {
    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(other, _)| other.eq_ignore_ascii_case(name))
            .map(|(_, value)| &**value)
    }

    /// The body as UTF-8 if it is that, or else by its byte order mark or `Content-Type`.
    pub fn text(&self) -> String {
        // UTF-8 is often labelled as something else.
        let labelled = self.charset().filter(|_| str::from_utf8(&self.body).is_err());
        labelled.unwrap_or(UTF_8).decode(&self.body).0.into_owned()
    }

    fn charset(&self) -> Option<&'static Encoding> {
        let kind = self.header("content-type")?.to_ascii_lowercase();
        let label = kind.split_once("charset=")?.1.split(';').next()?;
        Encoding::for_label_no_replacement(label.trim_matches(['"', ' ']).as_bytes())
    }

    /// The body as JSON. The error is `bad_response`, also for an integer that `T` would round.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        exact::from_str(&self.text(), exact::Source::Reply).map_err(|error| {
            Error::new("bad_response", format!("the service's reply is not as expected: {error}"))
        })
    }

    /// The reply if its status is 2xx, else `unauthorized`, `not_found`, `rate_limited`,
    /// `unavailable`, `outcome_unknown` or `request_refused`, with the start of the body.
    pub fn error_for_status(self) -> Result<Self> {
        let (code, what, retryable) = match self.status {
            200..300 => return Ok(self),
            // This is how a form says that it is done.
            302 | 303 if !self.only_read => {
                ("outcome_unknown", "redirected, and may have acted on the request", false)
            }
            // Other arguments, or a wait, can mend these.
            400 | 409 | 412..=414 | 416 | 422 | 423 | 425 | 428 => {
                ("request_refused", "refused the request", true)
            }
            401 | 403 => ("unauthorized", "refused access", false),
            404 | 410 => ("not_found", "has no such thing", false),
            429 => ("rate_limited", "has had too many requests; try later", true),
            408 | 500.. if self.only_read => ("unavailable", "failed; try later", true),
            408 | 500.. => ("outcome_unknown", "failed, and may have acted on the request", false),
            _ => ("request_refused", "refused the request", false),
        };
        let mut message = format!("the service {what} (HTTP {})", self.status);
        let reason = self.reason();
        if !reason.is_empty() {
            message += &format!(": {reason}");
        }
        Err(Error { retryable, ..Error::new(code, message) })
    }

    /// What the service says of a failure, on one line of bounded length.
    fn reason(&self) -> String {
        let mut said = String::new();
        for name in ["retry-after", "location"] {
            if let Some(value) = self.header(name) {
                said += &format!("[{name}: {value}] ");
            }
        }
        said += &self.text();
        let words: Vec<_> = said.split_whitespace().take(MAX_REASON_CHARS).collect();
        let line = words.join(" ");
        match line.char_indices().nth(MAX_REASON_CHARS) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    }
}
