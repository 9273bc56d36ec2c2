//! The samples that call a service.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};
use serde_json::{Value, json};

use super::{failure, json_of, open, samples};
use crate::support::{Received, Running, Server, mentions};

fn query(request: &Received) -> HashMap<String, String> {
    url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes())
        .into_owned()
        .collect()
}

/// Open-Meteo, MediaWiki, Brave and Resend, each on its own paths.
pub fn services() -> Server {
    Server::start(|request| {
        let query = query(request);
        let asked = |name: &str| query.get(name).map_or("", String::as_str);
        let reply = match request.uri.path() {
            "/v1/search" if (asked("name"), asked("language")) == ("杭州", "zh") => {
                json!({"results": [
                {"id": 1808926, "name": "杭州", "latitude": 30.29365, "longitude": 120.16142, "country": "中国", "admin1": "浙江", "timezone": "Asia/Shanghai"}
            ], "generationtime_ms": 0.5})
            }
            "/v1/search" => json!({"generationtime_ms": 0.5}),
            "/v1/forecast" if query.contains_key("current") => {
                json!({"latitude": 30.25, "current_units": {"temperature_2m": "°F"}, "current":
                {"time": "2026-12-25T10:00", "interval": 900, "weather_code": 3, "temperature_2m": 48.2, "relative_humidity_2m": 71, "wind_speed_10m": 6.1}})
            }
            "/v1/forecast" => json!({"latitude": 30.25, "daily": {
                "time": ["2026-12-25", "2026-12-26", "2026-12-27"], "weather_code": [3, 65, null],
                "temperature_2m_min": [4.0, 5.5, null], "temperature_2m_max": [9.5, 8.0, null], "precipitation_sum": [0.0, 31.2, null]}}),
            "/w/api.php/zh" => json!({"batchcomplete": true, "query": {"pages": [
                {"pageid": 2, "ns": 0, "title": "西湖区", "index": 2, "extract": "区。", "fullurl": "https://zh.wikipedia.org/wiki/B"},
                {"pageid": 1, "ns": 0, "title": "西湖", "index": 1, "extract": "湖。", "fullurl": "https://zh.wikipedia.org/wiki/A"},
            ]}}),
            "/w/api.php/en" => json!({"batchcomplete": true}),
            "/res/v1/web/search" => {
                json!({"type": "search", "query": {"original": asked("q")}, "web": {"type": "search", "results": [
                    {"title": "茶 &amp; tea", "url": "https://a.test/", "description": "It&#x27;s green.", "language": "en", "family_friendly": true}
                ]}})
            }
            "/emails" => json!({"id": "49a3999c"}),
            _ => return StatusCode::NOT_FOUND.into_response(),
        };
        reply.to_string().into_response()
    })
}

#[tokio::test]
async fn weather_finds_a_chinese_name_and_returns_a_few_fields() {
    let server = services();
    let project = samples(&["weather"], &server.url);
    let toolbox = open(&project).await;
    let now = json_of(
        &toolbox,
        "get_current_weather",
        json!({"location": "杭州市", "unit": "fahrenheit"}),
    )
    .await;
    let expected = json!({"location": "杭州, 浙江, 中国", "local_time": "2026-12-25T10:00", "conditions": "overcast",
        "temperature": 48.2, "unit": "fahrenheit", "humidity_percent": 71.0, "wind_kmh": 6.1});
    assert_eq!(now, expected);
    let sent = query(&server.received()[2]);
    assert_eq!((&*sent["latitude"], &*sent["temperature_unit"]), ("30.29365", "fahrenheit"));

    let forecast =
        json_of(&toolbox, "get_weather_forecast", json!({"location": "杭州", "days": 3})).await;
    assert_eq!(
        forecast["days"][1],
        json!({"date": "2026-12-26", "conditions": "heavy rain", "low": 5.5, "high": 8.0, "precipitation_mm": 31.2})
    );
    assert_eq!(query(&server.received()[4])["forecast_days"], "3");
    assert_eq!(
        failure(&toolbox, "get_weather_forecast", json!({"location": "杭州", "days": 2})).await,
        "invalid_arguments+"
    );
    assert_eq!(
        failure(&toolbox, "get_current_weather", json!({"location": "Atlantis"})).await,
        "location_not_found+"
    );
}

#[tokio::test]
async fn the_wiki_is_searched_in_the_language_given() {
    let server = services();
    let project = samples(&["wiki"], &server.url);
    let toolbox = open(&project).await;
    let found =
        json_of(&toolbox, "search_wiki", json!({"query": "西湖 & more", "language": "zh"})).await;
    assert_eq!(
        found["articles"][0],
        json!({"title": "西湖", "url": "https://zh.wikipedia.org/wiki/A", "summary": "湖。"})
    );
    assert_eq!(query(&server.received()[0])["gsrsearch"], "西湖 & more");
    assert_eq!(
        json_of(&toolbox, "search_wiki", json!({"query": "zzz"})).await,
        json!({"articles": []})
    );
    assert_eq!(
        failure(&toolbox, "search_wiki", json!({"query": "a", "language": "a.test/"})).await,
        "invalid_arguments+"
    );
}

#[tokio::test]
async fn the_wiki_is_told_the_operators_contact_if_there_is_one() {
    let server = services();
    let project = samples(&["wiki"], &server.url);
    let call = ["call", "search_wiki", r#"{"query": "a"}"#];
    project.run(&call).exits(0);
    Running::start(project.command(&call).env("WIKI_CONTACT", "ops@example.com")).finish().exits(0);
    let client = concat!("toolcell-wiki/", env!("CARGO_PKG_VERSION"));
    let [without, with] = &server.received()[..] else { panic!("two calls were made") };
    assert_eq!(without.header("user-agent"), Some(client));
    assert_eq!(with.header("user-agent"), Some(&*format!("{client} (ops@example.com)")));
}

#[tokio::test]
async fn web_search_gets_its_key_from_the_host() {
    let server = services();
    let project = samples(&["web_search"], &server.url);
    let found =
        json_of(&open(&project).await, "web_search", json!({"query": "龙井", "within": "week"}))
            .await;
    assert_eq!(
        found,
        json!({"results": [{"title": "茶 & tea", "url": "https://a.test/", "snippet": "It's green."}]})
    );
    let request = &server.received()[0];
    assert_eq!(request.header("x-subscription-token"), Some("search-key"));
    assert_eq!((&*query(request)["q"], &*query(request)["freshness"]), ("龙井", "pw"));
    assert_eq!(
        failure(&project.toolbox().await, "web_search", json!({"query": "a"})).await,
        "not_configured"
    );
}

fn mail(to: &str) -> Value {
    json!({"to": to, "subject": "Hi", "body": "你好"})
}

#[tokio::test]
async fn mail_goes_only_to_allowed_recipients() {
    let server = services();
    let project = samples(&["email"], &server.url);
    let toolbox = open(&project).await;
    for to in ["a@other.test", "a@other.test, b@example.com", "a@example.com\nb@other.test"] {
        assert_eq!(failure(&toolbox, "send_email", mail(to)).await, "permission_denied");
    }
    assert_eq!(json_of(&toolbox, "send_email", mail("a@example.com")).await["id"], "49a3999c");
    let [request] = &server.received()[..] else { panic!("one mail was allowed") };
    assert_eq!(request.header("authorization"), Some("Bearer re_mail-key"));
    assert_eq!(
        request.json(),
        json!({"from": "shop@example.com", "to": ["a@example.com"], "subject": "Hi", "text": "你好"})
    );
}

#[tokio::test]
async fn each_failure_of_a_service_has_its_code() {
    let next = Arc::new(Mutex::new((200, "")));
    let reply = next.clone();
    let server = Server::start(move |_| {
        let (status, body) = *reply.lock().unwrap();
        (StatusCode::from_u16(status).unwrap(), body)
    });
    let project = samples(&["weather", "wiki", "web_search", "email", "fetch"], &server.url);
    let toolbox = open(&project).await;
    let outcome = async |tool: &str, status, body| {
        *next.lock().unwrap() = (status, body);
        let arguments = match tool {
            "get_current_weather" => json!({"location": "a"}),
            "send_email" => mail("a@example.com"),
            "fetch_url" => json!({"url": server.url}),
            _ => json!({"query": "a"}),
        };
        failure(&toolbox, tool, arguments).await
    };
    for tool in ["get_current_weather", "search_wiki", "web_search", "fetch_url", "send_email"] {
        assert_eq!(outcome(tool, 401, "").await, "unauthorized", "{tool}");
        assert_eq!(outcome(tool, 429, "").await, "rate_limited+", "{tool}");
        assert_eq!(
            outcome(tool, 404, "").await,
            if tool == "fetch_url" { "not_found+" } else { "not_found" }
        );
        assert_eq!(
            outcome(tool, 503, "").await,
            if tool == "send_email" { "outcome_unknown" } else { "unavailable+" }
        );
    }
    for (tool, status, body, expected) in [
        ("get_current_weather", 200, "<html>", "bad_response"),
        (
            "search_wiki",
            200,
            r#"{"error": {"code": "ratelimited", "info": "Wait."}}"#,
            "rate_limited+",
        ),
        ("web_search", 422, r#"{"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}"#, "unauthorized"),
        ("web_search", 429, r#"{"error": {"code": "QUOTA_LIMITED"}}"#, "quota_exceeded"),
        (
            "send_email",
            429,
            r#"{"statusCode": 429, "name": "daily_quota_exceeded", "message": "Spent."}"#,
            "quota_exceeded",
        ),
        (
            "send_email",
            422,
            r#"{"statusCode": 422, "name": "validation_error", "message": "Invalid `to`."}"#,
            "invalid_email+",
        ),
    ] {
        assert_eq!(outcome(tool, status, body).await, expected, "{tool} {body}");
    }
}

#[tokio::test]
async fn a_services_reason_reaches_the_model() {
    let reason = format!("name must be unique{}", ", really".repeat(1000));
    let refusal = json!({"message": reason}).to_string();
    let page = format!("<head><style>{}</style></head><p>{reason}", "a{}".repeat(1000));
    let fault = json!({"error": {"code": "cirrussearch-query-too-long", "info": reason}});
    let server = Server::start(move |request| match request.uri.path() {
        "/page" => (StatusCode::BAD_REQUEST, Html(page.clone())).into_response(),
        "/w/api.php/de" => fault.to_string().into_response(),
        _ => (StatusCode::UNPROCESSABLE_ENTITY, refusal.clone()).into_response(),
    });
    let project = samples(&["weather", "wiki", "web_search", "email", "fetch"], &server.url);
    let toolbox = open(&project).await;
    for (tool, arguments) in [
        ("get_current_weather", json!({"location": "a"})),
        ("search_wiki", json!({"query": "a"})),
        ("search_wiki", json!({"query": "a", "language": "de"})),
        ("web_search", json!({"query": "a"})),
        ("send_email", mail("a@example.com")),
        ("fetch_url", json!({"url": format!("{}/page", server.url)})),
    ] {
        let error = toolbox.call(tool, arguments).await.unwrap_err();
        mentions(&error.message, "name must be unique");
        assert!(error.retryable && error.message.len() < 1100, "{tool}: {error}");
    }
}

#[tokio::test]
async fn a_page_is_fetched_as_markdown() {
    let server = Server::start(|request| {
        let typed = |kind, body: &'static [u8]| ([("content-type", kind)], body).into_response();
        let moved = |to| (StatusCode::FOUND, [("location", to)]).into_response();
        match request.uri.path() {
            "/old" => moved("new"),
            "/loop" => moved("/loop"),
            "/away" => moved("http://127.0.0.1:9/"),
            "/new" => typed(
                "text/html; charset=latin1",
                b"<script>x()</script><h1>Caf\xe9</h1><p>A <a href='/b'>link</a>",
            ),
            _ => typed("image/png", b"\x89PNG"),
        }
    });
    let project = samples(&["fetch"], &server.url);
    let toolbox = open(&project).await;
    let at = |path| json!({"url": format!("{}/{path}", server.url)});
    let page = toolbox.call("fetch_url", at("old")).await.unwrap().text();
    mentions(&page, "/new\n\n# Café\n\nA [link](/b)");
    for (path, code) in
        [("loop", "too_many_redirects"), ("away", "permission_denied"), ("image", "not_text")]
    {
        assert_eq!(failure(&toolbox, "fetch_url", at(path)).await, code);
    }
}
