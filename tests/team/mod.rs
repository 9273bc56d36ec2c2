//! Serving a team: `--users`, OAuth, `--approver`, and what the log says of them.

mod apart;
mod approver;
mod browsers;
mod fairness;
mod file;
mod logs;
mod oauth;

use reqwest::Response;
use serde_json::{Value, json};

use crate::mcp::client::{CURRENT, call, outcome, post_call, serve_http};
use crate::mcp::http_client::Http;
use crate::support::{Project, Running, http_client};

/// A user's token is their name and `-token`.
fn user(name: &str, tools: &[&str]) -> String {
    format!("[users.{name}]\ntoken = '{name}-token'\ntools = {tools:?}\n")
}

fn alice_and_bob() -> String {
    user("alice", &["*"]) + &user("bob", &["*"])
}

/// A server with `users.toml`, which logs to `log`.
struct Team {
    server: Running,
    address: String,
    project: Project,
}

impl Team {
    fn start(project: Project, users: &str, flags: &[&str]) -> Self {
        project.write("users.toml", users);
        let (server, address) =
            serve_http(&project, &[&["--users=users.toml", "--log=log"], flags].concat());
        Self { server, address, project }
    }

    async fn client(&self, name: &str) -> Http {
        self.with_token(&format!("{name}-token")).await
    }

    async fn with_token(&self, token: &str) -> Http {
        Http::sign_in(&self.address, CURRENT, Some(token)).await
    }

    /// The reply to a call that anyone with `echo` may make.
    async fn knock(&self, token: &str) -> Response {
        let post = post_call(&http_client(), &self.address, "echo", json!({"text": "in"}));
        post.bearer_auth(token).send().await.unwrap()
    }

    async fn lets_in(&self, token: &str) -> bool {
        let status = self.knock(token).await.status().as_u16();
        assert!([200, 401].contains(&status), "{status}");
        status == 200
    }

    fn get(&self, path: &str) -> reqwest::RequestBuilder {
        http_client().get(format!("http://{}{path}", self.address))
    }

    fn logged(&self, kind: &str) -> Vec<Value> {
        let text = self.project.read("log");
        let whole = text.rsplit_once('\n').unwrap().0;
        let events = whole.lines().map(|line| line.parse::<Value>().unwrap());
        events.filter(|event| event["type"] == kind).collect()
    }
}

async fn reply(client: &Http, tool: &str, arguments: Value) -> Value {
    client.request("tools/call", call(tool, arguments)).await
}

/// The result's text, or the error's code.
async fn ask(client: &Http, tool: &str, arguments: Value) -> String {
    let reply = reply(client, tool, arguments).await;
    reply["error"]["data"]["error_code"].as_str().map_or_else(|| outcome(&reply), Into::into)
}

/// Less the built-in ones.
async fn tools(client: &Http) -> Vec<String> {
    let listed = client.request("tools/list", json!({})).await;
    let names = listed["result"]["tools"].as_array().unwrap().iter();
    let names = names.map(|tool| tool["name"].as_str().unwrap().to_owned());
    names.filter(|name| !name.starts_with("toolcell__")).collect()
}

fn with_notes() -> Project {
    Project::with(&["fixture", "notes"]).policy("notes", "[state]")
}

/// The fixture, with a folder at /out that it can write to.
fn with_folder() -> Project {
    let policy = "limits.timeout = '1h'\n[[dirs]]\npath = '../out'\nwrite = true";
    let project = Project::with(&["fixture"]).policy("fixture", policy);
    project.write("out/calls", "");
    project
}
