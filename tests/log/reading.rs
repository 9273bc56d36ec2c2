//! `toolcell log`.

use std::io::Write;

use super::{events, types};
use crate::agent::model::{Model, Wire, calls, text};
use crate::support::{Project, Running, mentions};

const MARKUP: &str = "<script>alert(1)</script>\x1b[2J\n12:00:00.000  user";

fn logged_run() -> Project {
    let project = Project::with(&["fixture"]);
    let echo = serde_json::json!({"text": MARKUP}).to_string();
    Model::start(Wire::Chat, [calls(&[("echo", &echo), ("crash", "{}")]), text(MARKUP)])
        .run(&project, &["--log", "run.jsonl"])
        .exits(0);
    project
}

#[test]
fn text_from_models_and_plugins_stays_text() {
    let project = logged_run();
    let timeline = project.run(&["log", "run.jsonl"]).exits(0).stdout;
    for part in [
        "← crash tool_crashed",
        "printed: crashed as asked",
        "│ <script>alert(1)</script>\\u{1b}[2J\n",
        "│ 12:00:00.000  user",
        "ended: answered",
    ] {
        mentions(&timeline, part);
    }
    project.run(&["log", "run.jsonl", "--html", "run.html"]).exits(0);
    let page = project.read("run.html");
    assert!(!page.contains("<script") && !page.contains('\x1b'));
    mentions(&page, "&lt;script&gt;alert(1)");
    assert_eq!((page.matches("class=\"track\"").count(), page.matches("<meter").count()), (2, 2));
    project.run(&["log", "run.jsonl", "--html", "./run.jsonl"]).exits(2).says("the log itself");
}

#[test]
fn a_call_takes_three_lines_unless_all_is_asked_for() {
    let project = Project::with(&["fixture"]);
    let arguments = serde_json::json!({"text": "a line\n", "times": 400}).to_string();
    Model::start(Wire::Chat, [calls(&[("repeat", &*arguments); 30]), text("Done.")])
        .run(&project, &[])
        .exits(0);
    let short = project.run(&["log", "last"]).exits(0).says("--full").stdout;
    assert!(short.lines().count() <= 30 * 3 + 15, "{short}");
    assert_eq!(short.matches("│ a line … (399 more lines)\n").count(), 30);
    let full = project.run(&["log", "last", "--full"]).exits(0).stdout;
    assert_eq!((full.matches("│ a line\n").count(), full.matches(" fuel, ").count()), (12_000, 30));
}

#[test]
fn the_list_of_runs_fits_a_screen() {
    let (project, prompt) = (Project::with(&["fixture"]), "Compare the weather in Oslo and Osaka");
    let model = Model::start(Wire::Chat, [text("Done.")]);
    Running::start(&mut model.command(&project, &["run", prompt])).finish().exits(0);
    let screen = Running::on_terminal(project.command(&["log"])).finish().exits(0).stderr;
    assert!(screen.lines().all(|line| line.len() <= 80), "{screen}");
    mentions(&screen, prompt);
    assert_eq!(project.run(&["log"]).stdout.lines().count(), 2);
}

#[test]
fn a_torn_line_is_passed_over_and_the_log_goes_on() {
    let project = Project::with(&["fixture"]);
    let call =
        || project.run(&["call", "echo", r#"{"text": "茶"}"#, "--log", "calls.jsonl"]).exits(0);
    call();
    let whole = project.read("calls.jsonl");
    project.write("calls.jsonl", &whole.as_bytes()[..whole.rfind('茶').unwrap() + 1]);
    mentions(
        &project.run(&["log", "calls.jsonl"]).exits(0).says("calls.jsonl:3").stdout,
        "started and has no result",
    );
    call();
    assert_eq!(
        types(&events(&project, "calls.jsonl")),
        ["start", "call_started", "start", "call_started", "call_finished"]
    );
}

#[test]
fn other_files_and_later_formats_are_named() {
    let project = logged_run();
    project.run(&["log", "nothing"]).exits(2).says("there is no run or file `nothing`");
    project.run(&["log", "plugins/fixture.wasm"]).exits(2).says("is not a toolcell log");
    project
        .write("later.jsonl", project.read("run.jsonl").replace(r#""format":1"#, r#""format":2"#));
    project.run(&["log", "later.jsonl"]).exits(2).says("upgrade toolcell");
}

#[test]
fn a_gigabyte_is_read_in_constant_memory() {
    let project = Project::with(&["fixture"]);
    project
        .run(&["call", "repeat", r#"{"text": "x", "times": 200000}"#, "--log", "large.jsonl"])
        .exits(0);
    let call = project.read("large.jsonl");
    let mut file = std::fs::File::options().append(true).open(project.path("large.jsonl")).unwrap();
    (0..(1 << 30) / call.len()).for_each(|_| file.write_all(call.as_bytes()).unwrap());

    let script = "ulimit -d 65536; toolcell log large.jsonl | grep -c '← repeat ok'; toolcell log large.jsonl --html /dev/null";
    let read = Running::start(
        project.with_toolchains("sh").args(["-ec", script]).env("TOKIO_WORKER_THREADS", "2"),
    )
    .finish();
    assert_eq!(read.exits(0).stdout.trim().parse(), Ok((1 << 30) / call.len() + 1));
}
