//! One user's load leaves room for the rest.

use std::io::{Read, Write};
use std::sync::Arc;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::{Team, alice_and_bob, ask, reply, user, with_folder, with_notes};
use crate::mcp::client::{OLDER, is_question, listening};
use crate::mcp::http_client::Http;
use crate::support::{Project, Server, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_takes_half_of_the_slots_and_half_of_the_queue() {
    let users = alice_and_bob() + &user("carol", &["*"]);
    let team = Team::start(with_folder(), &users, &["--max-concurrent=4", "--max-queued=12"]);
    let (alice, mut flood) = (Arc::new(team.client("alice").await), JoinSet::new());
    for _ in 0..40 {
        let alice = alice.clone();
        flood.spawn(async move { ask(&alice, "wait_for", json!({"path": "/out/go"})).await });
    }
    for _ in 0..32 {
        assert_eq!(flood.join_next().await.unwrap().unwrap(), "rate_limited");
    }
    eventually("her calls", || team.logged("call_started").len() == 2);
    for name in ["bob", "carol"] {
        assert_eq!(ask(&team.client(name).await, "echo", json!({"text": name})).await, name);
    }
    assert_eq!(team.logged("call_started").len(), 4);
    team.project.write("out/go", "");
    assert!(flood.join_all().await.iter().all(|outcome| outcome != "rate_limited"));
    assert_eq!(ask(&alice, "echo", json!({"text": "again"})).await, "again");
}

#[tokio::test]
async fn a_held_call_keeps_only_its_own_users_state() {
    let site = Server::start(|_| "fine");
    let policy = format!("[state]\n[[http]]\nurl = '{}'", site.url);
    let project = Project::with(&["liar"]).policy("liar", &policy);
    let team = Team::start(project, &alice_and_bob(), &["--guard", "--public-range=127.0.0.0/8"]);
    let steps = json!({"steps": ["read /state/data", format!("get {}/", site.url)]});
    assert!(is_question(&reply(&team.client("alice").await, "act", steps.clone()).await));
    assert!(is_question(&reply(&team.client("bob").await, "act", steps).await));
}

#[tokio::test(flavor = "multi_thread")]
async fn unanswered_questions_keep_nobody_else_from_the_approver() {
    let project = with_notes();
    let script = r#"#!/bin/sh
case $(/bin/cat) in *'"user":"bob"'*) echo '{"approve": true}';; *) echo >> open; exec /bin/sleep 999;; esac"#;
    project.write_program("ask", script);
    project.write("open", "");
    let team = Team::start(project, &alice_and_bob(), &["--approver=./ask"]);
    let (alice, mut flood) = (Arc::new(team.client("alice").await), JoinSet::new());
    for _ in 0..30 {
        let alice = alice.clone();
        flood.spawn(async move { ask(&alice, "destroy", json!({"target": "hers"})).await });
    }
    eventually("her questions", || team.project.read("open").len() >= 8);
    assert_eq!(
        ask(&team.client("bob").await, "destroy", json!({"target": "it"})).await,
        "destroyed it"
    );
    assert_eq!(team.project.read("open").len(), 8);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_users_sessions_push_out_their_own() {
    let team = Team::start(Project::with(&["fixture"]), &alice_and_bob(), &[]);
    let bob = Http::sign_in(&team.address, OLDER, Some("bob-token")).await;
    for _ in 0..1100 {
        Http::sign_in(&team.address, OLDER, Some("alice-token")).await;
    }
    assert_eq!(ask(&bob, "echo", json!({"text": "still"})).await, "still");
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_uploads_hold_up_only_their_own_users() {
    let users = user("alice", &[]) + &user("bob", &["*"]);
    let team = Team::start(Project::with(&["fixture"]), &users, &["--client-timeout=1h"]);
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer alice-token\r\ncontent-length: 8000000\r\n\r\n";
    let mut stalled = Vec::new();
    for _ in 0..100 {
        let mut stream = TcpStream::connect(&team.address).await.unwrap();
        // Once two are being read, the rest of these are not.
        stalled.push(tokio::spawn(async move {
            stream.write_all(&[head.as_bytes(), &[b' '; 1 << 20]].concat()).await?;
            stream.read_u8().await
        }));
    }
    let (bob, text) = (team.client("bob").await, "x".repeat(100_000));
    for _ in 0..20 {
        assert!(ask(&bob, "echo", json!({"text": text})).await.starts_with("xxx"));
    }
    // None was made to give way, so room was never short.
    assert!(stalled.iter().all(|upload| !upload.is_finished()));
    team.project.write("users.toml", user("bob", &["*"]));
    futures_util::future::try_join_all(stalled).await.unwrap();
}

#[test]
fn a_users_bodies_hold_a_quarter_of_the_connections() {
    let project = Project::with(&["fixture"]);
    project.write("users.toml", alice_and_bob());
    let serve =
        "ulimit -n 256; exec toolcell serve --http=0 --users=users.toml --client-timeout=1h";
    let (_server, address) = listening(project.with_toolchains("sh").args(["-c", serve]));
    let send = |token: &str| {
        let mut stream = std::net::TcpStream::connect(&address).unwrap();
        let head = format!("host: localhost\r\nauthorization: Bearer {token}\r\ncontent-length: 2");
        write!(stream, "POST /mcp HTTP/1.1\r\n{head}\r\nexpect: 100-continue\r\n\r\n").unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        (String::from_utf8_lossy(&status[9..]).into_owned(), stream)
    };
    let hers = [(); 25].map(|()| send("alice-token"));
    assert_eq!([&hers[23].0, &hers[24].0], ["100", "503"]);
    assert_eq!([send("bob-token").0, send("nobody").0], ["100", "401"]);
}
