//! Two hundred rounds of 100 KB, in a window of 32,000 tokens.

use rustix::process::Signal;
use serde_json::Value;

use super::model::Wire;
use super::replies::THOUGHT;
use super::windowed::{ANSWER, Billed, SUMMARY, WINDOW, Windowed};
use crate::support::{Project, Running, eventually, mentions};

const ROUNDS: usize = 200;
const START: [&str; 6] = ["run", "the task", "--system", "Be brief.", "--log", "run.jsonl"];
const RESUME: [&str; 3] = ["run", "--resume", "run.jsonl"];

fn start(server: &Windowed, project: &Project, args: &[&str], flags: &[&str]) -> Running {
    Running::start(
        server.model.command(project, args).args(["--max-rounds=999", "--json"]).args(flags),
    )
}

fn sum(billed: &[Billed], part: fn(&Billed) -> usize) -> usize {
    billed.iter().map(part).sum()
}

/// Returns what the server billed.
fn run_whole(wire: Wire, flags: &[&str]) -> Vec<Billed> {
    let (project, server) = (Project::with(&["fixture"]), Windowed::start(wire, ROUNDS));
    let ran = start(&server, &project, &START, flags).finish().exits(0);
    let (summary, billed) = (ran.json(), server.billed());
    assert_eq!((&summary["answer"], &summary["rounds"]), (&ANSWER.into(), &(ROUNDS + 1).into()));
    let refused = server.meter.lock().unwrap().refused;
    assert_eq!(refused, usize::from(flags.is_empty()));
    assert_eq!(ran.stderr.matches("warning").count(), refused, "{}", ran.stderr);

    let calls = summary["calls"].as_array().unwrap();
    assert_eq!(calls.len(), ROUNDS);
    assert!(calls.iter().all(|call| call["output"].as_str().unwrap().starts_with("round ")));
    let (sent, cached) = (sum(&billed, |own| own.tokens), sum(&billed, |own| own.cached));
    assert_eq!(summary["usage"]["input_tokens"], sent);
    assert_eq!(summary["usage"]["cached_tokens"], cached);
    assert!(cached * 10 >= sent * 8, "{cached} of {sent} tokens were cached");
    assert!(billed.iter().any(|own| own.is_summary));

    for request in server.model.requests().iter().filter(|request| request.get("tools").is_some()) {
        let request = request.to_string();
        assert!(request.contains("Be brief.") && request.contains("the task"));
    }
    mentions(&server.model.requests().pop().unwrap().to_string(), SUMMARY);

    let log = project.read("run.jsonl");
    assert_eq!(log.lines().filter(|line| line.len() > 100_000).count(), ROUNDS);
    let short = log.lines().filter(|line| line.len() < 100_000);
    let lines = short.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let tokens = |line: Value| line.get("turn").unwrap_or(&line)["usage"]["input_tokens"].as_u64();
    assert_eq!(lines.filter_map(tokens).sum::<u64>(), sent as u64);
    billed
}

/// Kills it half-way, and as it sends the first request after a summary.
fn run_with_kills(wire: Wire, flags: &[&str], whole: &[Billed]) {
    let (project, server) = (Project::with(&["fixture"]), Windowed::start(wire, ROUNDS));
    let after_summary = whole.iter().position(|own| own.is_summary).unwrap() + 1;
    assert_ne!(after_summary, ROUNDS / 2);
    server.meter.lock().unwrap().stall_at = vec![after_summary, ROUNDS / 2];
    let (mut running, mut cut_short) = (start(&server, &project, &START, flags), Vec::new());
    for stalls in 1..=2 {
        eventually("a stall", || server.meter.lock().unwrap().stalls == stalls);
        running.signal(Signal::KILL);
        running.finish();
        cut_short.push(server.model.server.received().len() - 1);
        running = start(&server, &project, &RESUME, &[]);
    }
    let summary = running.finish().exits(0).json();
    assert_eq!(summary["answer"], ANSWER);
    assert_eq!(summary["calls"].as_array().unwrap().len(), ROUNDS);
    let requests = server.model.server.received();
    for position in cut_short {
        assert!(
            requests[position].body == requests[position + 1].body,
            "request {position} changed"
        );
    }
    assert_eq!(server.billed(), whole);
}

fn ends_with_its_answer(wire: Wire) {
    for flags in [&[][..], &["--context", &WINDOW.to_string()]] {
        let whole = run_whole(wire, flags);
        run_with_kills(wire, flags, &whole);
    }
}

#[test]
fn on_chat_completions() {
    ends_with_its_answer(Wire::Chat);
}

#[test]
fn on_responses() {
    ends_with_its_answer(Wire::Responses);
}

#[test]
fn on_anthropic() {
    ends_with_its_answer(Wire::Anthropic);
}

#[test]
fn on_gemini() {
    ends_with_its_answer(Wire::Gemini);
}

#[test]
fn a_result_that_alone_is_too_long_is_cut_shorter_and_named() {
    let server = Windowed::start(Wire::Anthropic, 3);
    let flags = ["--max-result=1MiB", "--context=20000"];
    let ran = server.model.run(&Project::with(&["fixture"]), &flags).exits(0);
    assert_eq!(ran.says("the result of `repeat` alone is too long").stdout.trim(), ANSWER);
    assert!(server.billed().iter().all(|own| own.tokens < 20_000));
    mentions(&server.model.results()[2], "of 100002. To read on");
}

#[test]
fn thinking_that_was_signed_for_another_prefix_is_left_out_once() {
    for other in ["--system=Be thorough.", "--max-result=2KiB"] {
        let (project, server) = (Project::with(&["fixture"]), Windowed::start(Wire::Anthropic, 5));
        server.meter.lock().unwrap().stall_at = vec![3, 5];
        let mut running = start(&server, &project, &START, &["--max-result=1KiB"]);
        let mut warnings = Vec::new();
        for (stalls, flags) in [(1, &[other][..]), (2, &[])] {
            eventually("a stall", || server.meter.lock().unwrap().stalls == stalls);
            running.signal(Signal::KILL);
            warnings.push(running.finish().stderr.matches("reasoning is left out").count());
            running = start(&server, &project, &RESUME, flags);
        }
        let ran = running.finish().exits(0);
        warnings.push(ran.stderr.matches("warning").count());
        assert_eq!(warnings, [0, 1, 0]);
        // That of the three turns since is still sent.
        let last = server.model.requests().pop().unwrap().to_string();
        assert_eq!(last.matches(THOUGHT).count(), 3);
    }
}
