//! `--header`, and the services that need it.

use axum::http::StatusCode;
use serde_json::json;

use crate::support::{Project, Ran, Running, Server};

const SECRET: &str = "secret-0123456789";

fn run(project: &Project, flags: &[&str], variables: &[(&str, &str)]) -> Ran {
    let mut command = project.command(&["run", "--model=m", "--log=run.jsonl"]);
    command.args(flags).arg(format!("my key is {SECRET}"));
    Running::start(command.env("MY_KEY", SECRET).envs(variables.iter().copied())).finish()
}

fn refusing_server() -> Server {
    let error = json!({"error": {"message": format!("{SECRET} is wrong")}});
    Server::start(move |_| (StatusCode::UNAUTHORIZED, error.to_string()))
}

#[test]
fn a_key_in_a_header_replaces_the_providers_and_is_shown_nowhere() {
    let project = Project::with(&["fixture"]);
    let own = [("OPENAI_API_KEY", "own-openai"), ("ANTHROPIC_API_KEY", "own-anthropic")];
    let bearer = format!("Bearer {SECRET}");
    let literal = format!("Authorization:{bearer}");
    for (provider, base, header, uri, sent) in [
        ("openai", "/openai/v1", "api-key: ${MY_KEY}", "/openai/v1/responses", ("api-key", SECRET)),
        (
            "openai-chat",
            "/openai/deployments/d?api-version=1",
            "api-key: ${MY_KEY}",
            "/openai/deployments/d/chat/completions?api-version=1",
            ("api-key", SECRET),
        ),
        ("anthropic", "/anthropic", &literal, "/anthropic/v1/messages", ("authorization", &bearer)),
        (
            "gemini",
            "/v1/publishers/google",
            "x-goog-api-key: ${MY_KEY}",
            "/v1/publishers/google/models/m:streamGenerateContent?alt=sse",
            ("x-goog-api-key", SECRET),
        ),
    ] {
        let server = refusing_server();
        let flags = [
            "--provider",
            provider,
            "--base-url",
            &format!("{}{base}", server.url),
            "--header",
            header,
        ];
        run(&project, &flags, &own)
            .exits(1)
            .says("*** is wrong\nhint: check the key in `--header`");
        let request = server.received().remove(0);
        assert_eq!((&*request.uri.to_string(), request.header(sent.0)), (uri, Some(sent.1)));
        assert!(request.headers.values().all(|value| !value.to_str().unwrap().contains("own-")));
        assert!(!project.read("run.jsonl").contains(SECRET));
    }
}

#[test]
fn each_part_of_a_literal_credential_is_masked() {
    let (project, server) = (Project::with(&["fixture"]), refusing_server());
    for header in
        ["Cookie: id=KEY; theme=dark", "Authorization: Token key=\"KEY\", v=1", "x-auth: KEY=="]
    {
        let flags = ["--base-url", &server.url, "--header", &header.replace("KEY", SECRET)];
        run(&project, &flags, &[]).exits(1).says("401: *** is wrong");
        assert!(!project.read("run.jsonl").contains(SECRET));
    }
}

#[test]
fn a_literal_credential_is_masked_whole_however_it_splits() {
    let project = Project::with(&["fixture"]);
    let server = Server::start(|request| {
        (StatusCode::UNAUTHORIZED, format!("<{}>", request.header("x-auth").unwrap()))
    });
    for value in ["0123456789=x1", "ab1d ef2h ij3l", "abcdefghijklmnop 0123456789"] {
        let flags = ["--base-url", &server.url, "--header", &format!("x-auth: {value}")];
        run(&project, &flags, &[]).exits(1).says("401: <***>");
    }
}

#[test]
fn other_headers_go_along_with_the_key() {
    let (project, server) = (Project::with(&["fixture"]), refusing_server());
    project.write("settings.env", "TEAM=blue");
    let flags = [
        "--provider=anthropic",
        "--base-url",
        &server.url,
        "--env-file=settings.env",
        "--header=x-team: ${TEAM}, ${UNSET:-none}: $$5",
        "--header=anthropic-version: 2099-01-01",
    ];
    run(&project, &flags, &[("ANTHROPIC_API_KEY", "own")]).exits(1);
    let request = server.received().remove(0);
    let sent =
        ["x-api-key", "x-team", "anthropic-version"].map(|name| request.header(name).unwrap());
    assert_eq!(sent, ["own", "blue, none: $5", "2099-01-01"]);
}

#[test]
fn a_wrong_header_is_named_without_its_value() {
    let (project, server) = (Project::with(&["fixture"]), refusing_server());
    for (header, cause) in [
        (format!("api-key {SECRET}"), "must be written as 'NAME: VALUE'"),
        (format!("api-key={SECRET}: x"), "name is not valid"),
        (format!("api-key: {SECRET}\r\nx: y"), "`api-key` has characters"),
        ("api-key: ${UNSET}".into(), "needs `UNSET`, which is not set"),
        ("api-key: $MY_KEY".into(), "has a stray `$`"),
        ("api-key: ".into(), "has no value"),
        ("Content-Length: 1".into(), "cannot be given"),
    ] {
        let ran = run(&project, &["--base-url", &server.url, "--header", &header], &[]).exits(2);
        assert!(!ran.says(cause).stderr.contains(SECRET));
    }
    assert_eq!(server.received().len(), 0);
}

#[test]
fn ollamas_key_goes_to_the_server_that_is_named() {
    let (project, server) = (Project::with(&["fixture"]), refusing_server());
    let flags = ["--provider=ollama", "--base-url", &server.url];
    run(&project, &flags, &[("OLLAMA_API_KEY", "hosted")]).exits(1).says("`OLLAMA_API_KEY`");
    assert_eq!(server.received()[0].header("authorization"), Some("Bearer hosted"));
}
