//! A server with a thousand users, and a search of a large log.

use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::http::{calls_per_second, start};
use crate::servers;
use crate::support::issuer::Issuer;
use crate::support::{Project, Running};
use crate::table::{Contender, at_least, at_most, compare};

const USERS: usize = 1000;

fn signing_in() {
    let (project, issuer) = (Project::with(&["fixture"]), Issuer::start());
    let listed = Vec::from_iter((0..USERS).map(|_| hex::encode(rand::random::<[u8; 32]>())));
    let claims = |number| json!({"claims": {"sub": format!("user-{number}"), "groups": ["all"]}});
    let signed = issuer.sign((0..USERS).map(claims));
    let mut file = issuer.table() + "[groups.all]\ntools = ['fixture__*']\n";
    for (number, token) in listed.iter().enumerate() {
        file += &format!("[users.user-{number}]\ntoken = '{token}'\ntools = ['fixture__*']\n");
    }
    project.write("users.toml", file);

    let mut shared = servers::toolcell(&project, &["--http"]);
    shared.env("TOOLCELL_TOKEN", &listed[0]);
    let with_users = || start(servers::toolcell(&project, &["--users=users.toml", "--http"]));
    let servers = [
        ("one token", start(shared), &listed[..1]),
        ("1,000 signed tokens", with_users(), &signed),
        ("1,000 listed tokens", with_users(), &listed),
    ];
    let runtime = &tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let contenders = servers.iter().map(|(name, (_, address), tokens)| -> Contender<'_> {
        (name, Box::new(move || runtime.block_on(calls_per_second(*address, tokens))))
    });
    let rates =
        compare("64 in flight over HTTP, by how they sign in", "calls/s", contenders.collect());
    at_least("signed tokens to one token", rates[1].to(&rates[0]), 0.8);
    println!("  listed tokens to one token: {:.2}", rates[2].to(&rates[0]));
}

/// Searches a log of small calls by a thousand users. Returns the peak memory, in MiB.
fn search(project: &Project, call: &str, bytes: usize) -> usize {
    let mut log = BufWriter::new(std::fs::File::create(project.path("large.jsonl")).unwrap());
    let calls = bytes.div_ceil(call.len());
    for number in 0..calls {
        let user = format!(r#""user":"{:03}","caller""#, number % USERS);
        log.write_all(call.replace(r#""caller""#, &user).as_bytes()).unwrap();
    }
    drop(log);

    let (began, mut peak) = (Instant::now(), 0);
    let search = Running::start(&mut project.command(&["log", "large.jsonl", "--user=007"]));
    while let Some(now) = peak_mib(search.id()) {
        peak = now;
        std::thread::sleep(Duration::from_millis(2));
    }
    let (found, seconds) = (search.finish().exits(0).stdout, began.elapsed().as_secs_f64());
    assert_eq!(found.matches("  007  ok  add ").count(), (calls - 7).div_ceil(USERS));
    let megabytes = project.path("large.jsonl").metadata().unwrap().len() / 1_000_000;
    println!("  {megabytes:5} MB, {calls:8} calls {seconds:6.1} s {peak:4} MiB");
    peak
}

/// `None` once the process has ended.
fn peak_mib(process: u32) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kib.trim().strip_suffix(" kB")?.parse::<usize>().ok()? >> 10)
}

pub fn run() {
    signing_in();
    let project = Project::with(&["fixture"]);
    project.run(&["call", "add", "a=2", "b=3", "--log=one.jsonl"]).exits(0);
    let log = project.read("one.jsonl");
    let (_start, call) = log.split_once('\n').unwrap();
    println!("\nOne user's calls, from a log of a thousand users");
    let [small, large] = [100_000_000, 1_000_000_000].map(|bytes| search(&project, call, bytes));
    at_most("MiB of growth from the smaller log", large.saturating_sub(small) as f64, 2.0);
}
