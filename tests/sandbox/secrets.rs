//! Secrets that the host adds to requests, and keeps from everything else.

use std::convert::Infallible;

use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::stream;
use serde_json::json;

use super::watched::Watched;
use super::{error_of, fails, hostile, mentions, report, rule};
use crate::support::alone;
use crate::support::{Running, Server};

const SECRET: &str = "s3cret/value+42";
const INJECTED: &str = "headers.Authorization = 'Bearer ${TOKEN}'\nquery.key = '${TOKEN}'\n";

fn token(name: &str) -> Option<String> {
    (name == "TOKEN").then(|| SECRET.into())
}

#[test]
fn an_echoed_secret_never_reaches_the_guest() {
    alone(async {
        let server = Server::start(|request| {
            let header = request.header("authorization").unwrap().to_owned();
            let echo = format!("{header} {} {}", request.uri, BASE64_STANDARD.encode(SECRET));
            let bytes = echo.into_bytes().into_iter().map(|byte| Ok::<_, Infallible>(vec![byte]));
            (
                [("echo", header), ("connection", "close".into())],
                Body::from_stream(stream::iter(bytes)),
            )
        });
        let project = hostile(&(rule(&server.url) + INJECTED));
        let host = Watched::new(project.builder().variables(token)).await;
        let headers =
            json!({"Authorization": "mine", "Range": "bytes=0-9", "Accept-Encoding": "gzip"});
        let url = format!("{}/?key=mine&a=1&%6Bey[]=mine", server.url);
        let report = host.call("fetch", json!({"url": url, "with": {"headers": headers}})).await;

        let request = &server.received()[0];
        assert_eq!(request.uri, "/?a=1&key=s3cret%2Fvalue%2B42");
        let sent: Vec<_> = request.headers.get_all("authorization").iter().collect();
        assert_eq!(sent, [&format!("Bearer {SECRET}")]);
        assert_eq!(
            (request.header("range"), request.header("accept-encoding")),
            (None, Some("identity"))
        );

        assert!(!format!("{report:?}").contains("s3cret"));
        let reply = report.result.unwrap().json().unwrap();
        let seen: String = reply["reversed"].as_str().unwrap().chars().rev().collect();
        let stars = |count| "*".repeat(count);
        mentions(&seen, &format!(r#""echo": "Bearer {}""#, stars(15)));
        mentions(&seen, &format!("}} Bearer {} /?a=1&key={} {}", stars(15), stars(19), stars(20)));
    });
}

#[tokio::test]
async fn a_secret_goes_only_with_its_own_rule_and_its_reply_must_be_readable() {
    let server = Server::start(|_| ([("content-encoding", "gzip")], "packed"));
    let project =
        hostile(&(rule(&server.url) + INJECTED + &rule(&format!("{}/public", server.url))));
    let toolbox = project.builder().variables(token).build().await.unwrap();
    toolbox.call("fetch", json!({"url": format!("{}/public/a", server.url)})).await.unwrap();
    assert!(!format!("{:?}", server.received()).contains("s3cret"));
    let error =
        fails(&toolbox, "fetch", json!({"url": format!("{}/a", server.url)}), "permission_denied")
            .await;
    mentions(&error.message, "compressed");
    assert_eq!(toolbox.call("surroundings", "{}").await.unwrap().json().unwrap()["env"], json!([]));
}

#[tokio::test]
async fn a_secret_setting_is_seen_by_the_guest_alone() {
    let project = hostile("env.KEY = { value = '${TOKEN}', secret = true }");
    let toolbox = project.builder().variables(token).build().await.unwrap();
    let stars = "*".repeat(SECRET.len());
    for by in ["output", "error", "panic"] {
        let report = report(&toolbox, "reveal", json!({"name": "KEY", "by": by})).await;
        assert!(!format!("{report:?}").contains("s3cret"), "{report:?}");
        mentions(&report.activity.printed, &format!("printed {stars}"));
        match by {
            "output" => assert_eq!(report.result.unwrap().text(), format!("{stars} has 15 bytes")),
            "error" => {
                assert_eq!(error_of(&report, "refused").message, format!("failed with {stars}"))
            }
            _ => _ = error_of(&report, "tool_crashed"),
        }
    }
    let pasted = report(&toolbox, "echo", json!({"text": SECRET})).await;
    assert_eq!(pasted.info.arguments, json!({"text": stars}));
}

#[test]
fn variables_come_from_the_environment_and_then_the_env_file() {
    let server = Server::start(|_| "fine");
    let project = hostile(&(rule(&server.url) + INJECTED));
    project.write("keys.env", "\u{feff}# keys\rexport TOKEN='from the $file'\r\n");
    project.write("broken.env", "A=1\nTOKEN=two words\n");
    let arguments = json!({"url": format!("{}/", server.url)}).to_string();
    let call = |flags: &[&str], token: &str| {
        let mut command = project.command(&["call", "fetch", &arguments]);
        Running::start(command.args(flags).env("TOKEN", token)).finish()
    };
    for unusable in ["", "line\nbreak"] {
        let error = call(&[], unusable).exits(1).json();
        assert_eq!(error["error_code"], "not_configured");
        mentions(error["message"].as_str().unwrap(), "`TOKEN`");
    }
    mentions(&project.run(&["list"]).exits(0).stdout, "fetch");
    assert!(
        !call(&["--env-file", "broken.env"], "")
            .exits(2)
            .says("broken.env:2")
            .stderr
            .contains("two words")
    );
    call(&["--env-file", "keys.env"], "").exits(0);
    call(&["--env-file", "keys.env"], "from the shell").exits(0);
    let sent: Vec<_> =
        server.received().iter().map(|request| request.headers["authorization"].clone()).collect();
    assert_eq!(sent, ["Bearer from the $file", "Bearer from the shell"]);
}

#[tokio::test]
async fn a_secret_goes_in_a_path_only_where_its_rule_puts_it() {
    let server = Server::start(|request| format!("no such file: {}", request.uri));
    let policy = rule(&format!("{}/bot{{KEY}}/", server.url)) + "path_secrets.KEY = '${TOKEN}'\n";
    let project = hostile(&policy);
    let toolbox = project.builder().variables(token).build().await.unwrap();
    let at = |path: &str| json!({"url": format!("{}{path}", server.url)});

    let sent = report(&toolbox, "fetch", at("/bot%7BKEY%7D/say/%7BKEY%7D?q=%7BKEY%7D")).await;
    assert_eq!(server.received()[0].uri, "/bots3cret%2Fvalue%2B42/say/%7BKEY%7D?q=%7BKEY%7D");
    assert!(!format!("{sent:?}").contains("s3cret"));
    let reply = sent.result.unwrap().json().unwrap();
    let seen: String = reply["reversed"].as_str().unwrap().chars().rev().collect();
    mentions(&seen, &format!("no such file: /bot{}/say", "*".repeat(19)));

    for elsewhere in ["/%7BKEY%7D/", "/bot%7BKEY%7Dx/", "/botmine/say"] {
        fails(&toolbox, "fetch", at(elsewhere), "permission_denied").await;
    }
    let climbing = project.builder().variables(|_| Some("a/../../b".into()));
    let toolbox = climbing.build().await.unwrap();
    fails(&toolbox, "fetch", at("/bot%7BKEY%7D/say"), "not_configured").await;
    assert_eq!(server.received().len(), 1);
}
