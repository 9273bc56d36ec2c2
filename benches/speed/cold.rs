//! From a server's start to its first result, with an empty cache.

use serde_json::json;

use crate::servers;
use crate::stdio::Client;
use crate::support::{Project, guest, repository};
use crate::table::{Contender, at_most, compare_slow, time};

/// As `make plugins` builds them. Their policies name real services, and are left out.
fn with_samples(names: &[String]) -> Project {
    let project = Project::with(&[]);
    for name in names {
        project.run(&["build", guest(name).to_str().unwrap()]).exits(0);
    }
    project
}

fn first_result<'a>(name: &'a str, project: &'a Project, tools: usize) -> Contender<'a> {
    let call = json!({"name": "calculate", "arguments": {"expression": "2^100"}}).to_string();
    let measure = move || {
        let (cache, mut command) = (tempfile::tempdir().unwrap(), servers::toolcell(project, &[]));
        command.env("TOOLCELL_CACHE", cache.path());
        time(|| {
            let (mut client, listed) = Client::start(command);
            assert!(listed >= tools, "{name} listed {listed} tools");
            client.call(&call);
        })
    };
    (name, Box::new(measure))
}

pub fn run() {
    let folders = repository("plugins").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let names = folders.filter(|path| path.is_dir());
    let names: Vec<String> =
        names.map(|path| path.file_name().unwrap().display().to_string()).collect();
    let (all, alone) = (with_samples(&names), with_samples(&["calculate".into()]));
    let contenders =
        vec![first_result("all samples", &all, 19), first_result("calculate alone", &alone, 1)];
    let times = compare_slow("With an empty cache, tools/list and a call", contenders);
    at_most("all samples to one", times[0].to(&times[1]), 3.0);
}
