//! The wheel's client, beside the official Python SDK's client and server.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::{Project, Running, package, repository};
use crate::table::{Contender, ROUND, at_most, compare};

pub fn run() {
    let project = Project::with(&["fixture"]);
    let wheel = package(&project, "wheel");
    let mut install = project.with_toolchains("pip");
    install.args(["install", "--no-index", "--target", "site"]).arg(wheel);
    Running::start(&mut install).finish().exits(0);

    let mut python = project.with_toolchains("python");
    python.arg(repository("benches/servers/clients.py")).env("PYTHONPATH", project.path("site"));
    let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let pipes = std::cell::RefCell::new((input, BufReader::new(output).lines()));
    let round_of = |name: &'static str| -> Contender<'_> {
        let pipes = &pipes;
        let measure = move || {
            let (input, output) = &mut *pipes.borrow_mut();
            writeln!(input, "{} {name}", ROUND.as_secs_f64()).unwrap();
            output.next().unwrap().unwrap().parse().unwrap()
        };
        (name, Box::new(measure))
    };
    let contenders = ["Toolbox", "AsyncToolbox", "Python SDK"].map(round_of);
    let times = compare("A call from Python", "µs", contenders.into());
    at_most("Toolbox to the SDK", times[0].to(&times[2]), 0.5);
    at_most("AsyncToolbox to the SDK", times[1].to(&times[2]), 0.5);
    drop(pipes);
    assert!(child.wait().unwrap().success());
}
