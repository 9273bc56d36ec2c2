//! Replicas behind a real proxy, and the manifests that run them.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rustix::process::Signal;
use serde_json::json;

use super::client::{http_outcome, listening, post_call};
use crate::support::issuer::Issuer;
use crate::support::{
    Project, Running, Server, eventually, http_client, mentions, repository, tool,
};

/// Runs the committed configuration, with this test's addresses in it.
fn nginx(project: &Project, replicas: [&str; 2]) -> (Running, String) {
    let front = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let site = std::fs::read_to_string(repository("deploy/nginx.conf")).unwrap();
    let site = site.replace("127.0.0.1:8080;", &format!("{front};"));
    let site = site.replace("127.0.0.1:8081", replicas[0]).replace("127.0.0.1:8082", replicas[1]);
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let main = "daemon off; master_process off; pid nginx.pid; events {}";
    project
        .write("nginx/nginx.conf", format!("{main} http {{ access_log off; {scratch}\n{site} }}"));
    let proxy = Running::start(
        tool("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(project.path("nginx")),
    );
    eventually("nginx", || TcpStream::connect(&front).is_ok());
    (proxy, front)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_call_is_lost_or_run_twice_while_a_replica_restarts() {
    let project =
        Project::with(&["fixture"]).policy("fixture", "[[dirs]]\npath = '../out'\nwrite = true");
    project.write("out/calls", "");
    let replica = |address: &str| {
        listening(&mut project.command(&["serve", "--stateless", "--http", address]))
    };
    // An address of its own, so that no other test takes the port while this replica is down.
    let ((first, address), (_second, other)) = (replica("127.0.0.81:0"), replica("0"));
    let (_proxy, front) = nginx(&project, [&address, &other]);

    let (sent, done) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let clients = std::iter::repeat_n(http_client(), 64).map(|client| {
        let (front, sent, done) = (front.clone(), sent.clone(), done.clone());
        tokio::spawn(async move {
            while !done.load(Relaxed) {
                let arguments = json!({"path": "/out/calls", "line": sent.fetch_add(1, Relaxed).to_string(), "wait": 20});
                assert_eq!(http_outcome(post_call(&client, &front, "append", arguments)).await, "done");
            }
        })
    });
    let clients: Vec<_> = clients.collect();
    let more_calls = || {
        let goal = sent.load(Relaxed) + 300;
        eventually("more calls", || {
            sent.load(Relaxed) > goal || clients.iter().any(|client| client.is_finished())
        });
    };
    more_calls();
    first.signal(Signal::TERM);
    first.finish().exits(0);
    more_calls();
    let _restarted = replica(&address);
    let metrics = async || {
        http_client()
            .get(format!("http://{address}/metrics"))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    while !metrics().await.contains("append") && !clients.iter().any(|client| client.is_finished())
    {
        more_calls();
    }
    done.store(true, Relaxed);
    futures_util::future::try_join_all(clients).await.unwrap();

    let mut ran: Vec<usize> =
        project.read("out/calls").lines().map(|line| line.parse().unwrap()).collect();
    ran.sort_unstable();
    assert!(ran.into_iter().eq(0..sent.load(Relaxed)));
}

#[test]
fn the_manifests_fit_the_kubernetes_schemas() {
    let mut validate = tool("kubernetes-validate");
    let checked =
        Running::start(validate.arg("--strict").arg(repository("deploy/kubernetes.yaml")))
            .finish()
            .exits(0);
    let kinds = "deployment persistentvolumeclaim cronjob service horizontalpodautoscaler poddisruptionbudget";
    for kind in kinds.split(' ') {
        mentions(&checked.stdout, &format!("passed for resource {kind}/toolcell"));
    }
}

/// Runs the committed arguments and users, with this test's folders and addresses in them.
#[tokio::test(flavor = "multi_thread")]
async fn replicas_as_in_the_manifests_share_users_state_an_approver_and_logs() {
    let project = Project::with(&["notes"]).policy("notes", "[state]");
    let (issuer, approver) =
        (Issuer::start(), Server::start(|_| r#"{"approve": true, "by": "dana"}"#));
    let committed = |file: &str| std::fs::read_to_string(repository(file)).unwrap();
    let users = committed("deploy/users.toml").replace("https://login.example.com", &issuer.url);
    project.write("etc/toolcell/users.toml", users);
    let manifest = committed("deploy/kubernetes.yaml")
        .replace("=/", &format!("={}", project.path("").display()))
        .replace("0.0.0.0:8080", "0")
        .replace("http://approver", &approver.url);
    mentions(&committed("Dockerfile"), "XDG_STATE_HOME=/var/lib\n");
    let container = |number: usize| {
        let lines = manifest.split("args:\n").nth(number).unwrap().lines();
        let mut command = project
            .command(&Vec::from_iter(lines.map_while(|line| line.trim().strip_prefix("- "))));
        command.env("XDG_STATE_HOME", project.path("var/lib"));
        command.envs([("REPORTS_TOKEN", "for-reports"), ("PROMETHEUS_TOKEN", "for-metrics")]);
        command
    };
    let replicas = [(); 2].map(|()| listening(&mut container(1)));
    let (_proxy, front) = nginx(&project, [&replicas[0].1, &replicas[1].1]);

    let (person, title) = (issuer.token(json!({"groups": ["staff"]})), json!({"title": "a"}));
    let call = async |address: &str, token: &str, tool, arguments: &serde_json::Value| {
        http_outcome(post_call(&http_client(), address, tool, arguments.clone()).bearer_auth(token))
            .await
    };
    call(&replicas[0].1, &person, "save_note", &json!({"title": "a", "text": "mine"})).await;
    assert_eq!(call(&replicas[1].1, &person, "read_note", &title).await, "mine");
    assert_eq!(call(&front, "for-reports", "read_note", &title).await, "not_found");
    assert_eq!(call(&front, &person, "delete_note", &title).await, "deleted");
    let refused = post_call(&http_client(), &front, "read_note", title).send().await.unwrap();
    assert_eq!((refused.status().as_u16(), approver.received().len()), (401, 1));

    Running::start(&mut container(2)).finish().exits(0).says("deleted 0 logs");
    let mut search = project.command(&["log", "--since=1h"]);
    let found =
        Running::start(search.env("XDG_STATE_HOME", project.path("var/lib"))).finish().stdout;
    for part in ["4 calls, 1 failed", "#alice  ok (approval: yes from dana)", r#"for "127.0.0.1""#]
    {
        mentions(&found, part);
    }
}

/// Follows each copied file to the command that makes it, since the tests need no Docker.
#[test]
fn the_image_copies_only_what_its_own_build_makes() {
    let dockerfile = std::fs::read_to_string(repository("Dockerfile")).unwrap();
    let (build, image) = dockerfile.rsplit_once("\nFROM ").unwrap();
    mentions(build, "WORKDIR /source\nCOPY . .\n");
    let (_, run) = build.split_once("\nRUN make ").unwrap();
    let (targets, rest) = run.split_once(" && ").unwrap();
    let mut make = tool("make");
    make.args(["--dry-run", "--always-make"]).args(targets.split(' ')).current_dir(repository(""));
    let commands = Running::start(&mut make).finish().exits(0).stdout + rest;

    let mut sources = Vec::new();
    for copy in image.lines().filter(|line| line.starts_with("COPY ")) {
        mentions(copy, "--from=build ");
        sources.push(copy.rsplit(' ').nth(1).unwrap());
    }
    let made_by = [
        ("/source/target/release/toolcell", "cargo build --locked --release"),
        ("/source/plugins/*.wasm", "toolcell build $built"),
        ("/empty", "mkdir /empty"),
        ("/empty", "mkdir /empty"),
    ];
    assert_eq!(sources, made_by.map(|(source, _)| source));
    for (_, command) in made_by {
        mentions(&commands, command);
    }
}
