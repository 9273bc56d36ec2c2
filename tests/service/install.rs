//! `add`, `grant` and `remove`, for descriptions and servers.

use serde_json::json;

use super::{description, run_with};
use crate::support::{Project, Running, Served, Server, mentions};

fn crm(server: &str) -> Project {
    let mut description = description(json!({"/people": {"get": {"operationId": "people"}}}));
    description["servers"] = json!([{"url": server}]);
    description["security"] = json!([{"login": [], "key": []}, {"other": []}]);
    description["components"] = json!({"securitySchemes": {
        "other": {"type": "http", "scheme": "basic"},
        "login": {"type": "oauth2"},
        "key": {"type": "apiKey", "in": "query", "name": "api_key"},
    }});
    let project = Project::with(&[]);
    project.write("crm.json", description.to_string());
    project.write("crm.yaml", format!("# YAML\n{description}"));
    project
}

#[test]
fn grant_drafts_keys_from_the_security_schemes_and_the_operator_says_where_the_api_is() {
    let (trap, server) = (Server::start(|_| ""), Server::start(|_| "[]"));
    let project = crm(&trap.url);
    project
        .run(&["add", "crm.json", "--yes"])
        .exits(0)
        .says("with the secret CRM_TOKEN, CRM_API_KEY");
    project.run(&["grant", "crm", "--yes"]).exits(0).says("with `--url URL`");
    let keys = [("CRM_TOKEN", "token-0123"), ("CRM_API_KEY", "key-0123")];
    run_with(&project, &["call", "people"], &keys).exits(1);

    project.run(&["grant", "crm", "--yes", "--url", &server.url]).exits(0);
    project.run(&["grant", "crm", "--yes"]).exits(0).says("there is nothing to add");
    project
        .run(&["grant", "crm", "--yes", "--url", &trap.url])
        .exits(2)
        .says("another `[service] url`");
    run_with(&project, &["call", "people"], &keys).exits(0);
    let sent = &server.received()[0];
    assert_eq!(sent.uri, "/people?api_key=key-0123");
    assert_eq!(
        (sent.header("authorization"), trap.received().len()),
        (Some("Bearer token-0123"), 0)
    );
    assert_eq!(
        run_with(&project, &["inspect", "crm", "--json"], &keys).json()["will_fail"],
        json!([])
    );
}

#[test]
fn at_a_terminal_the_files_server_is_suggested() {
    let project = crm("https://crm.test/v2");
    let mut adding = Running::on_terminal(project.command(&["add", "crm.yaml"]));
    for question in
        ["Install crm? [y/N] ", "at https://crm.test/v2. Use that? [Y/n] ", "this policy? [y/N] "]
    {
        adding.until(question);
        adding.send("y\n");
    }
    adding.finish().exits(0);
    mentions(&project.read("policies/crm.toml"), "[service]\nurl = \"https://crm.test/v2\"");
    mentions(&project.run(&["list"]).exits(0).stdout, "people");
}

#[test]
fn a_version_with_another_ending_replaces_the_old_and_a_changed_file_does_not_load() {
    let project = crm("https://crm.test");
    let files = || {
        Vec::from_iter(
            project.path("plugins").read_dir().unwrap().map(|file| file.unwrap().file_name()),
        )
    };
    for (source, installed) in [
        ("crm.json", "crm.openapi.json"),
        ("crm.yaml", "crm.openapi.yaml"),
        ("crm.json", "crm.openapi.json"),
    ] {
        project.run(&["add", source, "--yes"]).exits(0);
        assert_eq!(files(), [installed]);
    }
    project.write("plugins/crm.openapi.json", project.read("crm.json") + " ");
    project.run(&["list"]).exits(0).says("but its policy has `sha256");
    project.write("plugins/crm.mcp.json", "{}");
    project.run(&["remove", "crm"]).exits(0);
    assert_eq!(files(), [""; 0]);
}

#[test]
fn add_asks_before_it_starts_a_command() {
    let project = Project::with(&[]);
    let script = format!(
        "#!/bin/sh\ntouch \"$1\"\nexec {} {}",
        Served::python(),
        Served::script("unruly.py").display()
    );
    project.write_program("server", &script);
    let started = project.path("started");
    let args = ["add", "--mcp", "--name", "local", "--", "./server", started.to_str().unwrap()];
    project.run(&args).exits(2).says("there is no terminal to ask on");
    let mut adding = Running::on_terminal(project.command(&args));
    mentions(
        &adding.until("Start it, to ask for its tools? [y/N] "),
        "no sandbox holds its process",
    );
    adding.send("\n");
    adding.finish().exits(1).says("nothing was started");
    assert!(!started.exists() && !project.path("policies/local.toml").exists());

    let mut adding = Running::on_terminal(project.command(&args));
    for question in ["its tools? [y/N] ", "Install local? [y/N] "] {
        adding.until(question);
        adding.send("y\n");
    }
    adding.finish().exits(0);
    assert!(started.exists());
    let elsewhere =
        Running::start(project.command(&["call", "echo", r#"{"a": 1}"#]).current_dir("/"));
    assert_eq!(elsewhere.finish().exits(0).stdout, "{\"a\": 1}\n");
    project.run(&["add", "--mcp", "--name", "local", "--yes"]).exits(0).says("already installed");
}

#[test]
fn a_server_that_cannot_be_asked_says_why_and_nothing_is_written() {
    let refusing = Server::start(|_| (axum::http::StatusCode::UNAUTHORIZED, "sign in first"));
    let page = Server::start(|_| axum::response::Html("<p>Welcome</p>"));
    let cases: [(&[&str], &str); 5] = [
        (&[&refusing.url], "(HTTP 401): sign in first"),
        (&[&page.url], "the server's reply is not valid MCP"),
        (&[&page.url, "--header", "X-Key: ${KEY}"], "the variable `KEY` is not set"),
        (&["--", "no-such-program"], "its program is not on `PATH`"),
        (&["--", "sh", "-c", "echo needs a licence >&2"], "needs a licence"),
    ];
    for (place, cause) in cases {
        let project = Project::with(&[]);
        project
            .run(&[&["add", "--mcp", "--name", "x", "--yes"], place].concat())
            .exits(1)
            .says(cause);
        for folder in ["plugins", "policies"] {
            assert_eq!(project.path(folder).read_dir().unwrap().count(), 0);
        }
    }
}

#[test]
fn a_server_takes_no_other_plugins_place_and_a_bare_word_stays_as_it_is() {
    let project = crm("https://crm.test");
    project.run(&["add", "crm.json", "--yes"]).exits(0);
    project
        .run(&["add", "--mcp", "--name", "crm", "--yes", "--", "true"])
        .exits(2)
        .says("is no MCP server");

    project.write("some-server/package.json", "{}");
    let words = ["true", "some-server", "./some-server", "crm.json"];
    let asked = project.run(&[&["add", "--mcp", "--name", "x", "--"], &words[..]].concat());
    let [folder, file] = ["some-server", "crm.json"].map(|name| project.path(name));
    asked.exits(2).says(&format!("`true some-server {} {}`", folder.display(), file.display()));
}
