//! From a server's start to its list of tools, with a warm cache.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::servers;
use crate::stdio::Client;
use crate::support::{Project, Wat};
use crate::table::{Contender, at_most, compare};

/// Distinct plugins, each with a policy. A warm start reads no code, so theirs may be small.
fn plugins(count: usize) -> Project {
    let project = Project::with(&[]);
    let text = |about: &str| json!({"type": "string", "description": about});
    for number in 0..count {
        let input = json!({"type": "object", "properties": {"query": text("What to look for."), "after": text("A date.")}, "required": ["query"]});
        let tool = json!({"name": format!("search_{number}"), "description": format!("Searches archive {number}, and returns the best matches."), "input": input});
        Wat::declaring(json!({"tools": [tool]})).install(&project, &format!("p{number}"));
        project.write(
            &format!("policies/p{number}.toml"),
            format!("[[http]]\nurl = 'https://archive{number}.test/v1'\n"),
        );
    }
    // A file's digest is cached only once the file is two seconds old.
    std::thread::sleep(Duration::from_millis(2100));
    project.run(&["list"]).exits(0);
    project
}

pub fn timed<'a>(name: &'a str, tools: usize, command: impl Fn() -> Command + 'a) -> Contender<'a> {
    let measure = move || {
        let (command, start) = (command(), Instant::now());
        let (_server, listed) = Client::start(command);
        assert!(listed >= tools, "{name} listed {listed} tools");
        start.elapsed().as_secs_f64() * 1e3
    };
    (name, Box::new(measure))
}

pub fn run() {
    let (hundred, thousand) = (plugins(100), plugins(1000));
    let mut contenders = vec![
        timed("toolcell, 100 plugins", 100, || servers::toolcell(&hundred, &[])),
        timed("toolcell, 1,000 plugins", 1000, || servers::toolcell(&thousand, &[])),
        timed("TypeScript SDK, one tool", 1, servers::typescript),
    ];
    contenders.extend(servers::other().map(|_| timed("OTHER", 0, || servers::other().unwrap().0)));
    let times = compare("From start to tools/list", "ms", contenders);
    at_most("100 plugins to the SDK", times[0].to(&times[2]), 0.1);
    at_most("1,000 plugins to 100", times[1].to(&times[0]), 10.0);

    let (idle, _) = Client::start(servers::toolcell(&thousand, &[]));
    std::thread::sleep(Duration::from_secs(2));
    let status = std::fs::read_to_string(format!("/proc/{}/status", idle.child.id())).unwrap();
    let kibibytes: f64 =
        status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    at_most("MiB resident with 1,000, idle", kibibytes / 1024.0, 100.0);
}
