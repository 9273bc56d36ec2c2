//! Tools that have no code here: OpenAPI descriptions, and MCP servers.

mod descriptions;
mod fastapi;
mod github;
mod install;
mod official;
mod policies;
mod process;
mod requests;
mod unruly;

use serde_json::{Value, json};
use toolcell::{ToolError, Toolbox};

use crate::support::{Project, Ran, Running, Served, Server, tool};

const EVERY_METHOD: &str = "methods = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE']";

/// A policy that allows all of the service at `url`. More of the rule's keys may follow it.
fn all_of(url: &str) -> String {
    format!("[service]\nurl = '{url}'\n[[http]]\nurl = '{url}'\n{EVERY_METHOD}\n")
}

fn description(paths: Value) -> Value {
    json!({"openapi": "3.0.3", "info": {"title": "API", "version": "1"}, "paths": paths})
}

/// The plugin `api`, at a server that answers every request with `{}`.
fn api(description: &Value) -> (Project, Server) {
    let server = Server::start(|_| ([("content-type", "application/json")], "{}"));
    let project = Project::with(&[]).policy("api", &all_of(&server.url));
    project.write("plugins/api.openapi.json", description.to_string());
    (project, server)
}

fn names(toolbox: &Toolbox) -> Vec<String> {
    toolbox.tools().into_iter().map(|tool| tool.name).collect()
}

fn verdict(error: &ToolError) -> (&str, bool) {
    (error.error_code.as_str(), error.retryable)
}

/// The binary, with the test tools on its path, as `node` is on a user's.
fn run_with(project: &Project, args: &[&str], variables: &[(&str, &str)]) -> Ran {
    let path =
        tool("node").get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap().to_owned();
    Running::start(project.command(args).env("PATH", path).envs(variables.iter().copied())).finish()
}

const KEY: &str = "unruly-key-0123456789";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Transport {
    Stdio,
    Http,
}

const TRANSPORTS: [Transport; 2] = [Transport::Stdio, Transport::Http];

/// `servers/unruly.py`, added as a user would add it.
struct Unruly {
    project: Project,
    _server: Option<Served>,
}

impl Unruly {
    fn add(transport: Transport, more_policy: &str) -> Self {
        let (project, script) = (Project::with(&[]), Served::script("unruly.py"));
        let server = (transport == Transport::Http)
            .then(|| Served::start(tool("python").arg(&script).arg("http")));
        let python = Served::python();
        let place = match &server {
            Some(server) => vec![&server.url, "--header", "X-Key: ${KEY}"],
            None => vec!["--secret", "KEY", "--", &python, script.to_str().unwrap()],
        };
        let args = [&["add", "--mcp", "--name", "unruly", "--yes"], &place[..]].concat();
        run_with(&project, &args, &[("KEY", KEY)]).exits(0);
        let policy = project.read("policies/unruly.toml") + more_policy;
        Self { project: project.policy("unruly", &policy), _server: server }
    }

    async fn toolbox(&self) -> Toolbox {
        self.builder().build().await.unwrap()
    }

    fn builder(&self) -> toolcell::ToolboxBuilder {
        self.project.builder().variables(|name| match name {
            "KEY" => Some(KEY.into()),
            _ => std::env::var(name).ok(),
        })
    }

    fn run(&self, args: &[&str]) -> Ran {
        run_with(&self.project, args, &[("KEY", KEY)])
    }
}

/// The server's `pid`, the `calls` that it has had, and how many were `cancelled`.
async fn status(toolbox: &Toolbox) -> Value {
    toolbox.call("status", "{}").await.unwrap().text().parse().unwrap()
}
