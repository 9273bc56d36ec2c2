//! A server whose output is not read.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::client::{self, OLDER, call, call_as_written, meta, outcome, request_text};
use crate::support::{Project, eventually, mentions};

/// It is killed when dropped.
struct Server(Child);

impl Server {
    fn start(project: &Project, flags: &[&str]) -> Self {
        let mut command = project.command(&["serve"]);
        command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(command.spawn().unwrap())
    }

    fn send(&mut self, id: u64, params: &Value) {
        let line = request_text(id, "tools/call", params.clone(), Some(&meta(&json!({}))));
        self.0.stdin.as_mut().unwrap().write_all((line + "\n").as_bytes()).unwrap();
    }

    /// False if it has taken no input for two seconds.
    fn takes_input(&self) -> bool {
        let (input, wait) = (self.0.stdin.as_ref().unwrap(), Duration::from_secs(2));
        let wait = Timespec::try_from(wait).unwrap();
        poll(&mut [PollFd::new(input, PollFlags::OUT)], Some(&wait)) == Ok(1)
    }

    fn replies(&mut self) -> impl Iterator<Item = Value> + use<> {
        let output = BufReader::new(self.0.stdout.take().unwrap());
        output.lines().map(|line| line.unwrap().parse().unwrap())
    }

    fn peak_resident_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    }

    fn ends_on_sigterm(&mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        eventually("the server's end", || self.0.try_wait().unwrap().is_some());
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Sends calls with large results until the server stops reading, and returns how many.
fn flood(server: &mut Server) -> u64 {
    let large = call("repeat", json!({"text": "0123456789".repeat(50), "times": 100}));
    for id in 0..60_000 {
        if !server.takes_input() {
            return id;
        }
        server.send(id, &large);
    }
    panic!("the server took every call, and none of its replies was read");
}

#[test]
fn a_client_that_does_not_read_is_made_to_wait_and_loses_no_reply() {
    let project = Project::with(&["fixture"]);
    let mut server = Server::start(&project, &["--max-result", "1MiB"]);
    let sent = flood(&mut server);
    assert!(server.peak_resident_mib() < 400, "{} MiB", server.peak_resident_mib());

    let mut ids = Vec::new();
    for reply in server.replies().take(sent as usize) {
        let outcome = outcome(&reply);
        assert!(outcome.len() == 50_000 || outcome == "rate_limited", "{outcome:.100}");
        ids.push(reply["id"].as_u64().unwrap());
    }
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..sent));
}

#[test]
fn sigterm_ends_a_server_whose_replies_are_not_read() {
    let project = Project::with(&["fixture"]);
    let mut server = Server::start(&project, &["--max-result", "1MiB"]);
    flood(&mut server);
    server.ends_on_sigterm();
}

#[test]
fn the_end_of_input_ends_a_server_whose_replies_are_not_read() {
    let project = Project::with(&["fixture"]);
    let mut server = Server::start(&project, &["--max-result", "1MiB"]);
    flood(&mut server);
    server.0.stdin = None;
    eventually("the server's end", || server.0.try_wait().unwrap().is_some());
}

#[test]
fn calls_that_await_approval_do_not_keep_their_answers_from_being_read() {
    let project = Project::with(&["fixture"]);
    let mut command = project.command(&["serve"]);
    let mut client = client::Stdio::connect(&mut command, OLDER, json!({"elicitation": {}}));
    // Together they are over the bound on open requests.
    let padded = format!(r#"{{"target": "it"{}}}"#, " ".repeat(7 << 20));
    let ids = [(); 11].map(|()| client.begin("tools/call", call_as_written("destroy", &padded)));
    for _ in ids {
        let question = client.next(|message| message["method"] == "elicitation/create");
        client.send(json!({"id": question["id"], "result": {"action": "accept", "content": {}}}));
    }
    assert_eq!(ids.map(|id| outcome(&client.reply(id))), ["destroyed it"; 11]);
}

/// Makes 400 calls, each of which prints some 10 KB, and leaves standard error unread.
fn noisy_server(project: &Project) -> Server {
    let mut server = Server::start(project, &[]);
    let mut replies = server.replies();
    for id in 0..400 {
        server.send(id, &call("print", json!({"text": "noise ".repeat(100), "times": 16})));
        assert_eq!(replies.next().unwrap()["result"]["isError"], false);
    }
    server
}

#[test]
fn calls_go_on_and_sigterm_works_while_standard_error_is_not_read() {
    noisy_server(&Project::with(&["hostile"])).ends_on_sigterm();
}

#[test]
fn the_messages_that_were_dropped_are_counted() {
    let project = Project::with(&["hostile"]);
    let mut server = noisy_server(&project);
    let stderr = server.0.stderr.take().unwrap();
    let reader = std::thread::spawn(|| std::io::read_to_string(stderr).unwrap());
    server.ends_on_sigterm();
    let said = reader.join().unwrap();
    mentions(&said, "messages dropped: ");
    let dropped: usize = said.rsplit(' ').next().unwrap().trim().parse().unwrap();
    assert_eq!(said.matches("print printed:").count() + dropped, 400);
}

#[test]
fn built_in_tools_answer_while_the_queue_is_full() {
    let project = Project::with(&["fixture"]).policy("fixture", "limits.timeout = '1h'");
    let flags = ["--max-concurrent", "1", "--max-queued", "0", "--search-above", "1"];
    let mut client = client::Stdio::start(&project, &flags);
    eventually("a full queue", || {
        client.begin("tools/call", call("wait", json!({"milliseconds": 3_600_000})));
        client.call("echo", json!({"text": ""})) == "rate_limited"
    });
    mentions(&client.call("toolcell__search_tools", json!({"query": "integers"})), "add");
}
