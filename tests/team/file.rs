//! The users file: its faults, and its changes under a running server.

use serde_json::json;

use super::{Team, alice_and_bob, ask, tools, user, with_folder};
use crate::mcp::client::{
    CURRENT, OLDER, answering, call, meta, outcome, request_text, serve_http,
};
use crate::mcp::http_client::Http;
use crate::support::{Project, Running, eventually, mentions};

const SERVE: [&str; 3] = ["serve", "--http=0", "--users=users.toml"];

#[test]
fn a_fault_stops_the_server_with_its_line() {
    let project = Project::with(&["fixture"]);
    project.run(&SERVE).exits(2).says("cannot read the users file `users.toml`");
    let oauth = |rest: &str| format!("[oauth]\nissuer = 'https://login.example.com'\n{rest}");
    for (text, fault) in [
        ("[user.alice]".into(), "users.toml:1: unknown key `user`"),
        ("[users.alice]\ntoken = 'secret-text'".into(), ":1: `alice` needs a `tools`"),
        ("[users.alice]\ntoken = secret-text".into(), ":2: not valid TOML"),
        ("[users.alice]\ntoken = '${UNSET}'".into(), ":2: `token` needs the variable `UNSET`"),
        ("[users.alice]\ntoken = '${UNSET:-}'".into(), ":2: `token` is empty"),
        ("[users.alice]\ntoken = 'secret-text 2'".into(), "ASCII with no spaces"),
        ("[users.alice]\ntoken = 'a'\ntools = '*'".into(), ":3: `tools` must be a list"),
        (alice_and_bob().replace("bob-", "alice-"), ":5: `token` of `bob` is that of `alice` too"),
        ("[users.'https://login.example.com#7']".into(), "cannot be a user's name"),
        ("[groups.support]\ntools = []".into(), "`groups` needs `[oauth]`"),
        (oauth(""), "needs a `audience`"),
        (oauth("audience = '1234-abcd'"), ":3: `audience` needs `resource` beside it"),
        (oauth("audience = 'https://a.example'\nscopes = ['a\"b']"), ":4: `scopes` must each be"),
        (oauth("").replace("https", "http"), ":2: `issuer` must be https"),
    ] {
        project.write("users.toml", &text);
        assert!(!project.run(&SERVE).exits(2).says(fault).stderr.contains("secret-text"));
    }
    project.write("users.toml", alice_and_bob());
    Running::start(project.command(&SERVE).env("TOOLCELL_TOKEN", "shared"))
        .finish()
        .exits(2)
        .says("`TOOLCELL_TOKEN` cannot be used beside `--users`");
    project.run(&["serve", "--users=users.toml"]).exits(2).says("--http");
}

#[tokio::test]
async fn a_file_from_windows_works_and_slips_are_warned_of() {
    let text = format!("\u{feff}{}", user("alice", &["echo", "fixtur__*"]).replace('\n', "\r\n"));
    let mut team = Team::start(Project::with(&["fixture"]), &text, &[]);
    team.server.until("no tool on offer fits `fixtur__*`\n");
    assert_eq!(tools(&team.client("alice").await).await, ["echo"]);
    team.project.write("users.toml", user("bob", &["echo"]));
    team.server.until("the token of `bob` is short enough to guess");
}

#[test]
fn no_plugin_may_read_it() {
    let project = with_folder();
    project.write("out/users.toml", alice_and_bob());
    let (mut server, _) = serve_http(&project, &["--users=out/users.toml"]);
    server.until("would let the plugin reach a private file");
}

#[tokio::test]
async fn a_change_holds_from_the_very_next_request() {
    let team = Team::start(Project::with(&["fixture"]), &alice_and_bob(), &[]);
    assert!(team.lets_in("bob-token").await && !team.lets_in("carol-token").await);
    team.project.write("users.toml", user("alice", &["add"]) + &user("carol", &["*"]));
    assert!(!team.lets_in("bob-token").await && team.lets_in("carol-token").await);
    assert_eq!(tools(&team.client("alice").await).await, ["add"]);
    std::fs::remove_file(team.project.path("users.toml")).unwrap();
    assert!(!team.lets_in("alice-token").await);
    team.project.write("users.toml", alice_and_bob());
    assert!(team.lets_in("bob-token").await);
}

#[tokio::test]
async fn a_token_in_the_env_file_can_be_changed_too() {
    let project = Project::with(&["fixture"]);
    project.write("keys", "ALICE=first-token");
    let team = Team::start(
        project,
        "users.alice = {token = '${ALICE}', tools = ['*']}",
        &["--env-file=keys"],
    );
    assert!(team.lets_in("first-token").await);
    team.project.write("keys", "ALICE=other-token");
    assert!(!team.lets_in("first-token").await && team.lets_in("other-token").await);

    // What cannot be looked up does not count, and nor does it keep a removed user in.
    let users = team.project.read("users.toml");
    team.project.write(
        "users.toml",
        format!("{users}\nusers.bob = {{token = 'bob-token', tools = ['*']}}"),
    );
    team.project.write("keys", "ALICE=other-token");
    assert!(team.lets_in("bob-token").await);
    team.project.write("keys", "ALICE='other-token");
    assert!(team.lets_in("bob-token").await && !team.lets_in("other-token").await);
    team.project.write("users.toml", users);
    assert!(!team.lets_in("bob-token").await);
    team.project.write("keys", "ALICE=other-token");
    assert!(team.lets_in("other-token").await);
    team.project.write("users.toml", "[");
    assert!(team.lets_in("other-token").await);
    team.project.write("keys", "ALICE=third-token");
    assert!(!team.lets_in("other-token").await && !team.lets_in("third-token").await);
}

#[tokio::test]
async fn an_invalid_file_lets_nobody_new_in_and_still_removes() {
    let before = user("alice", &["echo"]) + &user("bob", &["*"]) + &user("dave", &["*"]);
    let mut team = Team::start(Project::with(&["fixture"]), &before, &[]);
    let carol = user("carol", &["*"]);
    team.project.write("users.toml", format!("{carol}[users"));
    assert!(team.lets_in("bob-token").await && !team.lets_in("carol-token").await);
    team.server.until("users.toml:4: not valid TOML");
    team.server.until("not even a removal");
    let dave = user("dave", &["*"]).replace("dave-token", "${UNSET}");
    team.project.write("users.toml", user("alice", &["*"]) + &carol + &dave);
    team.server.until("users.toml:8: `token` needs the variable `UNSET`");
    for token in ["bob-token", "carol-token", "dave-token"] {
        assert!(!team.lets_in(token).await, "{token}");
    }
    assert_eq!(tools(&team.client("alice").await).await, ["echo"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removed_users_calls_and_streams_end_and_the_others_go_on() {
    let team = Team::start(with_folder(), &alice_and_bob(), &[]);
    let mut waiting = Vec::new();
    for (revision, token) in
        [(CURRENT, "bob-token"), (OLDER, "bob-token"), (CURRENT, "alice-token")]
    {
        let client = Http::sign_in(&team.address, revision, Some(token)).await;
        waiting.push(tokio::spawn(async move {
            ask(&client, "wait_for", json!({"path": "/out/go"})).await
        }));
    }
    let older = Http::sign_in(&team.address, OLDER, Some("bob-token")).await;
    let stream =
        team.get("/mcp").bearer_auth("bob-token").header("mcp-session-id", older.session.unwrap());
    let streams = [stream.send().await.unwrap(), listen(&team.client("bob").await).await];
    let mut alices = listen(&team.client("alice").await).await;
    eventually("the calls", || team.logged("call_started").len() == 3);

    team.project.write("users.toml", user("alice", &["wait_for"]));
    for stream in streams {
        stream.error_for_status().unwrap().text().await.unwrap();
    }
    let alices_call = waiting.pop().unwrap();
    for call in waiting {
        assert_eq!(call.await.unwrap(), "cancelled");
    }
    while !String::from_utf8_lossy(&alices.chunk().await.unwrap().unwrap()).contains("list_changed")
    {
    }
    team.project.write("out/go", "");
    assert_ne!(alices_call.await.unwrap(), "cancelled");
}

async fn listen(client: &Http) -> reqwest::Response {
    let wanted = json!({"notifications": {"toolsListChanged": true}});
    let post =
        client.post(request_text(1, "subscriptions/listen", wanted, Some(&meta(&json!({})))));
    post.header("mcp-method", "subscriptions/listen").send().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_waits_does_not_run_once_its_tool_is_taken_away() {
    let team = Team::start(with_folder(), &alice_and_bob(), &["--max-concurrent=1"]);
    let (alice, bob) = (team.client("alice").await, team.client("bob").await);
    let destroy = call("destroy", json!({"target": "it"}));
    let question = bob.request("tools/call", destroy.clone()).await;
    let blocking =
        tokio::spawn(async move { ask(&alice, "wait_for", json!({"path": "/out/go"})).await });
    eventually("the only slot to be taken", || team.logged("call_started").len() == 1);
    let answered = tokio::spawn(async move {
        bob.request("tools/call", answering(&question, destroy, "accept")).await
    });

    team.project.write("users.toml", user("alice", &["*"]) + &user("bob", &["echo"]));
    assert_eq!(tools(&team.client("bob").await).await, ["echo"]);
    team.project.write("out/go", "");
    blocking.await.unwrap();
    mentions(&answered.await.unwrap().to_string(), "unknown_tool");
    let echoed = team.knock("bob-token").await.json().await.unwrap();
    assert_eq!((&*outcome(&echoed), team.logged("call_started").len()), ("in", 2));
}
