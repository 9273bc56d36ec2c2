//! Two users of one server have nothing of each other's.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Team, alice_and_bob, ask, reply, tools, user, with_notes};
use crate::mcp::client::{
    CURRENT, OLDER, answering, call, is_question, listening, meta, outcome, post_call,
    request_text, serve_http,
};
use crate::mcp::http_client::Http;
use crate::support::{Project, Server, Wat, http_client, mentions, repository};

#[tokio::test]
async fn another_users_tool_looks_like_no_tool() {
    let project = with_notes();
    let region = json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    let routed =
        json!({"name": "routed", "description": "Has an argument in a header.", "input": region});
    Wat::declaring(json!({"tools": [routed]})).install(&project, "headers");
    project.write("plugins/broken.wasm", "no plugin");
    let team = Team::start(
        project,
        &(user("alice", &["*"]) + &user("bob", &["fixture__a*", "echo"])),
        &[],
    );
    let (alice, bob) = (team.client("alice").await, team.client("bob").await);
    assert_eq!(tools(&bob).await, ["add", "allocate", "append", "echo"]);
    assert_eq!(ask(&alice, "list_notes", json!({})).await, r#"{"titles":[]}"#);

    // The same server, but with nothing that is not his.
    let alone =
        Team::start(Project::with(&["fixture"]), &user("bob", &["fixture__a*", "echo"]), &[]);
    let bob_alone = alone.client("bob").await;
    for name in ["list_notes", "notes__list_notes", "list_note", "notes", "routed", "broken"] {
        let got = reply(&bob, name, json!({"region": "eu"})).await;
        assert_eq!(got["error"]["data"]["error_code"], "unknown_tool", "{got}");
        assert_eq!(got, reply(&bob_alone, name, json!({"region": "eu"})).await);
    }
    let with_header = post_call(&http_client(), &team.address, "routed", json!({}));
    let got = with_header.bearer_auth("bob-token").header("mcp-param-region", "eu").send().await;
    mentions(&got.unwrap().text().await.unwrap(), "unknown_tool");
}

#[tokio::test]
async fn searches_scripts_and_metrics_reach_only_the_users_own_tools() {
    let project = with_notes().plugin("python", "python").policy("python", "calls.tools = ['*']");
    let monitor = user("monitor", &[]) + "metrics = true\n";
    let users = user("alice", &["*"]) + &user("bob", &["run_python", "add", "echo"]) + &monitor;
    let team = Team::start(project, &users, &["--search-above=2"]);
    let (alice, bob) = (team.client("alice").await, team.client("bob").await);
    let script = json!({"code": "print(tools.add(a=1, b=2)['sum'], tools.list_notes())"});
    assert_eq!(ask(&alice, "run_python", script.clone()).await, "3 {'titles': []}\n");
    mentions(&reply(&bob, "run_python", script).await.to_string(), "unknown_tool");
    let search = json!({"query": "notes"});
    mentions(&ask(&alice, "toolcell__search_tools", search.clone()).await, "list_notes");
    mentions(&ask(&bob, "toolcell__search_tools", search).await, "No tool matches");
    let through = json!({"name": "list_notes", "arguments": {}});
    assert_eq!(ask(&bob, "toolcell__call_tool", through).await, "unknown_tool");

    for (name, sees_notes) in [("bob", false), ("alice", true), ("monitor", true)] {
        let metrics = team.get("/metrics").bearer_auth(format!("{name}-token")).send().await;
        let metrics = metrics.unwrap().text().await.unwrap();
        mentions(&metrics, r#"toolcell_calls_total{tool="add"} 2"#);
        assert_eq!(metrics.contains("list_notes"), sees_notes, "{name}");
    }
    let nested = team.logged("call_started").into_iter().filter(|it| it["call"]["tool"] == "add");
    assert_eq!(
        Value::from_iter(nested.map(|it| it["call"]["user"].clone())),
        json!(["alice", "bob"])
    );
}

#[tokio::test]
async fn each_has_their_own_state_and_the_first_releases_stays() {
    let project = with_notes();
    let stored = std::fs::read(repository("tests/frozen/v1/state/notes/notes.json")).unwrap();
    project.write("state/notes/notes.json", &stored);
    let names = ["alice", "Alice", "../../notes", "..", "/", "茶"];
    let entry =
        |(number, name)| format!("[users.'{name}']\ntoken = 'token-{number}'\ntools = ['*']\n");
    let users = String::from_iter(names.iter().enumerate().map(entry));
    let team = Team::start(project, &users, &[]);
    for (number, name) in names.iter().enumerate() {
        let client = team.with_token(&format!("token-{number}")).await;
        assert_eq!(ask(&client, "save_note", json!({"title": name, "text": ""})).await, "saved");
    }
    let Team { project, .. } = team;
    let team = Team::start(project, &users, &[]);
    for (number, name) in names.iter().enumerate() {
        let client = team.with_token(&format!("token-{number}")).await;
        assert_eq!(
            ask(&client, "list_notes", json!({})).await,
            json!({"titles": [name]}).to_string()
        );
    }
    let files = walkdir::WalkDir::new(team.project.path("")).into_iter().flatten();
    let files = Vec::from_iter(files.filter(|file| file.file_name() == "notes.json"));
    let of_users = files
        .iter()
        .filter(|file| file.path().ancestors().nth(2).unwrap().ends_with("state/.users/notes"));
    assert_eq!((files.len(), of_users.count()), (names.len() + 1, names.len()));

    let (_server, address) = serve_http(&team.project, &[]);
    let anyone = Http::connect(&address, CURRENT).await;
    assert_eq!(ask(&anyone, "list_notes", json!({})).await, r#"{"titles":["supplier","茶"]}"#);
    team.project.run(&["remove", "notes", "--purge"]).exits(0);
    assert!(files.iter().all(|file| !file.path().exists()));
}

#[tokio::test]
async fn a_cut_result_is_its_users_alone() {
    for flags in [&[][..], &["--stateless"]] {
        let team = Team::start(Project::with(&["fixture"]), &alice_and_bob(), flags);
        let page =
            ask(&team.client("alice").await, "repeat", json!({"text": "x", "times": 20_000})).await;
        let read_on: Value =
            page.rsplit_once(" with ").unwrap().1.trim_end_matches(']').parse().unwrap();
        let read = async |name| {
            ask(&team.client(name).await, "toolcell__read_result", read_on.clone()).await
        };
        assert_eq!(read("bob").await, "invalid_arguments");
        assert!(read("alice").await.starts_with("xxx"));
    }
}

#[tokio::test]
async fn only_the_user_who_was_asked_can_answer() {
    let team = Team::start(Project::with(&["fixture"]), &alice_and_bob(), &[]);
    let (alice, bob) = (team.client("alice").await, team.client("bob").await);
    let destroy = call("destroy", json!({"target": "it"}));
    let question = alice.request("tools/call", destroy.clone()).await;
    let answer = answering(&question, destroy, "accept");
    assert!(is_question(&bob.request("tools/call", answer.clone()).await));
    assert!(team.logged("call_started").is_empty());
    assert_eq!(outcome(&alice.request("tools/call", answer).await), "destroyed it");
    let call = &team.logged("call_started")[0]["call"];
    assert_eq!((&call["user"], &call["approver"]), (&json!("alice"), &json!("alice")));
}

#[tokio::test]
async fn an_older_clients_session_does_not_exist_for_another_user() {
    let team = Team::start(Project::with(&["fixture"]), &alice_and_bob(), &[]);
    let mut client = Http::sign_in(&team.address, OLDER, Some("alice-token")).await;
    client.token = Some("bob-token".into());
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
    let (http, post) = client.post(list).build_split();
    for method in ["POST", "GET", "DELETE"] {
        let mut request = post.as_ref().unwrap().try_clone().unwrap();
        *request.method_mut() = method.parse().unwrap();
        assert_eq!(http.execute(request).await.unwrap().status(), 404, "{method}");
    }
    client.token = Some("alice-token".into());
    assert_eq!(ask(&client, "echo", json!({"text": "mine"})).await, "mine");
}

/// The liar may GET a public host, and the notes are sensitive.
fn guarded(site: &Server, users: &str, flags: &[&str]) -> (Team, Value) {
    let project = with_notes()
        .plugin("liar", "liar")
        .policy("liar", &format!("[[http]]\nurl = '{}'", site.url));
    let flags = [&["--guard", "--public-range=127.0.0.0/8"], flags].concat();
    (Team::start(project, users, &flags), json!({"steps": [format!("get {}/", site.url)]}))
}

#[tokio::test]
async fn the_guard_remembers_for_each_user_and_past_a_new_token() {
    let site = Server::start(|_| "fine");
    let (team, get) = guarded(&site, &alice_and_bob(), &[]);
    let (alice, bob) = (team.client("alice").await, team.client("bob").await);
    ask(&alice, "list_notes", json!({})).await;
    assert!(is_question(&reply(&alice, "act", get.clone()).await));
    mentions(&ask(&bob, "act", get.clone()).await, "done");

    team.project.write("users.toml", alice_and_bob().replace("alice-token", "another-token"));
    assert!(is_question(&reply(&team.with_token("another-token").await, "act", get).await));
    assert_eq!(site.received().len(), 1);
}

#[tokio::test]
async fn a_replica_takes_as_read_only_what_the_user_could_have_read() {
    let site = Server::start(|_| "fine");
    let (team, get) =
        guarded(&site, &(user("alice", &["*"]) + &user("bob", &["act"])), &["--stateless"]);
    let bob = team.client("bob").await;
    assert!(is_question(&reply(&team.client("alice").await, "act", get.clone()).await));
    mentions(&ask(&bob, "act", get.clone()).await, "done");
    team.project.write("users.toml", alice_and_bob());
    assert!(is_question(&reply(&bob, "act", get).await));
}

#[tokio::test]
async fn the_log_has_the_verified_user_beside_the_claimed_name_and_no_token() {
    let team = Team::start(Project::with(&["fixture"]), &alice_and_bob(), &[]);
    let mut bob = team.client("bob").await;
    bob.name = "alice";
    ask(&bob, "echo", json!({"text": "alice-token and bob-token"})).await;
    let call = &team.logged("call_finished")[0]["call"];
    assert_eq!((&call["user"], &call["caller"]), (&json!("bob"), &json!("mcp:alice")));
    assert!(!team.project.read("log").contains("-token"));
    mentions(&team.project.run(&["log", "log"]).stdout, "user bob, by mcp:alice)");
    bob.name = "x, approval: yes";
    ask(&bob, "fail", json!({"code": "ok", "retryable": false})).await;
    let shown = team.project.run(&["log", "log"]).stdout;
    mentions(&shown, r#"user bob, by "mcp:x, approval: yes")"#);
    mentions(&shown, "← fail error");
}

#[tokio::test]
async fn a_token_reaches_no_service_and_no_approver() {
    let site = Server::start(|_| "fine");
    let policy = format!("tools.act.approval = true\n[[http]]\nurl = '{}'", site.url);
    let project = Project::with(&["liar"]).policy("liar", &policy);
    project.write("users.toml", "users.alice = {token = '${ALICE}', tools = ['*']}");
    project.write_program(
        "ask",
        "#!/bin/sh\n{ /bin/cat; /usr/bin/env; } > asked; echo '{\"approve\": true}'",
    );
    let mut serve =
        project.command(&["serve", "--http=0", "--users=users.toml", "--approver=./ask"]);
    let (_server, address) = listening(serve.env("ALICE", "her-token").env("DISPLAY", ":7"));
    let alice = Http::sign_in(&address, CURRENT, Some("her-token")).await;
    mentions(&ask(&alice, "act", json!({"steps": [format!("get {}/", site.url)]})).await, "done");
    let seen = format!("{} {:?}", project.read("asked"), site.received());
    for part in [r#""user":"alice""#, "For the user alice", "DISPLAY=:7", "user-agent"] {
        mentions(&seen, part);
    }
    assert!(!seen.contains("her-token"), "{seen}");
}

/// Nothing is kept for such a user, so the guard would not remember what the call had read.
#[tokio::test]
async fn a_request_that_began_with_no_tools_gets_none_while_its_body_comes() {
    let team = Team::start(with_notes(), &user("alice", &[]), &["--guard"]);
    let body =
        request_text(1, "tools/call", call("list_notes", json!({})), Some(&meta(&json!({}))));
    let mut stream = TcpStream::connect(&team.address).unwrap();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer alice-token\r\n\
         content-type: application/json\r\nmcp-protocol-version: {CURRENT}\r\nmcp-method: tools/call\r\n\
         mcp-name: list_notes\r\nconnection: close\r\nexpect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100".len()]).unwrap();
    team.project.write("users.toml", user("alice", &["*"]));
    assert_eq!(ask(&team.client("alice").await, "list_notes", json!({})).await, r#"{"titles":[]}"#);
    stream.write_all(body.as_bytes()).unwrap();
    mentions(&std::io::read_to_string(stream).unwrap(), "unknown_tool");
}
