//! MCP on standard input and output.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::servers::{self, IN_FLIGHT, add, check};
use crate::support::Project;
use crate::table::{
    Contender, ROUND, at_least, at_most, compare, median_time, percentile, samples,
};

pub struct Client {
    pub child: Child,
    output: BufReader<ChildStdout>,
    sent: u64,
}

impl Client {
    /// A server that has listed its tools, and how many they are.
    pub fn start(mut command: Command) -> (Self, usize) {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut client =
            Self { output: BufReader::new(child.stdout.take().unwrap()), child, sent: 0 };
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        client.send("initialize", &hello.to_string());
        client.receive();
        client.write(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.into());
        client.send("tools/list", "{}");
        let tools = client.receive().matches(r#""inputSchema""#).count();
        (client, tools)
    }

    fn write(&mut self, line: String) {
        self.child.stdin.as_mut().unwrap().write_all((line + "\n").as_bytes()).unwrap();
    }

    fn send(&mut self, method: &str, params: &str) {
        self.sent += 1;
        self.write(format!(
            r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#,
            self.sent
        ));
    }

    fn receive(&mut self) -> String {
        let mut line = String::new();
        while line.is_empty() || line.contains(r#""notifications/"#) {
            line.clear();
            assert!(self.output.read_line(&mut line).unwrap() > 0, "the server has ended");
        }
        check(&line);
        line
    }

    pub fn call(&mut self, params: &str) {
        self.send("tools/call", params);
        self.receive();
    }

    fn calls_per_second(&mut self, params: &str) -> f64 {
        let (start, first) = (Instant::now(), self.sent);
        (0..IN_FLIGHT).for_each(|_| self.send("tools/call", params));
        while start.elapsed() < ROUND {
            self.receive();
            self.send("tools/call", params);
        }
        (0..IN_FLIGHT).for_each(|_| drop(self.receive()));
        (self.sent - first) as f64 / start.elapsed().as_secs_f64()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn run() {
    let project = Project::with(&["fixture"]);
    let known = [
        ("toolcell", servers::toolcell(&project, &[])),
        ("TypeScript SDK", servers::typescript()),
        ("Python SDK", servers::python()),
        ("toolcell --log", servers::toolcell(&project, &["--log", "calls.jsonl"])),
    ];
    let all = known
        .into_iter()
        .map(|(name, command)| (name, (command, add())))
        .chain(servers::other().map(|other| ("OTHER", other)));
    let mut clients: Vec<_> = all
        .map(|(name, (command, call))| (name, Client::start(command).0, Value::to_string(&call)))
        .collect();
    let mut each = |title, unit, measure: fn(&mut Client, &str) -> f64| {
        let contenders = clients.iter_mut().map(|(name, client, call)| -> Contender<'_> {
            (name, Box::new(move || measure(client, call)))
        });
        compare(title, unit, contenders.collect())
    };

    let times =
        each("A round trip over stdio", "µs", |client, call| median_time(|| client.call(call)));
    at_most("ratio to the faster SDK", times[0].to(&times[1]).max(times[0].to(&times[2])), 0.75);
    at_most("ratio with --log to without", times[3].to(&times[0]), 1.2);
    let rates = each("64 in flight over stdio", "calls/s", Client::calls_per_second);
    at_least("ratio to the faster SDK", rates[0].to(&rates[1]).min(rates[0].to(&rates[2])), 1.2);
}

pub fn fairness() {
    let project = Project::with(&["fixture"])
        .policy("fixture", "limits = { fuel = 9_000_000_000_000_000, timeout = '1h' }");
    let ((mut client, _), call) =
        (Client::start(servers::toolcell(&project, &[])), add().to_string());
    (0..8).for_each(|_| client.send("tools/call", r#"{"name": "spin"}"#));
    let p99 = || {
        let mut times: Vec<_> = (0..3).flat_map(|_| samples(|| client.call(&call))).collect();
        percentile(&mut times, 0.99) / 1e3
    };
    at_most(
        "ms",
        compare(
            "A small call over stdio while 8 others spin",
            "ms",
            vec![("99th percentile", Box::new(p99))],
        )[0]
        .median(),
        10.0,
    );
}
