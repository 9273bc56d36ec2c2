//! From a server's start to its list of tools, with a warm cache.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::servers;
use crate::stdio::Client;
use crate::support::{Project, Wat, guest};
use crate::table::{Contender, at_most, compare};

/// Distinct plugins, each with a policy. A warm start reads no code, so theirs may be small.
fn plugins(count: usize, tools_each: usize) -> Project {
    let project = Project::with(&[]);
    let text = |about: &str| json!({"type": "string", "description": about});
    for number in 0..count {
        let input = json!({"type": "object", "properties": {"query": text("What to look for."), "after": text("A date.")}, "required": ["query"]});
        let tool = |shelf| json!({"name": format!("search_{number}_{shelf}"), "description": format!("Searches archive {number}, and returns the best matches."), "input": input});
        let tools = Vec::from_iter((0..tools_each).map(tool));
        Wat::declaring(json!({"tools": tools})).install(&project, &format!("p{number}"));
        add_policy(&project, number);
    }
    warmed(project)
}

/// Copies of one plugin, which is compiled once.
fn copies(count: usize, plugin: &[u8]) -> Project {
    let project = Project::with(&[]);
    for number in 0..count {
        project.write(&format!("plugins/p{number}.wasm"), plugin);
        add_policy(&project, number);
    }
    warmed(project)
}

fn add_policy(project: &Project, number: usize) {
    let policy = format!("[[http]]\nurl = 'https://archive{number}.test/v1'\n");
    project.write(&format!("policies/p{number}.toml"), policy);
}

fn warmed(project: Project) -> Project {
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
    let (hundred, thousand) = (plugins(100, 1), plugins(1000, 1));
    let fixtures = copies(100, &std::fs::read(guest("fixture")).unwrap());
    let larger = plugins(100, 17);
    let mut contenders = vec![
        timed("toolcell, 100 plugins", 100, || servers::toolcell(&hundred, &[])),
        timed("toolcell, 1,000 plugins", 1000, || servers::toolcell(&thousand, &[])),
        timed("TypeScript SDK, one tool", 1, servers::typescript),
        timed("toolcell, 100 of 17 tools", 1700, || servers::toolcell(&larger, &[])),
        timed("toolcell, 100 test fixtures", 1600, || servers::toolcell(&fixtures, &[])),
    ];
    contenders.extend(servers::other().map(|_| timed("OTHER", 0, || servers::other().unwrap().0)));
    let times = compare("From start to tools/list", "ms", contenders);
    at_most("100 plugins to the SDK", times[0].to(&times[2]), 0.1);
    at_most("100 plugins of 17 tools to the SDK", times[3].to(&times[2]), 0.1);
    at_most("100 test fixtures to the SDK", times[4].to(&times[2]), 0.1);
    at_most("1,000 plugins to 100", times[1].to(&times[0]), 10.0);

    let (idle, _) = Client::start(servers::toolcell(&thousand, &[]));
    std::thread::sleep(Duration::from_secs(2));
    let status = std::fs::read_to_string(format!("/proc/{}/status", idle.child.id())).unwrap();
    let kibibytes: f64 =
        status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    at_most("MiB resident with 1,000, idle", kibibytes / 1024.0, 100.0);
}

pub fn idle() {
    const SPAN: Duration = Duration::from_secs(30);
    let project = copies(10_000, &Wat::default().bytes());
    let (server, listed) = Client::start(servers::toolcell(&project, &[]));
    assert!(listed >= 10_000, "it listed {listed} tools");
    // Its 14th and 15th fields are the time of all its threads, in hundredths of a second.
    let seconds_used = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.child.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
            / 100.0
    };
    std::thread::sleep(Duration::from_secs(5));
    let before = seconds_used();
    std::thread::sleep(SPAN);
    println!("\nAn idle server with 10,000 plugins, over 30 seconds");
    at_most("percent of a core", (seconds_used() - before) / SPAN.as_secs_f64() * 100.0, 2.0);
}
