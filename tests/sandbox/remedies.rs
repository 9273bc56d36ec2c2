//! A denial gives the operator policy lines, and pasting them works.

use serde_json::{Value, json};

use super::http::{loopback_names, port};
use super::{error_of, file, hostile, report, rule};
use crate::support::{Project, Server};

/// Does what a remedy says. The entry that it replaces is the last in these policies.
fn paste(project: &Project, remedy: &str) {
    let (instruction, lines) = remedy.split_once(":\n").unwrap();
    let number = instruction.split(' ').find_map(|word| word.parse::<usize>().ok());
    let policy = project.read("policies/hostile.toml");
    let kept: Vec<_> = policy.lines().take(number.map_or(usize::MAX, |line| line - 1)).collect();
    project.write("policies/hostile.toml", format!("{}\n{lines}", kept.join("\n")));
}

fn denied_then_allowed(project: &Project, tool: &str, arguments: &Value) {
    let call = || project.run(&["call", tool, &arguments.to_string()]);
    let denied = call().exits(1);
    assert_eq!(denied.json()["error_code"], "permission_denied");
    assert!(!denied.stdout.contains("[["), "the model is not shown the policy");
    paste(project, denied.stderr.split_once("hostile.toml` ").unwrap().1);
    call().exits(0);
}

#[test]
fn the_lines_on_the_terminal_allow_the_request_and_no_more() {
    let server = Server::start(|_| "fine");
    let project = hostile("");
    let request = |method: &str, path: &str| json!({"url": format!("{}{path}", server.url), "with": {"method": method}});
    denied_then_allowed(&project, "fetch", &request("GET", "/v1/items?page=2"));
    denied_then_allowed(&project, "fetch", &request("PUT", "/v1/items"));
    denied_then_allowed(&project, "fetch", &request("POST", "/v1/items/7"));
    denied_then_allowed(&project, "fetch", &request("GET", "/v1/*/it's/$5"));
    project.run(&["call", "fetch", &request("POST", "/v1/items").to_string()]).exits(1);
    assert_eq!(server.received().len(), 4);
}

#[test]
fn the_lines_on_the_terminal_make_a_folder_writable() {
    let project = hostile("limits.disk = '1MiB'\n[[dirs]]\npath = '../my data'\nmount = '/data'");
    project.write("my data/note", "");
    denied_then_allowed(&project, "file", &file("write", "note", ""));
    assert_eq!(project.read("my data/note"), "written");
}

#[tokio::test]
async fn the_lines_for_a_private_name_keep_the_rules_headers() {
    let server = Server::start(|_| "fine");
    let at = |host: &str| format!("http://{host}:{}/", port(&server));
    let project = hostile(&(rule(&at("*.test")) + "headers.client = 'mine'"));
    let toolbox = project.builder().network(loopback_names().0).build().await.unwrap();
    for host in ["inside.test", "app.localhost"] {
        let denied = report(&toolbox, "fetch", json!({"url": at(host)})).await;
        error_of(&denied, "permission_denied");
        paste(&project, denied.activity.denials[0].remedy.as_ref().unwrap());
        toolbox.reload().await;
        toolbox.call("fetch", json!({"url": at(host)})).await.unwrap();
    }
    assert_eq!(server.received()[0].header("client"), Some("mine"));
}
