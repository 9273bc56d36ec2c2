//! Tokens from an identity provider.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Team, ask, tools, user, with_folder, with_notes};
use crate::support::issuer::{AUDIENCE, Issuer, now};
use crate::support::{Project, Running, Served, eventually, mentions, repository, tool};

const METADATA: &str = "/.well-known/oauth-protected-resource";

fn for_everyone(issuer: &Issuer) -> Team {
    Team::start(Project::with(&["fixture"]), &(issuer.table() + "tools = ['*']"), &[])
}

#[test]
fn the_official_client_signs_in_through_a_real_provider_and_calls_a_tool() {
    let provider = Served::start(tool("node").arg(repository("tests/js/identity_provider.js")));
    let team = Team::start(Project::with(&["fixture"]), "", &[]);
    let url = format!("http://{}/mcp", team.address);
    let oauth =
        format!("[oauth]\nissuer = '{}'\naudience = '{url}'\nscopes = ['tools']", provider.url);
    team.project.write("users.toml", oauth + "\n[groups.support]\ntools = ['add']");
    let member = json!({"tools": ["add", "toolcell__read_result"], "added": {"sum": 5}});
    let stranger = json!({"tools": [], "added": "unknown_tool"});
    for (mode, login, expected) in
        [("auto", "alice", &member), ("legacy", "alice", &member), ("auto", "bob", &stranger)]
    {
        let client = Running::start(
            tool("node").arg(repository("tests/js/sign_in.js")).args([mode, &url, login]),
        );
        assert_eq!(client.finish().exits(0).json(), *expected, "{mode} {login}");
    }
    assert_eq!(team.logged("call_started")[0]["call"]["user"], format!("{}#alice", provider.url));
}

#[tokio::test]
async fn a_client_without_a_token_is_told_where_to_get_one() {
    let issuer = Issuer::start();
    let team =
        Team::start(Project::with(&["fixture"]), &(issuer.table() + "scopes = ['a', 'b']"), &[]);
    let challenge = format!(
        r#"Bearer resource_metadata="https://tools.example.com{METADATA}/mcp", scope="a b""#
    );
    let token = issuer.token(json!({}));
    let refused = team.get(&format!("/mcp?access_token={token}")).send().await.unwrap();
    assert_eq!(
        (refused.status().as_u16(), &refused.headers()["www-authenticate"]),
        (401, &challenge.parse().unwrap())
    );
    for path in [METADATA.into(), format!("{METADATA}/mcp")] {
        let document: Value = team.get(&path).send().await.unwrap().json().await.unwrap();
        let expected = json!({
            "resource": AUDIENCE,
            "authorization_servers": [issuer.url],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["a", "b"],
        });
        assert_eq!(document, expected);
    }
    let printed = team.project.run(&["serve", "--http=80", "--users=users.toml", "--print-config"]);
    assert_eq!(printed.json()["mcpServers"]["toolcell"], json!({"type": "http", "url": AUDIENCE}));
    team.project.write("users.toml", user("alice", &["*"]));
    assert_eq!(team.get(METADATA).send().await.unwrap().status(), 404);
}

/// As the official Python client does, which sends a body apart from its headers.
#[test]
fn the_connection_of_a_challenge_serves_the_next_request_or_says_that_it_will_not() {
    let team = Team::start(Project::with(&["fixture"]), &user("alice", &["*"]), &[]);
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n\r\n";
    for rest in ["{}GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n", ""] {
        let (mut stream, mut replies) = (TcpStream::connect(&team.address).unwrap(), String::new());
        let refusals = team.logged("sign_in_refused").len();
        stream.write_all(head.as_bytes()).unwrap();
        eventually("the refusal", || team.logged("sign_in_refused").len() > refusals);
        stream.write_all(rest.as_bytes()).unwrap();
        stream.read_to_string(&mut replies).unwrap();
        let (challenge, next) = replies.split_once("TOKEN`\n").unwrap();
        assert_ne!(challenge.contains("connection: close"), next.contains("200 OK"), "{replies}");
    }
}

#[tokio::test]
async fn every_bad_token_gets_the_same_401_and_the_log_says_why() {
    let mut issuer = Issuer::start();
    let mut keys = issuer.published.lock().unwrap().clone().unwrap();
    issuer.new_key("unpublished", "RS256");
    keys.extend([issuer.new_key("for-encrypting", "ES256"), json!({"kty": "new", "kid": "first"})]);
    keys[1]["use"] = "enc".into();
    let secret = json!({"kty": "oct", "kid": "shared", "alg": "HS256", "k": "c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0LXNlY3JldA"});
    keys.push(issuer.add_key(secret));
    issuer.publish(&keys);
    let cases = [
        ("expired", json!({"claims": {"exp": now() - 1}})),
        ("not_yet_valid", json!({"claims": {"nbf": now() + 600}})),
        ("wrong_audience", json!({"claims": {"aud": [format!("{AUDIENCE}/other")]}})),
        ("wrong_issuer", json!({"claims": {"iss": format!("{}/", issuer.url)}})),
        ("wrong_issuer", json!({"claims": {"iss": null}})),
        ("malformed", json!({"claims": {"aud": null}})),
        ("malformed", json!({"claims": {"exp": null}})),
        ("malformed", json!({"claims": {"sub": ""}})),
        ("malformed", json!({"claims": {"cnf": {"jkt": "a key"}}})),
        ("malformed", json!({"header": {"typ": "logout+jwt"}})),
        ("bad_signature", json!({"kid": "unpublished"})),
        ("bad_signature", json!({"kid": "unpublished", "header": {"kid": "first"}})),
        ("bad_signature", json!({"kid": "for-encrypting"})),
        ("bad_signature", json!({"kid": "shared"})),
    ];
    let mut tokens = issuer.sign(cases.iter().map(|(_, token)| token.clone()));
    let good = issuer.token(json!({}));
    let [header, claims, signature] = good.split('.').collect::<Vec<_>>()[..] else {
        panic!("{good}")
    };
    let others = issuer.token(json!({"sub": "bob"}));
    let unsigned = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#);
    let forged = format!("{header}.{}.{signature}", others.split('.').nth(1).unwrap());
    tokens.extend([forged, format!("{unsigned}.{claims}."), "..".into(), "word".into()]);
    let mut reasons = Vec::from_iter(cases.map(|(reason, _)| reason));
    reasons.extend(["bad_signature", "malformed", "unknown_token", "unknown_token"]);

    let team = for_everyone(&issuer);
    assert!(team.lets_in(&good).await);
    for token in &tokens {
        let refused = team.knock(token).await;
        let challenge = format!(
            r#"Bearer resource_metadata="https://tools.example.com{METADATA}/mcp", error="invalid_token""#
        );
        assert_eq!(
            (refused.status().as_u16(), &refused.headers()["www-authenticate"]),
            (401, &challenge.parse().unwrap())
        );
        assert_eq!(
            refused.text().await.unwrap(),
            "send the token as `Authorization: Bearer TOKEN`\n"
        );
    }
    let logged = team.logged("sign_in_refused");
    assert_eq!(
        Value::from_iter(logged.iter().map(|event| event["reason"].clone())),
        json!(reasons)
    );
    mentions(logged[2]["detail"].as_str().unwrap(), "/mcp/other");
    assert!(!team.project.read("log").contains(claims) && team.logged("call_finished").len() == 1);
}

#[tokio::test]
async fn each_usual_algorithm_is_taken() {
    let mut issuer = Issuer::start();
    let algorithms =
        ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"];
    let mut keys = algorithms.map(|alg| issuer.new_key(alg, alg));
    let modulus = BASE64_URL_SAFE_NO_PAD.decode(keys[0]["n"].as_str().unwrap()).unwrap();
    keys[0]["n"] = BASE64_URL_SAFE_NO_PAD.encode([&[0], &modulus[..]].concat()).into();
    keys[1].as_object_mut().unwrap().remove("alg");
    issuer.publish(&keys);
    let team = for_everyone(&issuer);
    let unusual = json!({"kid": "ES256", "header": {"kid": null, "typ": "at+JWT"}, "claims": {"aud": ["other", AUDIENCE], "nbf": now() + 5}});
    for token in issuer.sign(algorithms.map(|alg| json!({"kid": alg})).into_iter().chain([unusual]))
    {
        assert!(team.lets_in(&token).await, "{token}");
    }
}

#[tokio::test]
async fn a_token_that_was_taken_is_refused_once_it_has_expired() {
    let issuer = Issuer::start();
    let team = for_everyone(&issuer);
    // On a slow machine, the first may expire before it arrives.
    for life in (1..).map(|step| 3 * step) {
        let expires = now() + life;
        let token = issuer.token(json!({"exp": expires}));
        if team.lets_in(&token).await {
            eventually("its end", || now() >= expires);
            return assert!(!team.lets_in(&token).await);
        }
        assert!(now() >= expires);
    }
}

#[tokio::test]
async fn groups_give_tools_and_a_subject_is_never_a_listed_user() {
    let issuer = Issuer::start();
    let groups = "[groups.support]\ntools = ['notes__list*', 'save_note']\n[groups.maths]\ntools = ['add']\n";
    let team = Team::start(with_notes(), &(issuer.table() + groups + &user("alice", &["*"])), &[]);
    for (groups, expected) in [
        (json!(["maths", "unknown", 7, "support"]), &["add", "list_notes", "save_note"][..]),
        (json!("maths"), &["add"]),
        (json!(null), &[]),
    ] {
        assert_eq!(
            tools(&team.with_token(&issuer.token(json!({"groups": groups}))).await).await,
            expected
        );
    }
    for subject in ["alice", "../../../notes"] {
        let client =
            team.with_token(&issuer.token(json!({"sub": subject, "groups": ["support"]}))).await;
        assert_eq!(ask(&client, "save_note", json!({"title": "a", "text": ""})).await, "saved");
    }
    assert_eq!(ask(&team.client("alice").await, "list_notes", json!({})).await, r#"{"titles":[]}"#);
    assert_eq!(
        Vec::from_iter(
            team.project.path("state").read_dir().unwrap().map(|it| it.unwrap().file_name())
        ),
        [".users"]
    );

    let renamed = format!(
        "[oauth]\nissuer = '{}'\naudience = 'app-7'\nresource = '{AUDIENCE}'\ngroups_claim = 'roles'\n",
        issuer.url
    );
    team.project.write("users.toml", renamed + groups);
    let token = issuer.token(json!({"aud": "app-7", "roles": ["maths"], "groups": ["support"]}));
    assert_eq!(tools(&team.with_token(&token).await).await, ["add"]);
    assert!(!team.lets_in(&issuer.token(json!({}))).await);
}

#[tokio::test]
async fn keys_rotate_and_a_withdrawn_one_stops_counting() {
    let mut issuer = Issuer::start();
    let (mut team, old) = (for_everyone(&issuer), issuer.token(json!({})));
    assert!(team.lets_in(&old).await);
    let second = issuer.new_key("second", "ES256");
    issuer.publish(&[second]);
    let new = issuer.sign([json!({"kid": "second"})]).remove(0);
    assert!(team.lets_in(&new).await);
    issuer.publish(&[]);
    assert!(!team.lets_in(&old).await && !team.lets_in(&new).await);
    team.server.until("it publishes no key");
}

#[tokio::test]
async fn an_invalid_file_lets_in_only_those_who_have_signed_in_before() {
    let issuer = Issuer::start();
    let team = for_everyone(&issuer);
    let tokens = issuer.sign([
        json!({}),
        json!({"claims": {"jti": "2"}}),
        json!({"claims": {"sub": "bob"}}),
    ]);
    assert!(team.lets_in(&tokens[0]).await);
    let valid = team.project.read("users.toml");
    team.project.write("users.toml", format!("{valid}\n["));
    assert!(team.lets_in(&tokens[1]).await && !team.lets_in(&tokens[2]).await);
    assert_eq!(team.logged("sign_in_refused")[0]["reason"], "invalid_users_file");
    team.project.write("users.toml", valid);
    assert!(team.lets_in(&tokens[2]).await);
}

#[tokio::test]
async fn held_keys_outlast_their_issuer_and_a_reload() {
    let mut issuer = Issuer::start();
    issuer.new_key("unpublished", "ES256");
    let keys = issuer.published.lock().unwrap().take().unwrap();
    let mut team = for_everyone(&issuer);
    team.server.until("cannot get the keys");
    let tokens =
        issuer.sign([json!({}), json!({"kid": "unpublished"}), json!({"claims": {"sub": "bob"}})]);
    issuer.publish(&keys);
    assert!(team.lets_in(&tokens[0]).await);

    *issuer.published.lock().unwrap() = None;
    assert!(!team.lets_in(&tokens[1]).await);
    team.server.until("(keys held: 1)");
    std::fs::remove_file(team.project.path("users.toml")).unwrap();
    assert!(!team.lets_in(&tokens[2]).await);
    team.project.write("users.toml", issuer.table() + "groups_claim = 'roles'\ntools = ['*']");
    assert!(team.lets_in(&tokens[2]).await);
}

#[tokio::test]
async fn a_flood_of_bad_tokens_causes_few_fetches_and_few_lines_and_is_counted_whole() {
    let mut issuer = Issuer::start();
    issuer.new_key("unpublished", "ES256");
    let team = for_everyone(&issuer);
    let made_up =
        (0..300).map(|number| json!({"kid": "unpublished", "header": {"kid": number.to_string()}}));
    for token in issuer.sign(made_up) {
        assert!(!team.lets_in(&token).await);
    }
    assert!(!team.lets_in("other").await && team.lets_in(&issuer.token(json!({}))).await);
    assert_eq!(team.logged("sign_in_refused").last().unwrap()["reason"], "unknown_token");
    team.server.signal(Signal::TERM);
    let counted = || -> u64 {
        team.logged("sign_in_refused").iter().map(|it| it["count"].as_u64().unwrap()).sum()
    };
    eventually("the count", || counted() == 301);
    assert!(issuer.key_fetches() < 30 && team.logged("sign_in_refused").len() < 30);
    mentions(
        &team.project.run(&["log", "log"]).stdout,
        "refused  bad_signature 300, unknown_token 1\n",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_audience_ends_the_calls_of_the_old_even_in_an_invalid_file() {
    let issuer = Issuer::start();
    let team = Team::start(with_folder(), &(issuer.table() + "tools = ['*']"), &[]);
    let token = issuer.token(json!({}));
    let client = team.with_token(&token).await;
    let call =
        tokio::spawn(async move { ask(&client, "wait_for", json!({"path": "/out/go"})).await });
    eventually("the call", || team.logged("call_started").len() == 1);
    team.project.write("users.toml", issuer.table().replace("/mcp", "/other") + "slip = 1");
    assert_eq!(call.await.unwrap(), "cancelled");
    assert!(!team.lets_in(&token).await);
}
