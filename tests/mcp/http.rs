//! The HTTP server's guards, probes and draining.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::json;

use super::client::{http_outcome, listening, post_call, serve_http};
use crate::support::{Project, Wat, eventually, http_client, mentions};

async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// All that the server says before it hangs up.
fn exchange(address: &str, sent: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn an_address_beyond_loopback_needs_a_token() {
    Project::with(&[]).run(&["serve", "--http", "0.0.0.0:0"]).exits(2).says("TOOLCELL_TOKEN");
}

#[tokio::test]
async fn the_token_guards_all_but_the_probes() {
    let project = Project::with(&["fixture"]);
    let (_server, address) =
        listening(project.command(&["serve", "--http", "0"]).env("TOOLCELL_TOKEN", "open sesame"));
    let client = http_client();
    let echo = || post_call(&client, &address, "echo", json!({"text": "in"}));
    assert_eq!(status(echo()).await, 401);
    assert_eq!(status(echo().bearer_auth("open")).await, 401);
    assert_eq!(http_outcome(echo().bearer_auth("open sesame")).await, "in");
    for (path, expected) in [("healthz", 200), ("readyz", 200), ("metrics", 401)] {
        assert_eq!(
            status(client.get(format!("http://{address}/{path}"))).await,
            expected,
            "{path}"
        );
    }
}

#[tokio::test]
async fn host_and_origin_are_checked() {
    let project = Project::with(&["fixture"]);
    let (_server, address) =
        serve_http(&project, &["--allow-host", "tools.test", "--allow-origin", "https://app.test"]);
    for (header, value, expected) in [
        ("host", "rebound.test", 403),
        ("host", "localhost.rebound.test", 403),
        ("host", "Tools.test:443", 200),
        ("origin", "https://rebound.test", 403),
        ("origin", "http://app.test", 403),
        ("origin", "null", 403),
        ("origin", "https://app.test", 200),
        ("origin", "http://localhost:6274", 200),
    ] {
        let request =
            post_call(&http_client(), &address, "echo", json!({"text": ""})).header(header, value);
        assert_eq!(status(request).await, expected, "{header}: {value}");
    }
}

#[test]
fn large_bodies_and_slow_clients_are_turned_away() {
    let project = Project::with(&[]);
    let (_server, address) = serve_http(&project, &["--client-timeout", "200ms"]);
    let post = |length: u64| {
        format!("POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n")
    };
    mentions(&exchange(&address, &post(1 << 40)), "413");
    mentions(&exchange(&address, &post(100)), "408");
    assert_eq!(exchange(&address, "POST /mcp HTTP/1.1\r\nhost: loc"), "");
}

#[tokio::test]
async fn metrics_count_calls_errors_time_and_fuel() {
    let project = Project::with(&["fixture"]);
    let (_server, address) = serve_http(&project, &[]);
    let client = http_client();
    for (tool, arguments) in
        [("echo", json!({"text": ""})), ("echo", json!({})), ("made_up", json!({}))]
    {
        post_call(&client, &address, tool, arguments).send().await.unwrap();
    }
    let metrics =
        client.get(format!("http://{address}/metrics")).send().await.unwrap().text().await.unwrap();
    for line in [
        r#"toolcell_calls_total{tool="echo"} 2"#,
        r#"toolcell_errors_total{tool="echo",code="invalid_arguments"} 1"#,
        r#"toolcell_errors_total{tool="(other)",code="unknown_tool"} 1"#,
        r#"toolcell_call_duration_seconds_count{tool="echo"} 2"#,
        r#"toolcell_fuel_total{tool="echo"} "#,
    ] {
        mentions(&metrics, line);
    }
}

fn with_writable_folder() -> Project {
    let project = Project::with(&["fixture"])
        .policy("fixture", "limits.timeout = '1h'\n[[dirs]]\npath = '../out'\nwrite = true");
    project.write("out/.keep", "");
    project
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_lets_a_running_call_finish() {
    let project = with_writable_folder();
    let (server, address) = serve_http(&project, &[]);
    let request = post_call(
        &http_client(),
        &address,
        "append",
        json!({"path": "/out/begun", "line": "", "wait": 1500}),
    );
    let running = tokio::spawn(http_outcome(request));
    eventually("the call's start", || project.path("out/begun").exists());
    server.signal(Signal::TERM);
    assert_eq!(running.await.unwrap(), "done");
    server.finish().exits(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn hanging_up_stops_the_guest() {
    let project = with_writable_folder();
    let (_server, address) = serve_http(&project, &["--max-concurrent", "1"]);
    let request = post_call(
        &http_client(),
        &address,
        "append",
        json!({"path": "/out/begun", "line": "", "wait": 3_600_000}),
    );
    let running = tokio::spawn(request.send());
    eventually("the call's start", || project.path("out/begun").exists());
    running.abort();
    let next = post_call(&http_client(), &address, "echo", json!({"text": "free"}));
    assert_eq!(http_outcome(next.timeout(std::time::Duration::from_mins(2))).await, "free");
}

#[tokio::test]
async fn an_unreadable_body_cannot_slip_arguments_past_their_headers() {
    let project = Project::with(&[]);
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let input = json!({"type": "object", "properties": {"region": region}});
    Wat::declaring(json!({"tools": [{"name": "run", "description": "Runs.", "input": input}]}))
        .install(&project, "one");
    let (_server, address) = serve_http(&project, &[]);
    let post = || post_call(&http_client(), &address, "run", json!({"region": "eu"}));
    assert_eq!(http_outcome(post().header("mcp-param-region", "eu")).await, "ok");

    let request = post().build().unwrap();
    let body = String::from_utf8_lossy(request.body().unwrap().as_bytes().unwrap());
    for body in [body.to_string(), body.replacen('{', r#"{"x": "\ud83d", "#, 1)] {
        assert!(post().body(body).send().await.unwrap().status().is_client_error());
    }
}
