//! Requests of every kind meet the same rules, quotas and secrets, and are recorded.

use axum::http::StatusCode;
use serde_json::json;

use super::{ALL, act, arguments, fails, fetch, project, text, with_secret};
use crate::sandbox::{error_of, rule};
use crate::support::{Server, mentions};

/// WASI 0.1 has no network.
fn with_http() -> impl Iterator<Item = &'static str> {
    ALL.into_iter().filter(|kind| *kind != "program_p1")
}

/// Those that get a whole reply from the host, and have no `wasi:http`.
fn with_whole_replies() -> impl Iterator<Item = &'static str> {
    ALL.into_iter().filter(|kind| !kind.starts_with("program"))
}

fn backwards(text: &str) -> String {
    text.chars().rev().collect()
}

#[tokio::test]
async fn nothing_is_sent_without_a_rule() {
    let server = Server::start(|_| "reached");
    for kind in ALL {
        let project = project(kind, "");
        let code = if kind == "program_p1" { "tool_error" } else { "permission_denied" };
        fails(&project.toolbox().await, kind, fetch("GET", &format!("{}/", server.url)), code)
            .await;
    }
    assert_eq!(server.received().len(), 0);
}

#[tokio::test]
async fn only_what_a_rule_allows_is_sent() {
    for kind in with_http() {
        let (server, other) = (Server::start(|_| "pong"), Server::start(|_| "other"));
        let project = project(kind, &rule(&format!("{}/v1", server.url)));
        let toolbox = project.toolbox().await;
        let url = |path| format!("{}{path}", server.url);
        assert_eq!(text(&toolbox, kind, fetch("GET", &url("/v1/ping"))).await, backwards("pong"));
        for (method, url) in [
            ("POST", url("/v1/ping")),
            ("GET", url("/v2")),
            ("GET", url("/v1/../admin")),
            ("GET", url("/v1/%2e%2e/admin")),
            ("GET", format!("{}/v1", other.url)),
        ] {
            let report = act(&toolbox, kind, fetch(method, &url)).await;
            error_of(&report, "permission_denied");
            assert_eq!(report.activity.denials.len(), 1);
        }
        assert_eq!((server.received().len(), other.received().len()), (1, 0));
    }
}

#[tokio::test]
async fn requests_and_their_bytes_are_counted() {
    for kind in with_http() {
        let server =
            Server::start(|sent| "x".repeat(if sent.uri == "/large" { 200_000 } else { 1 }));
        let limits = "limits = { http_requests = 3, http_bytes = 100_000 }\n";
        let project = project(kind, &(limits.to_owned() + &rule(&server.url)));
        let toolbox = project.toolbox().await;
        let mut many = fetch("GET", &format!("{}/", server.url));
        many["times"] = 10.into();
        fails(&toolbox, kind, many, "limit_exceeded").await;
        assert_eq!(server.received().len(), 3);
        fails(&toolbox, kind, fetch("GET", &format!("{}/large", server.url)), "limit_exceeded")
            .await;
    }
}

#[tokio::test]
async fn secrets_are_added_and_never_reach_the_guest() {
    for kind in with_http() {
        let server =
            Server::start(|sent| format!("{} {}", sent.uri, sent.header("authorization").unwrap()));
        let policy = rule(&format!("{}/bot{{KEY}}/", server.url))
            + "headers.Authorization = 'Bearer ${TOKEN}'\npath_secrets.KEY = '${TOKEN}'";
        let project = project(kind, &policy);
        let toolbox = with_secret(&project).await;
        let mut action = fetch("GET", &format!("{}/bot%7BKEY%7D/send", server.url));
        action["request"]["headers"] = json!({"Authorization": "mine"});
        let report = act(&toolbox, kind, action).await;

        assert!(!format!("{report:?}").contains("hunter"));
        assert_eq!(backwards(&report.result.unwrap().text()), "/bot********/send Bearer ********");
        let sent = &server.received()[0];
        assert_eq!(sent.uri, "/bothunter-2/send");
        assert_eq!(Vec::from_iter(sent.headers.get_all("authorization")), ["Bearer hunter-2"]);
    }
}

#[tokio::test]
async fn each_hop_of_a_redirect_is_checked_and_gets_only_its_own_secret() {
    for kind in with_whole_replies() {
        let (allowed, other) = (Server::start(|_| "arrived"), Server::start(|_| "other"));
        let first = Server::start(|sent| {
            let to = sent.uri.query().map_or("/again".into(), str::to_owned);
            (StatusCode::FOUND, [("location", to)], "moved")
        });
        let policy = rule(&first.url) + "headers.x-key = '${TOKEN}'\n" + &rule(&allowed.url);
        let project = project(kind, &policy);
        let toolbox = with_secret(&project).await;

        let mut action = fetch("GET", &format!("{}/?{}", first.url, allowed.url));
        action["request"]["headers"] = json!({"Authorization": "mine", "Host": "elsewhere.test"});
        assert_eq!(text(&toolbox, kind, action).await, backwards("arrived"));
        let sent = &allowed.received()[0];
        assert_eq!((sent.header("x-key"), sent.header("authorization")), (None, None));
        assert_eq!(first.received()[0].header("host"), first.url.strip_prefix("http://"));

        let denied =
            act(&toolbox, kind, fetch("GET", &format!("{}/?{}", first.url, other.url))).await;
        assert_eq!(denied.result.unwrap().text(), backwards("moved"));
        assert_eq!((denied.activity.denials.len(), other.received().len()), (1, 0));

        let endless = act(&toolbox, kind, fetch("GET", &first.url)).await;
        assert_eq!(endless.activity.requests.len(), 11);
    }
}

#[tokio::test]
async fn a_reply_that_the_host_holds_counts_against_memory() {
    let server = Server::start(|_| "x".repeat(12 << 20));
    for kind in with_whole_replies() {
        let project = project(kind, &("limits.memory = '8MiB'\n".to_owned() + &rule(&server.url)));
        let report = act(&project.toolbox().await, kind, fetch("GET", &server.url)).await;
        error_of(&report, "memory_exceeded");
        assert!(report.activity.peak_memory <= 8 << 20);
    }
}

#[test]
fn a_recorded_call_replays_without_its_service() {
    for kind in ALL {
        let server = Server::start(|_| "once");
        let project = project(kind, &rule(&server.url));
        for action in [json!({"do": "chance"}), fetch("GET", &format!("{}/", server.url))] {
            let arguments = arguments(kind, action).to_string();
            project.run(&["call", "act", &arguments, "--log", "run.jsonl", "--record"]);
        }
        assert_eq!(server.received().len(), usize::from(kind != "program_p1"));
        drop(server);
        mentions(&project.run(&["replay", "run.jsonl"]).exits(0).stdout, "2 same, 0 different");
    }
}

#[tokio::test]
async fn a_redirect_keeps_the_secret_in_its_path() {
    for kind in with_whole_replies() {
        let server = Server::start(|sent| {
            let status =
                if sent.uri.path().ends_with('/') { StatusCode::OK } else { StatusCode::FOUND };
            (status, [("location", format!("{}/", sent.uri))])
        });
        let url = format!("{}/bot{{KEY}}/send", server.url);
        let project = project(kind, &(rule(&url) + "path_secrets.KEY = '${TOKEN}'"));
        let toolbox = with_secret(&project).await;
        text(&toolbox, kind, fetch("GET", &url)).await;
        assert_eq!(server.received()[1].uri, "/bothunter-2/send/");
    }
}

#[tokio::test]
async fn an_ironclaw_tool_is_told_whether_its_write_was_sent() {
    let (kind, server) = ("ironclaw_v4", Server::start(|_| ([("content-encoding", "gzip")], "")));
    for (more, is_sent) in
        [("headers.key = '${TOKEN}'", true), ("[limits]\nhttp_requests = 0", false)]
    {
        let project = project(kind, &(rule(&server.url) + "methods = ['POST']\n" + more));
        let toolbox = with_secret(&project).await;
        let report = act(&toolbox, kind, fetch("POST", &server.url)).await;
        mentions(&report.activity.printed, &format!("request-sent: {is_sent}"));
        assert_eq!(server.received().len(), 1);
    }
}
