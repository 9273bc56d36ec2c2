//! What each SDK's HTTP client makes of a service's reply.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use toolcell::{Output, ToolError, Toolbox};

use crate::support::{Project, Server, mentions};

/// A probe, and a service that gives the reply it is told to.
struct Exchange {
    toolbox: Toolbox,
    server: Server,
    next: Arc<Mutex<Option<Response>>>,
    _project: Project,
}

impl Exchange {
    async fn start(guest: &str) -> Self {
        let next = Arc::new(Mutex::new(None::<Response>));
        let reply = next.clone();
        let server = Server::start(move |_| reply.lock().unwrap().take().unwrap());
        let policy = format!("[[http]]\nurl = '{}'\nmethods = ['GET', 'POST']", server.url);
        let project = Project::with(&[guest]).policy(guest, &policy);
        Self { toolbox: project.toolbox().await, server, next, _project: project }
    }

    async fn text(&self, method: &str, reply: impl IntoResponse) -> Result<Output, ToolError> {
        *self.next.lock().unwrap() = Some(reply.into_response());
        self.toolbox.call("send", json!({"method": method, "url": self.server.url})).await
    }

    async fn json(&self, reply: impl IntoResponse) -> Result<Output, ToolError> {
        *self.next.lock().unwrap() = Some(reply.into_response());
        self.toolbox.call("get_json", json!({"url": self.server.url})).await
    }
}

async fn tells_the_reason(exchange: &Exchange) {
    for (method, status, code, retryable) in [
        ("POST", 303, "outcome_unknown", false),
        ("POST", 308, "request_refused", false),
        ("GET", 400, "request_refused", true),
        ("GET", 402, "request_refused", false),
        ("GET", 403, "unauthorized", false),
        ("POST", 405, "request_refused", false),
        ("POST", 409, "request_refused", true),
        ("POST", 413, "request_refused", true),
        ("POST", 422, "request_refused", true),
        ("GET", 503, "unavailable", true),
        ("POST", 502, "outcome_unknown", false),
    ] {
        let reply = (StatusCode::from_u16(status).unwrap(), " name must\r\n  be unique\n");
        let error = exchange.text(method, reply).await.unwrap_err();
        assert_eq!((error.error_code.as_str(), error.retryable), (code, retryable), "{error}");
        assert!(error.message.ends_with(&format!("(HTTP {status}): name must be unique")));
    }
    let long = exchange.text("GET", (StatusCode::BAD_REQUEST, "😀".repeat(100_000))).await;
    assert!(long.unwrap_err().message.ends_with(&format!("400): {}…", "😀".repeat(1000))));
    let empty = exchange.text("GET", StatusCode::BAD_REQUEST).await;
    assert!(empty.unwrap_err().message.ends_with("(HTTP 400)"));
    let wait = exchange.text("GET", (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "30")])).await;
    assert!(wait.unwrap_err().message.ends_with("(HTTP 429): [retry-after: 30]"));
}

async fn decodes_the_charset(exchange: &Exchange) {
    let cases: [(&str, &'static [u8], &str); 8] = [
        ("text/plain; charset=GB2312", b"\xce\xf7\xba\xfe\xe9\x46", "西湖镕"),
        ("text/plain;charset=\"shift_jis\"", b"\x93\x8c\x8b\x9e", "東京"),
        ("text/plain; charset=iso-8859-1", b"caf\xe9 \x80", "café €"),
        ("text/plain; charset=iso-8859-1", b"\xff\xfe\x7f\x89", "西"),
        ("text/plain; charset=gbk", "\u{feff}西".as_bytes(), "西"),
        ("application/json; charset=iso-8859-1", "José".as_bytes(), "José"),
        ("text/plain; charset=base64", b"caf\xe9", "caf\u{fffd}"),
        ("text/plain; charset=unheard-of", "西".as_bytes(), "西"),
    ];
    for (kind, body, expected) in cases {
        let text = exchange.text("GET", ([("content-type", kind)], body)).await.unwrap().text();
        assert_eq!(text, expected, "{kind}");
    }
    for body in [&b"[\"caf\xe9\"]"[..], r#"["café"]"#.as_bytes(), "\u{feff}[\"café\"]".as_bytes()]
    {
        let reply = ([("content-type", "application/json; charset=iso-8859-1")], body);
        assert_eq!(exchange.json(reply).await.unwrap().text(), r#"["café"]"#);
    }
}

async fn keeps_numbers(exchange: &Exchange) {
    let numbers = "[9007199254740993,-9223372036854775807,18446744073709551615,0.1]";
    assert_eq!(exchange.json(numbers).await.unwrap().text(), numbers);
    for number in ["1e400", "1e-400"] {
        let error = exchange.json(format!("[{number}]")).await.unwrap_err();
        assert_eq!(error.error_code.as_str(), "bad_response");
        mentions(&error.message, number);
    }
    let nearest = exchange.json("[12345678901234567.89]").await.unwrap().json().unwrap();
    assert_eq!(nearest[0].as_f64(), "12345678901234567.89".parse().ok());

    // Megabytes of records stay within the default limits, and long integers cost the most.
    for (id, count) in [(7, 40_000), (9_007_199_254_740_993_u64, 15_000)] {
        let record = json!({"id": id, "share": 0.1 + 0.2, "sizes": [0, 1e-7], "more": null});
        let records = json!(vec![record; count]);
        assert!(exchange.json(records.to_string()).await.unwrap().json() == Some(records));
    }
}

async fn reads_replies(guest: &str) {
    let exchange = Exchange::start(guest).await;
    tells_the_reason(&exchange).await;
    decodes_the_charset(&exchange).await;
    keeps_numbers(&exchange).await;
}

#[tokio::test]
async fn in_rust() {
    reads_replies("probe").await;
}

#[tokio::test]
async fn in_python() {
    reads_replies("probe_py").await;
}

#[tokio::test]
async fn in_javascript() {
    reads_replies("probe_js").await;
}
