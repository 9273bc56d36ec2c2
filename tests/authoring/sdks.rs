//! The three SDKs behave alike.

use axum::http::StatusCode;
use serde_json::json;
use toolcell::{Content, Effect};

use crate::support::{Project, Server, mentions};

pub async fn behaves(guest: &str) {
    let server = Server::start(|request| {
        let status = request.uri.path().trim_start_matches('/').parse().unwrap_or(200);
        (StatusCode::from_u16(status).unwrap(), [("location", "/")], "答".repeat(50_000))
    });
    let policy =
        format!("env.WORD = 'set'\n[[http]]\nurl = '{}'\nmethods = ['GET', 'POST']", server.url);
    let project = Project::with(&[guest]).policy(guest, &policy);
    let toolbox = project.builder().approve("fail").build().await.unwrap();
    let send = async |method, path, text: Option<&str>| {
        let mut arguments = json!({"method": method, "url": format!("{}/{path}", server.url)});
        text.into_iter().for_each(|text| arguments["text"] = text.into());
        toolbox.call("send", arguments).await
    };

    let long = "问".repeat(50_000);
    assert!(send("post", "a?b=c", Some(&long)).await.unwrap().text() == "答".repeat(50_000));
    let request = &server.received()[0];
    assert_eq!(
        (request.uri.to_string(), request.header("x-word")),
        ("/a?b=c&q=%E8%A5%BF+%26".into(), Some("set"))
    );
    assert!(
        request.json() == json!({"text": long})
            && request.header("content-type") == Some("application/json")
    );
    for (method, path, code, retryable) in [
        ("GET", "302", "request_refused", false),
        ("GET", "403", "unauthorized", false),
        ("GET", "404", "not_found", false),
        ("POST", "429", "rate_limited", true),
        ("GET", "500", "unavailable", true),
        ("POST", "500", "outcome_unknown", false),
        ("PUT", "200", "permission_denied", false),
    ] {
        let error = send(method, path, None).await.unwrap_err();
        assert_eq!(
            (error.error_code.as_str(), error.retryable),
            (code, retryable),
            "{method} {path}: {error}"
        );
    }

    assert_eq!(
        toolbox.call("greeting", "{}").await.unwrap().content,
        [Content::Json(r#"["你好"]"#.into())]
    );
    assert_eq!(
        toolbox.call("picture", "{}").await.unwrap().content,
        [Content::Blob { media_type: "image/png".into(), bytes: vec![1, 2, 3] }]
    );
    let meant = toolbox.call("fail", json!({"on_purpose": true})).await.unwrap_err();
    assert_eq!(
        meant.to_json(),
        r#"{"error_code":"out_of_stock","message":"没有","retryable":true}"#
    );
    let surprise = toolbox.call("fail", json!({"on_purpose": false})).await.unwrap_err();
    mentions(&surprise.to_json(), r#"a surprise","retryable":false"#);
    assert_eq!(surprise.error_code.as_str(), "tool_error");

    let random = async || {
        toolbox
            .call("gather", json!({"url": server.url}))
            .await
            .unwrap()
            .text()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    assert_ne!(random().await, random().await, "the seed is from build time");
    let effects = ["send", "gather", "fail"].map(|name| toolbox.tool(name).unwrap().effect);
    assert_eq!(effects, [Effect::Writes, Effect::ReadOnly, Effect::Destructive]);
    assert_eq!(
        toolbox.tool("send").unwrap().examples,
        [json!({"method": "GET", "url": "https://a.test"})]
    );
    assert_eq!(project.run(&["inspect", guest, "--json"]).json()["requested_policy"], "[state]\n");
}

#[tokio::test]
async fn in_rust() {
    behaves("probe").await;
}

#[tokio::test]
async fn in_python() {
    behaves("probe_py").await;
}

#[tokio::test]
async fn in_javascript() {
    behaves("probe_js").await;
}
