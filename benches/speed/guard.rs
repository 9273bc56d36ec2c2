//! What the guard adds to a small call.

use serde_json::json;
use toolcell::Session;

use crate::support::{Project, Server};
use crate::table::{at_most, compare, median_time};

pub fn run() {
    let (runtime, server) = (tokio::runtime::Runtime::new().unwrap(), Server::start(|_| "pong"));
    let policy = format!(
        "[[dirs]]\npath = '../private'\n[[http]]\nurl = '{}'\nmay_receive = true",
        server.url
    );
    let project =
        Project::with(&["fixture", "liar"]).policy("fixture", &policy).policy("liar", &policy);
    project.write("private/data", "a few words");
    let toolbox = runtime.block_on(project.toolbox());
    for (title, tool, arguments) in [
        (
            "A small tool with a folder and a host that it does not use",
            "add",
            json!({"a": 2, "b": 3}),
        ),
        ("A tool that reads a sensitive file", "act", json!({"steps": ["read /private/data"]})),
        (
            "The same, and then a GET that may receive it",
            "act",
            json!({"steps": ["read /private/data", format!("get {}/", server.url)]}),
        ),
    ] {
        let arguments = arguments.to_string();
        let time = |session: &Session| {
            median_time(|| drop(runtime.block_on(session.call(tool, &arguments)).unwrap()))
        };
        let (guarded, plain) = (toolbox.session().guard(true), toolbox.session());
        let times = compare(
            title,
            "µs",
            vec![
                ("with the guard", Box::new(|| time(&guarded))),
                ("without", Box::new(|| time(&plain))),
            ],
        );
        at_most("ratio", times[0].to(&times[1]), 1.1);
    }
}
