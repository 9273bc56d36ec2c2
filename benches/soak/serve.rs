//! Drives `toolcell serve` with clients that do not read, do not answer and do not leave, beside
//! good ones. It fails on a wrong result, on too much memory, or on a slow `/healthz`.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::clients::{self, Client, LARGE, SMALL};
use crate::support::{Project, Running, Usage, Wat, http_client};

const DURATION: Duration = Duration::from_mins(1);
const MAX_RESIDENT_MIB: usize = 1024;
const MAX_PROBE_TIME: Duration = Duration::from_millis(100);
const PROBE_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
enum Kind {
    SmallCalls,
    LargeCalls,
    UnreadLargeResults,
    UnansweredSmallCalls,
    UnansweredLargeCalls,
    AbandonedSessions,
    IdleConnections,
}

/// Each kind, how many of it run at once, and the pause between one's rounds in milliseconds.
const CLIENTS: [(Kind, usize, u64); 7] = [
    (Kind::SmallCalls, 4, 20),
    (Kind::LargeCalls, 16, 0),
    (Kind::UnreadLargeResults, 8, 0),
    (Kind::UnansweredSmallCalls, 4, 20),
    (Kind::UnansweredLargeCalls, 8, 0),
    (Kind::AbandonedSessions, 1, 10),
    (Kind::IdleConnections, 1, 10),
];

/// Returns how long each round took. What it leaves open stays so until the end.
async fn drive(client: Client, kind: Kind, pause: u64, end: Instant) -> Vec<Duration> {
    let (mut rounds, mut streams, mut replies) = (Vec::new(), Vec::new(), Vec::new());
    while Instant::now() < end {
        let (start, in_session) = (Instant::now(), rounds.len() % 8 == 1);
        match kind {
            Kind::SmallCalls => client.behave(SMALL, in_session).await,
            Kind::LargeCalls => client.behave(&LARGE, in_session).await,
            Kind::UnreadLargeResults => streams.push(client.leave_unread().await),
            Kind::UnansweredSmallCalls => replies.extend(
                Some(client.leave_unanswered(SMALL, in_session).await).filter(|_| in_session),
            ),
            Kind::UnansweredLargeCalls => {
                replies.push(client.leave_unanswered(&LARGE, in_session).await)
            }
            Kind::AbandonedSessions => drop(client.open_session().await),
            Kind::IdleConnections => streams.push(client.stay_idle().await),
        }
        rounds.push(start.elapsed());
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
    rounds
}

/// Asks as an orchestrator does, on a new connection each time. The times are sorted.
fn probe(address: &str, end: Instant) -> Vec<Duration> {
    let mut times = Vec::new();
    while Instant::now() < end {
        let (start, mut reply) = (Instant::now(), String::new());
        let mut stream = std::net::TcpStream::connect(address).unwrap();
        stream
            .write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
            .unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
        times.push(start.elapsed());
        std::thread::sleep(PROBE_INTERVAL);
    }
    times.sort();
    times
}

async fn over_http(project: &Project) {
    // With this timeout, only the server's bounds take anything back.
    let flags = ["serve", "--http", "0", "--client-timeout", "10m", "--log", "/dev/null"];
    let mut server = Running::start(&mut project.command(&flags));
    server.until("listening on http://");
    let address = server.until("/mcp").trim_end_matches("/mcp").to_owned();
    let client = || Client { address: address.clone(), http: http_client() };
    client().behave(SMALL, false).await;

    let (end, probed) = (Instant::now() + DURATION, address.clone());
    let probing = std::thread::spawn(move || probe(&probed, end));
    let driving = CLIENTS.map(|(kind, count, pause)| {
        try_join_all(
            (0..count).map(|_| tokio::spawn(drive(client(), kind, pause, end))).collect::<Vec<_>>(),
        )
    });
    for ((kind, ..), rounds) in CLIENTS.iter().zip(join_all(driving).await) {
        let rounds = rounds.expect("a right result").concat();
        println!("{:7}  {kind:?}, slowest {:.1?}", rounds.len(), rounds.iter().max().unwrap());
    }
    let (times, peak) = (probing.join().unwrap(), Usage::of(server.id()).peak_resident_mib);
    let at = |percent: usize| times[(times.len() - 1) * percent / 100];
    println!(
        "HTTP: peak resident {peak} MiB; {} probes, median {:.1?}, 99th percentile {:.1?}, slowest {:.1?}",
        times.len(),
        at(50),
        at(99),
        at(100)
    );
    assert!(peak < MAX_RESIDENT_MIB, "the server took too much memory");
    assert!(at(99) < MAX_PROBE_TIME, "/healthz was too slow");
}

/// Sends calls and reads nothing, until the server stops taking them.
fn over_stdio(project: &Project, size: &str, arguments: &'static str) {
    let mut server =
        project.command(&["serve"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, (sender, sent)) = (server.stdin.take().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for id in 1.. {
            writeln!(input, "{}", clients::call(id, "open__mirror", arguments, true)).ok()?;
            sender.send(()).ok()?;
        }
        Some(())
    });
    let (start, mut taken) = (Instant::now(), 0);
    while sent.recv_timeout(Duration::from_secs(3)).is_ok() && start.elapsed() < DURATION {
        taken += 1;
    }
    let peak = Usage::of(server.id()).peak_resident_mib;
    server.kill().and_then(|()| server.wait()).unwrap();
    println!("stdio: took {taken} {size} calls that were not read; peak resident {peak} MiB");
    assert!(peak < MAX_RESIDENT_MIB && start.elapsed() < DURATION, "the server took too much");
}

pub async fn soak() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let project = Project::with(&[]).policy("asking", "tools.mirror.approval = true");
    let rows = json!({"type": "array", "items": {"type": "array", "items": {"type": "integer"}}});
    for name in ["open", "asking"] {
        Wat::mirror(json!({"type": "object", "properties": {"x": rows}})).install(&project, name);
    }
    over_http(&project).await;
    over_stdio(&project, "small", SMALL);
    over_stdio(&project, "large", &LARGE);
}
