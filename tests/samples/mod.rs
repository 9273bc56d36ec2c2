//! The samples, under their own policies. Their services are played by servers on loopback.

mod charsets;
mod local_model;
mod offline;
mod services;
mod storage;
mod walkthroughs;

use serde_json::Value;
use toolcell::{ToolError, Toolbox};

use crate::support::{Project, Running, repository, tool};

const ALL: [&str; 12] = [
    "calculate",
    "clock",
    "email",
    "fetch",
    "files",
    "notes",
    "python",
    "sql",
    "text_stats",
    "weather",
    "web_search",
    "wiki",
];
const SERVICES: [&str; 7] = [
    "https://geocoding-api.open-meteo.com",
    "https://api.open-meteo.com",
    "https://*.wikipedia.org",
    "https://{language}.wikipedia.org",
    "https://api.resend.com",
    "https://api.search.brave.com",
    "https://*",
];
const VARIABLES: [(&str, &str); 3] = [
    ("RESEND_API_KEY", "re_mail-key"),
    ("BRAVE_API_KEY", "search-key"),
    ("EMAIL_FROM", "shop@example.com"),
];

/// These samples with their policies and data, and `server` in place of every service.
fn samples(names: &[&str], server: &str) -> Project {
    let project = Project::with(names);
    for name in names {
        let policy = std::fs::read_to_string(repository(&format!("policies/{name}.toml")))
            .unwrap_or_default();
        let policy = policy.replace(
            "{language}.wikipedia.org/w/api.php",
            "{language}.wikipedia.org/w/api.php/{language}",
        );
        let policy =
            SERVICES.iter().fold(policy, |policy, service| policy.replace(service, server));
        assert!(!policy.contains("https://"), "a real service is left in:\n{policy}");
        project.write(&format!("policies/{name}.toml"), policy);
    }
    project.write("data/files/welcome.txt", "Welcome\n");
    project.write("data/shop/shop.sql", std::fs::read(repository("data/shop/shop.sql")).unwrap());
    if names.contains(&"sql") {
        let script =
            "import sqlite3; sqlite3.connect('shop.db').executescript(open('shop.sql').read())";
        Running::start(tool("python").args(["-c", script]).current_dir(project.path("data/shop")))
            .finish()
            .exits(0);
    }
    project
}

/// A toolbox with the keys set, and every call approved.
async fn open(project: &Project) -> Toolbox {
    let variables = |name: &str| {
        VARIABLES.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
    };
    let names = project.toolbox().await.tools().into_iter().map(|tool| tool.name);
    names
        .fold(project.builder().variables(variables), |builder, name| builder.approve(name))
        .build()
        .await
        .unwrap()
}

async fn json_of(toolbox: &Toolbox, tool: &str, arguments: Value) -> Value {
    toolbox.call(tool, arguments).await.unwrap().json().unwrap()
}

/// Its code, with a `+` if it is retryable.
async fn failure(toolbox: &Toolbox, tool: &str, arguments: Value) -> String {
    let ToolError { error_code, retryable, .. } = toolbox.call(tool, arguments).await.unwrap_err();
    format!("{error_code}{}", if retryable { "+" } else { "" })
}

#[test]
fn every_sample_passes_the_strict_check_and_asks_for_its_own_policy() {
    let project = samples(&ALL, "http://127.0.0.1:9");
    for name in ALL {
        let asked =
            project.run(&["inspect", name, "--json"]).exits(0).json()["requested_policy"].take();
        let shipped = std::fs::read_to_string(repository(&format!("policies/{name}.toml"))).ok();
        // No plugin may ask for the labels that loosen the guard.
        let is_requestable =
            |line: &&str| !line.starts_with("sensitive") && !line.starts_with("may_receive");
        let shipped = shipped
            .map(|text| text.split_inclusive('\n').filter(is_requestable).collect::<String>());
        assert_eq!(asked.as_str(), shipped.as_deref(), "{name}");
    }
    let checked = project.run(&["check", "--strict"]).exits(0);
    assert_eq!(checked.stdout, "12 plugins, 20 tools, 0 errors, 0 warnings\n");
}
