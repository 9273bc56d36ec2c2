//! What an OpenAPI description costs at a start, and what a call through toolcell adds to a direct one.

use std::time::Duration;

use serde_json::{Value, json};

use crate::servers::{self, add, check};
use crate::start::timed;
use crate::stdio::Client;
use crate::support::{Project, Running, Served, Server, Usage, http_client, repository};
use crate::table::{Contender, at_most, compare, compare_slow, median_time, time};

const SAMPLES: [&str; 9] =
    ["calculate", "clock", "email", "fetch", "files", "notes", "text_stats", "weather", "wiki"];

fn policy(url: &str, path: &str) -> String {
    let methods = "['GET', 'POST', 'PUT', 'PATCH', 'DELETE']";
    format!("[service]\nurl = '{url}'\n[[http]]\nurl = '{url}{path}'\nmethods = {methods}")
}

fn with_github(project: Project, url: &str, path: &str) -> Project {
    let file = repository("node_modules/@octokit/openapi/generated/api.github.com.json");
    project.write("plugins/github.openapi.json", std::fs::read(file).unwrap());
    project.policy("github", &policy(url, path))
}

pub fn run() {
    let api = Server::start(|_| ([("content-type", "application/json")], "[]"));
    let issues = with_github(Project::with(&SAMPLES), &api.url, "/repos/octo/hello/issues");
    starts(&issues, &with_github(Project::with(&SAMPLES), &api.url, ""));

    let url = format!("{}/repos/octo/hello/issues?state=open", api.url);
    let arguments = json!({"owner": "octo", "repo": "hello", "state": "open"});
    let call = json!({"name": "issues_list-for-repo", "arguments": arguments});
    let direct = over_http(|client| client.get(&url), |reply| assert_eq!(reply, "[]"));
    calls("An OpenAPI operation", direct, &issues, &call);

    let server = servers::typescript();
    let script = server.get_args().next().unwrap().to_str().unwrap().to_owned();
    let (mut client, call) = (Client::start(server).0, add().to_string());
    let direct = Box::new(|| median_time(|| client.call(&call)));
    calls("An MCP server's tool, on stdio", direct, &with_server(&["--", "node", &script]), &add());

    let served = Served::node(&[&script, "0"]);
    let url = format!("{}/mcp", served.url);
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": add()});
    let post = |client: &reqwest::Client| {
        let post = client.post(&url).header("accept", "application/json, text/event-stream");
        post.header("mcp-protocol-version", "2025-11-25").json(&request)
    };
    calls("An MCP server's tool, over HTTP", over_http(post, check), &with_server(&[&url]), &add());
}

fn starts(issues: &Project, whole: &Project) {
    let samples = Project::with(&SAMPLES);
    // A file's digest is cached only once the file is two seconds old.
    std::thread::sleep(Duration::from_millis(2100));
    let times = compare(
        "From start to tools/list, with a warm cache",
        "ms",
        vec![
            timed("the Rust samples", 9, || servers::toolcell(&samples, &[])),
            timed("and GitHub's issues", 50, || servers::toolcell(issues, &[])),
            timed("and all of GitHub", 1000, || servers::toolcell(whole, &[])),
        ],
    );
    at_most("with the issues to without", times[1].to(&times[0]), 5.0);
    for (what, project) in [("the issues", issues), ("all of GitHub", whole)] {
        let (server, _) = Client::start(servers::toolcell(project, &[]));
        let peak = Usage::of(server.child.id()).peak_resident_mib;
        at_most(&format!("MiB at the peak, with {what}"), peak as f64, 150.0);
    }

    let alone = with_github(Project::with(&[]), "https://api.test", "/repos/octo/hello/issues");
    let cold = || {
        let cache = tempfile::tempdir().unwrap();
        let mut list = alone.command(&["list"]);
        time(|| drop(Running::start(list.env("TOOLCELL_CACHE", cache.path())).finish().exits(0)))
    };
    compare_slow("`list` with an empty cache", vec![("GitHub's issues", Box::new(cold))]);
}

fn with_server(place: &[&str]) -> Project {
    let project = Project::with(&[]);
    let mut adding = project.with_toolchains("toolcell");
    adding.args(["add", "--mcp", "--name", "server", "--yes"]).args(place);
    Running::start(&mut adding).finish().exits(0);
    project
}

/// Measures a request on a connection that is kept open.
fn over_http<'a>(
    request: impl Fn(&reqwest::Client) -> reqwest::RequestBuilder + 'a,
    check: fn(&str),
) -> Box<dyn FnMut() -> f64 + 'a> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = http_client();
    Box::new(move || {
        let exchange = async || request(&client).send().await?.text().await;
        median_time(|| check(&runtime.block_on(exchange()).unwrap()))
    })
}

/// The call goes through `serve` on stdio, so that hop is part of what is added.
fn calls(title: &str, direct: Box<dyn FnMut() -> f64 + '_>, project: &Project, call: &Value) {
    let mut serve = project.with_toolchains("toolcell");
    serve.arg("serve");
    let ((mut client, _), call) = (Client::start(serve), call.to_string());
    let proxied = Box::new(|| median_time(|| client.call(&call)));
    let contenders: Vec<Contender<'_>> = vec![("direct", direct), ("through `serve`", proxied)];
    let times = compare(title, "µs", contenders);
    at_most("ms added", (times[1].median() - times[0].median()) / 1e3, 1.0);
}
