//! Keeping a server's log, and searching and pruning logs.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{alice_and_bob, ask};
use crate::agent::model::{Model, Wire, text};
use crate::mcp::client::{CURRENT, OLDER, Stdio, serve_http};
use crate::mcp::http_client::Http;
use crate::support::{Project, Running, mentions, repository};

const RUNS: &str = "home/.local/state/toolcell/runs";
const KEEPING: [&str; 2] = ["--users=users.toml", "--keep-log"];

/// Two runs of a server. In each, alice adds and bob crashes, and in the second bob adds too.
async fn two_runs() -> Project {
    let project = Project::with(&["fixture"]);
    project.write("users.toml", alice_and_bob());
    let calls = [("alice", "add"), ("bob", "crash"), ("bob", "fixture__add")];
    for run in [&calls[..2], &calls] {
        let (_server, address) = serve_http(&project, &KEEPING);
        for (name, tool) in run {
            let client = Http::sign_in(&address, CURRENT, Some(&format!("{name}-token"))).await;
            ask(&client, tool, if *tool == "crash" { json!({}) } else { json!({"a": 1, "b": 2}) })
                .await;
        }
    }
    project
}

fn log(project: &Project, words: &str) -> String {
    project
        .run(&Vec::from_iter(["log"].into_iter().chain(words.split_whitespace())))
        .exits(0)
        .stdout
}

/// The lines for calls, less their times.
fn found(project: &Project, filters: &str) -> Vec<String> {
    log(project, filters)
        .lines()
        .filter_map(|line| Some(line.split_once("Z  ")?.1.to_owned()))
        .collect()
}

fn age(project: &Project, file: &str, days: u64) {
    let then = SystemTime::now() - Duration::from_hours(24 * days);
    File::open(project.path(file)).unwrap().set_modified(then).unwrap();
}

#[tokio::test]
async fn filters_find_calls_across_runs_after_a_summary() {
    let project = two_runs().await;
    let summary = log(&project, "--summary");
    assert!(summary.starts_with("5 calls, 2 failed, from 2"), "{summary}");
    let counts = "users    bob 3 (2 failed)\n         alice 2\ntools    fixture__add 3\n         fixture__crash 2 (2 failed)\nerrors   tool_crashed 2\n";
    assert_eq!(summary.split_once('\n').unwrap().1, counts);
    assert!(log(&project, "last").starts_with("3 calls, 1 failed"));
    assert!(log(&project, "--user alice").starts_with("2 calls, 0 failed"));

    let [adds, crashes, bob_adds] = [
        r#"alice  ok  add {"a":1,"b":2}"#,
        "bob  tool_crashed  crash {}",
        r#"bob  ok  fixture__add {"a":1,"b":2}"#,
    ];
    for (filters, expected) in [
        ("--user alice", &[adds, adds][..]),
        ("--user b* --tool add", &[bob_adds]),
        ("--tool fixture__a* last", &[adds, bob_adds]),
        ("--failed", &[crashes, crashes]),
        ("--error timeout --error tool_crashed --since 1h", &[crashes, crashes]),
        ("--user ali", &[]),
        ("--until 1h", &[]),
        ("--since 2999-01-01", &[]),
    ] {
        assert_eq!(found(&project, filters), expected, "{filters}");
    }
    mentions(&log(&project, "--failed --full"), "printed: crashed as asked");

    let events = log(&project, "--user bob --tool add --json");
    let events = Vec::from_iter(events.lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!(
        json!([events[0]["type"], events[1]["type"], events.len()]),
        json!(["call_started", "call_finished", 2])
    );
    let time = events[1]["time"].as_str().unwrap();
    assert_eq!(found(&project, &format!("--since {time}")), [bob_adds]);
    assert_eq!(found(&project, &format!("--until {time}")).len(), 4);
    project.run(&["log", "--since", "Tuesday"]).exits(2).says("write it as 2h");
}

#[tokio::test]
async fn a_folder_or_several_files_are_searched_and_a_lost_call_is_found() {
    let project = two_runs().await;
    let lines = log(&project, "last --json");
    let (torn, _) = lines.trim_end().rsplit_once('\n').unwrap();
    project.write("kept/a.jsonl", torn);
    project.write("kept/other.jsonl", "{}\n");
    project.write("a.jsonl.1", log(&project, "--user alice --json"));
    let lost = r#"bob  no_result  fixture__add {"a":1,"b":2}"#;
    assert_eq!(found(&project, "kept --failed"), ["bob  tool_crashed  crash {}", lost]);
    project.run(&["log", "kept", "--failed"]).says("other.jsonl` is not a toolcell log");
    assert_eq!(found(&project, "a.jsonl.1 kept/a.jsonl --user alice").len(), 3);
    assert_eq!(log(&project, "kept --json").lines().count(), 2);
    assert_eq!(
        log(&project, "kept --error no_result --json").trim_end(),
        torn.lines().last().unwrap()
    );

    project.write("kept/later.jsonl", lines.replace(r#""format":1"#, r#""format":2"#));
    mentions(
        &project.run(&["log", "kept", "--failed"]).exits(1).says("its format is 2").stdout,
        lost,
    );
}

#[tokio::test]
async fn a_servers_id_names_all_of_its_days() {
    let project = two_runs().await;
    let run =
        log(&project, "--json").lines().last().unwrap().parse::<Value>().unwrap()["run"].take();
    let run = run.as_str().unwrap();
    project.write(&format!("{RUNS}/{run}_2999-01-01.jsonl"), log(&project, "last --json"));
    for (name, calls) in [(run, 6), (&run[run.len() - 7..], 6), ("_2999-01-01", 3), ("last", 3)] {
        assert_eq!(found(&project, &format!("--tool * -- {name}")).len(), calls, "{name}");
    }
    project.run(&["log", run, "--html=page.html"]).exits(0);
    project.run(&["log", "20"]).exits(2).says("several ids");
}

#[test]
fn the_first_log_of_a_team_opens_whole() {
    let project = Project::with(&[]);
    project.write("run.jsonl", std::fs::read(repository("tests/frozen/team-1/run.jsonl")).unwrap());
    let shown = project.run(&["log", "run.jsonl", "--since=2000-01-01"]).exits(0);
    assert_eq!(shown.stderr, "");
    for part in [
        "alice  ok (approval: yes from dana)  delete_note",
        "sign-in refused from 127.0.0.1, for \"203.0.113.7\"",
    ] {
        mentions(&shown.stdout, part);
    }
}

#[tokio::test]
async fn pruning_deletes_only_old_logs_whose_runs_have_ended() {
    let project = two_runs().await;
    let (_server, address) = serve_http(&project, &KEEPING);
    ask(&Http::sign_in(&address, CURRENT, Some("bob-token")).await, "crash", json!({})).await;
    let files = || {
        Vec::from_iter(
            log(&project, "--json")
                .lines()
                .map(|line| line.parse::<Value>().unwrap()["file"].as_str().unwrap().to_owned()),
        )
    };
    let [old, recent, running] = files().try_into().unwrap();
    let other = format!("{RUNS}/notes.jsonl");
    project.write(&other, r#"{"type":"start","job":"backup"}"#);
    for (file, days) in [(&old, 31), (&recent, 29), (&running, 40), (&other, 40)] {
        age(&project, file, days);
    }
    project.run(&["log", "--prune=1m"]).exits(2).says("`min` for minutes, or `months`");
    project.run(&["log", "--prune=1d", "--user=bob"]).exits(2);
    project.run(&["log", "--prune=1d", &old]).exits(2).says("from a folder");
    assert_eq!((log(&project, "--prune 30d --dry-run"), files().len()), (format!("{old}\n"), 4));
    project.run(&["log", "--prune=30d"]).exits(0).says("its run goes on").says("deleted 1 log");
    assert!(files().len() == 3 && !files().contains(&old));
}

#[test]
fn the_printed_settings_keep_a_log_wherever_the_client_starts_them() {
    let project = Project::with(&["fixture"]);
    let model = Model::start(Wire::Chat, [text("One."), text("Two."), text("Three.")]);
    model.run(&project, &[]).exits(0);
    let settings = project.run(&["serve", "--print-config"]).exits(0).json();
    let words = settings["mcpServers"]["toolcell"]["args"].as_array().unwrap();
    let words = Vec::from_iter(words.iter().map(|word| word.as_str().unwrap()));
    let start = || {
        Stdio::connect(
            project.command(&words).env("HOME", project.path("elsewhere")),
            OLDER,
            json!({}),
        )
    };
    assert!(start().offers("echo"));
    assert_eq!(log(&project, "--json").lines().count(), 1);
    start().call("echo", json!({"text": "kept"}));
    mentions(&log(&project, "last"), r#"→ echo {"text":"kept"}"#);
    Running::start(&mut model.command(&project, &["run", "--resume=last", "And?"]))
        .finish()
        .exits(0);

    model.run(&project, &["--resume=last", "--log=copies/"]).exits(0);
    mentions(&log(&project, "copies --summary"), "3 rounds");

    project.write("file", "");
    project.run(&["serve", "--log=file/logs/"]).exits(2).says("cannot write the log");
}
