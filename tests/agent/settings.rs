//! Choosing a provider, and keeping each key to its own.

use serde_json::json;

use super::model::{KEY, Model, Wire, text};
use crate::support::{Project, Ran, Running, Server};

fn run(project: &Project, flags: &[&str], variables: &[(&str, &str)]) -> Ran {
    Running::start(project.command(&["run", "go"]).args(flags).envs(variables.iter().copied()))
        .finish()
}

fn plain_server() -> Server {
    Server::start(|request| match request.uri.path() {
        "/v1/models" => json!({"data": [{"id": "small"}, {"id": "large"}]}).to_string(),
        _ => json!({"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]})
            .to_string(),
    })
}

#[test]
fn wrong_settings_are_named_with_the_next_step() {
    let (project, server) = (Project::with(&["fixture"]), plain_server());
    let base = format!("--base-url={}/v1", server.url);
    run(&project, &[], &[]).exits(2).says("no model provider is set\nhint:");
    run(&project, &[], &[("GEMINI_API_KEY", "a"), ("OPENAI_API_KEY", "b")])
        .exits(2)
        .says("OPENAI_API_KEY, GEMINI_API_KEY\nhint: choose with `--provider`");
    run(&project, &[&base, "--provider=deepseek", "--model=m"], &[])
        .exits(2)
        .says("`DEEPSEEK_API_KEY` is not set\nhint:");
    run(&project, &[&base, "--provider=antropic"], &[]).exits(2).says("the nearest is `anthropic`");
    run(&project, &["--base-url=localhost:1", "--model=m"], &[])
        .exits(2)
        .says("not an HTTP or HTTPS URL");
    run(&project, &[&base, "--model=m", "--tool-choice=ecko"], &[])
        .exits(2)
        .says("the nearest is `echo`");
    run(&project, &[&base, "--model=m", "--param", "user=me"], &[]).exits(2).says("not JSON");
    assert_eq!(server.received().len(), 0);
    run(&project, &[&base], &[])
        .exits(2)
        .says("the server has:\n  small\n  large\nhint: pass `--model NAME`");
}

#[test]
fn a_server_that_is_down_gets_one_message() {
    // The port stays ours, but nothing listens on it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let base = format!("http://{}/v1", socket.local_addr().unwrap());
    let ran = run(&Project::with(&["fixture"]), &["--base-url", &base, "--model=m"], &[]).exits(1);
    let ran = ran
        .says(&format!("the model server at {base} cannot be reached"))
        .says("hint: start the server");
    assert_eq!(ran.stderr.lines().count(), 2);
}

#[test]
fn a_lone_key_selects_its_provider() {
    // The proxy stands in for the network, and refuses.
    let proxy = Server::start(|_| axum::http::StatusCode::FORBIDDEN);
    let variables = [("ANTHROPIC_API_KEY", "bad\nkey"), ("HTTPS_PROXY", &proxy.url)];
    run(&Project::with(&["fixture"]), &["--model=m"], &variables)
        .exits(2)
        .says("the key in `ANTHROPIC_API_KEY` has characters");
}

#[test]
fn a_providers_key_goes_elsewhere_only_if_the_provider_is_named() {
    let (project, server, proxy) = (Project::with(&["fixture"]), plain_server(), plain_server());
    let base = format!("--base-url={}/v1", server.url);
    let mut keys = vec![
        ("OPENAI_API_KEY", "openai"),
        ("OPENROUTER_API_KEY", "router"),
        ("HTTP_PROXY", &proxy.url),
    ];
    run(&project, &[&base, "--model=m"], &keys).exits(0);
    run(&project, &[&base, "--model=m", "--provider=openai-chat"], &keys).exits(0);
    run(&project, &[&base, "--model=m", "--provider=openrouter"], &keys).exits(0);
    keys.push(("TOOLCELL_API_KEY", "other"));
    run(&project, &[&base, "--model=m"], &keys).exits(0);
    run(&project, &[&base, "--model=m", "--provider=ollama"], &keys).exits(0);
    let received = server.received();
    let sent: Vec<_> = received.iter().map(|request| request.header("authorization")).collect();
    assert_eq!(sent, [None, None, Some("Bearer router"), Some("Bearer other"), None]);
    assert_eq!(proxy.received().len(), 0);
}

#[test]
fn a_redirect_is_not_followed_with_the_key() {
    let elsewhere = plain_server();
    let target = elsewhere.url.clone();
    let server = Server::start(move |_| axum::response::Redirect::temporary(&target));
    let flags = ["--base-url", &server.url, "--model=m", "--provider=anthropic"];
    run(&Project::with(&["fixture"]), &flags, &[("ANTHROPIC_API_KEY", KEY)]).exits(1).says("307");
    assert_eq!(elsewhere.received().len(), 0);
}

#[test]
fn settings_come_from_an_env_file_and_params_reach_the_request() {
    let (project, model) = (Project::with(&["fixture"]), Model::start(Wire::Chat, [text("Done.")]));
    project.write("keys", format!("\u{feff}TOOLCELL_API_KEY={KEY}\r\nexport TOOLCELL_BASE_URL='{}/v1/'\r\nTOOLCELL_MODEL=m\r\n", model.server.url));
    let params =
        ["--param=temperature=0.5", r#"--param=stream_options={"extra": 1}"#, "--param=tools=null"];
    run(&project, &[&["--env-file=keys"], &params[..]].concat(), &[]).exits(0);
    let request = &model.requests()[0];
    assert_eq!((&request["temperature"], request.get("tools")), (&json!(0.5), None));
    assert_eq!(request["stream_options"], json!({"include_usage": true, "extra": 1}));
}

#[test]
fn every_page_of_models_is_listed() {
    let server = Server::start(|request| {
        let page = match request.uri.query() {
            None => {
                json!({"data": [{"id": "a"}, {"id": "old", "lifecycle": "retired"}], "has_more": true, "last_id": "old"})
            }
            Some("after_id=old") => {
                json!({"models": [{"name": "models/b"}], "nextPageToken": "x y"})
            }
            Some("pageToken=x+y") => {
                json!({"data": [{"id": "c"}], "has_more": false, "last_id": "c"})
            }
            Some(_) => json!({"data": [{"id": "never"}]}),
        };
        page.to_string()
    });
    let project = Project::with(&["fixture"]);
    run(&project, &["--base-url", &server.url], &[]).exits(2).says("has:\n  a\n  b\n  c\nhint");

    let stuck = Server::start(|_| {
        json!({"data": [{"id": "a"}], "has_more": true, "last_id": "a"}).to_string()
    });
    run(&project, &["--base-url", &stuck.url], &[]).exits(2).says("has:\n  a\nhint");
}
