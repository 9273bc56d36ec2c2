//! Nested calls in the log: showing, replaying and resuming them.

use rustix::process::Signal;
use serde_json::json;

use super::{append, finished, script, scripting, scripting_under};
use crate::agent::model::{Model, Wire, calls, text};
use crate::support::{Project, Running, eventually, mentions};

fn record(project: &Project, code: &str) -> String {
    project
        .run(&["call", "run_python", &script(code).to_string(), "--log", "log", "--record"])
        .stdout
}

#[test]
fn each_view_shows_nested_calls_under_their_parent() {
    let project = scripting();
    let first = script("tools.wait_for(path='/out/b')\ntools.echo(text='<of a>')").to_string();
    let second = script("tools.append(path='/out/b', line='of b')").to_string();
    let model = Model::start(
        Wire::Chat,
        [calls(&[("run_python", &first), ("run_python", &second)]), text("Over.")],
    );
    let screen = model.run(&project, &["--log", "log"]).exits(0).stderr;
    let ends = finished(&project, "log");
    let parent_of = |tool: &str| {
        let end = ends.iter().find(|end| end["call"]["tool"] == tool).unwrap();
        end["call"]["parent"].as_str().unwrap().to_owned()
    };
    let (a, b) = (parent_of("echo"), parent_of("append"));
    assert!(a != b && parent_of("wait_for") == a);

    let timeline = project.run(&["log", "log"]).exits(0).stdout;
    mentions(&screen, "\n  → echo");
    mentions(&timeline, &format!("    → echo {{\"text\":\"<of a>\"}} (call {a}.2, in {a})"));
    for shown in [screen, timeline] {
        mentions(&shown, &format!("in run_python (call {a}):\n"));
    }

    project.run(&["log", "log", "--html", "page.html"]).exits(0);
    let page = project.read("page.html");
    let nested: Vec<_> = page.split(r#"<div class="nested">"#).skip(1).collect();
    let under =
        |part| nested.iter().position(|calls| calls.split("</div>").next().unwrap().contains(part));
    assert_eq!((nested.len(), under("<b>wait_for</b>")), (2, under("&lt;of a&gt;")));
    assert_eq!(under("<b>append</b>").map(|other| 1 - other), under("<b>echo</b>"));
}

#[test]
fn a_recorded_script_replays_exactly_and_runs_none_of_its_calls() {
    let project = scripting();
    let racing = "import random, time\n\
        calls = [tools.wait(milliseconds=random.randrange(60)) for n in range(20)]\n\
        async def tick():\n  while True: print('tick', await asyncio.sleep(0.004))\n\
        ticks = asyncio.create_task(tick())\n\
        for call in asyncio.as_completed(calls): print(await call, time.time(), len(dir(tools)))";
    assert!(record(&project, racing).lines().count() >= 20);
    let failing = append("once", 0) + "print('so far')\ntools.destroy(target='it')";
    mentions(&record(&project, &failing), "approval_denied");

    let replayed = project.run(&["replay", "log", "--allow-skips"]).exits(0).stdout;
    assert_eq!(replayed.matches("same      run_python").count(), 2, "{replayed}");
    mentions(&replayed, "22 same, 0 different, 1 skipped");
    assert_eq!(project.read("out/calls"), "once\n");

    let project = project.policy("python", "calls.tools = ['fixture__wait']\n[tmp]");
    let replayed = project.run(&["replay", "log"]).exits(1).stdout;
    mentions(&replayed, "different run_python {\"code\":\"tools.append");
    mentions(&replayed, "- call destroy");
}

#[test]
fn a_script_whose_calls_return_too_much_is_not_replayed() {
    let project = scripting();
    assert_eq!(
        record(&project, "print(sum(len(tools.repeat(text='x', times=2**22)) for n in range(9)))"),
        "37748736\n"
    );
    mentions(
        &project.run(&["replay", "log"]).exits(1).stdout,
        "more than the 32 MiB that are recorded",
    );
}

#[test]
fn after_a_kill_the_model_hears_which_calls_were_made_and_can_repeat_none_that_is_in_doubt() {
    let project = scripting();
    let stuck = append("stuck", 3_000_000);
    let whole = script(&(append("done", 0) + &stuck + &append("never", 0))).to_string();
    let direct = json!({"path": "/out/calls", "line": "stuck", "wait": 3_000_000}).to_string();
    let (again, rest) = (script(&stuck).to_string(), script(&append("rest", 0)).to_string());
    let model = Model::start(
        Wire::Anthropic,
        [
            calls(&[("run_python", &whole)]),
            calls(&[
                ("run_python", &whole),
                ("run_python", &again),
                ("append", &direct),
                ("run_python", &rest),
            ]),
            text("Over."),
        ],
    );
    let first = Running::start(&mut model.command(&project, &["run", "the task", "--log", "log"]));
    eventually("the second call", || project.read("out/calls") == "done\nstuck\n");
    first.signal(Signal::KILL);
    first.finish();
    project.run(&["log", "log", "--html", "page.html"]).exits(0);
    mentions(project.read("page.html").split_once("run_python {").unwrap().1, "<b>append</b>");

    Running::start(&mut model.command(&project, &["run", "--resume", "log"])).finish().exits(0);
    let repeat = "repeated_call";
    assert_eq!(
        model.outcomes(),
        ["cancelled", repeat, repeat, repeat, "(the script printed nothing)"]
    );
    for part in [
        r#"done\",\"wait\":0}: ok"#,
        "3000000}: cancelled, and may have taken effect",
        r#""retryable":false"#,
    ] {
        mentions(&model.results()[0], part);
    }
    assert_eq!(project.read("out/calls"), "done\nstuck\nrest\n");
    let requests = model.requests();
    assert_eq!(requests[1]["tools"], requests[0]["tools"]);
}

#[test]
fn a_script_cannot_repeat_what_the_model_may_not() {
    let project = scripting();
    let in_doubt = r#"{"code": "outcome_unknown", "retryable": false}"#;
    let twice = "for n in range(2):\n  try: tools.fail(code='CODE', retryable=False)\n  except ToolError as e: print(e.error_code)";
    let twice = |code| calls(&[("run_python", &script(&twice.replace("CODE", code)).to_string())]);
    let half_done =
        || calls(&[("run_python", &script(&(append("once", 0) + "1 / 0")).to_string())]);
    let write = calls(&[("append", r#"{"path": "/out/other", "line": ""}"#)]);
    let turns = [
        calls(&[("fail", in_doubt)]),
        twice("outcome_unknown"),
        twice("not_found"),
        half_done(),
        write,
        half_done(),
        text("Over."),
    ];
    let model = Model::start(Wire::Chat, turns);
    model.run(&project, &[]).exits(0);
    assert_eq!(
        model.outcomes(),
        [
            "outcome_unknown",
            "repeated_call\nrepeated_call\n",
            "not_found\nnot_found\n",
            "tool_error",
            "done",
            "repeated_call"
        ]
    );
}

#[test]
fn a_file_that_a_script_wrote_itself_lets_a_failed_call_be_made_again() {
    let project = scripting_under("[[dirs]]\npath = '../out'\nwrite = true");
    let scripted = |code| calls(&[("run_python", &script(code).to_string())]);
    let fail = || calls(&[("fail", r#"{"code": "gone", "retryable": false}"#)]);
    let (compute, write) =
        (scripted("print(1)"), scripted("print(open('/out/a', 'w').write('a'))"));
    let model = Model::start(Wire::Chat, [fail(), compute, fail(), write, fail(), text("Over.")]);
    model.run(&project, &[]).exits(0);
    assert_eq!(model.outcomes(), ["gone", "1\n", "repeated_call", "1\n", "gone"]);
}
