//! A script that loops, floods, recurses or calls without end.

use std::time::{Duration, Instant};

use toolcell::log::Log;
use toolcell::{CallOptions, CancellationToken};

use super::{append, failure, finished, printed, script, scripting, scripting_under};
use crate::support::{eventually, mentions};

#[tokio::test]
async fn each_meets_a_limit_that_is_named_and_the_model_still_hears_what_was_done() {
    let endless = "while True: tools.echo(text='')";
    let stubborn = "while True:\n  try: tools.echo(text='')\n  except ToolError: pass";
    let hoard = "big = 'x' * 2**20\ngather(tools.echo(text=big) for n in range(900))";
    for (policy, code, error_code, limit) in [
        ("limits.fuel = 500_000_000", "while True: pass", "fuel_exhausted", "`[limits] fuel`"),
        ("", "while True: print('x' * 9999)", "limit_exceeded", "`output` limit of 4 MiB"),
        ("", "x = 'x' * 2**30", "memory_exceeded", "`[limits] memory`"),
        ("limits.memory = '64MiB'", hoard, "memory_exceeded", "`[limits] memory`"),
        ("", "def f(): f()\nf()", "tool_error", "maximum recursion depth"),
        ("", "tools.run_python(code='')", "limit_exceeded", "already in this chain"),
        (
            "calls.max = 20",
            endless,
            "limit_exceeded",
            "limit of 20 calls to other tools (`[calls] max`)",
        ),
        ("calls.max = 20", stubborn, "limit_exceeded", "`[calls] max`"),
    ] {
        let project = scripting_under(policy);
        let session = project.toolbox().await.session().max_result(usize::MAX);
        let error = failure(&session, &format!("{}print('before')\n{code}", append("a", 0))).await;
        assert_eq!((error.error_code.as_str(), error.retryable), (error_code, false), "{code}");
        for part in [limit, "It printed:\n", "1 to append", r#""line":"a""#] {
            mentions(&error.message, part);
        }
        assert!(error.message.len() < 16 * 1024, "{code}");
        assert_eq!(printed(&session, "print(tools.echo(text='well'))").await, "well\n");
    }
}

#[tokio::test]
async fn a_nested_call_ends_with_its_parents_timeout() {
    let project = scripting_under("limits.timeout = '3s'");
    let log = Log::open(project.path("log")).unwrap();
    let session = project.builder().log(&log).build().await.unwrap().session();
    let error = failure(&session, &format!("print('before')\n{}", append("a", 3_000_000))).await;
    assert_eq!((error.error_code.as_str(), error.retryable), ("timeout", false));
    for part in ["`[limits] timeout` is 3s", "before", "timeout, and may have taken effect"] {
        mentions(&error.message, part);
    }
    let ends = finished(&project, "log");
    assert_eq!((ends.len(), &ends[0]["error"]["error_code"]), (2, &"timeout".into()));
    assert_eq!(ends[1]["activity"]["changed_something"], true);

    let options = CallOptions::default().deadline(Instant::now() + Duration::from_millis(300));
    let waits = script("tools.wait(milliseconds=3_000_000)");
    let error = session.call_with("run_python", waits, options).await.result.unwrap_err();
    assert_eq!((error.error_code.as_str(), error.retryable), ("timeout", true));
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelling_a_script_stops_the_calls_under_it() {
    let project = scripting();
    let log = Log::open(project.path("log")).unwrap();
    let session = project.builder().log(&log).build().await.unwrap().session();
    let cancel = CancellationToken::new();
    let code = format!("gather({} for n in range(100))", append("a", 3_000_000).trim());
    let options = CallOptions::default().id("top").cancel(cancel.clone());
    let call =
        tokio::spawn(async move { session.call_with("run_python", script(&code), options).await });
    eventually("the calls", || project.read("out/calls").lines().count() >= 8);
    cancel.cancel();

    let error = call.await.unwrap().result.unwrap_err();
    assert_eq!((error.error_code.as_str(), error.retryable), ("cancelled", false));
    let mut ends = finished(&project, "log");
    assert_eq!(ends.pop().unwrap()["call"]["id"], "top");
    assert!((8..=32).contains(&ends.len()), "{}", ends.len());
    for end in ends {
        assert_eq!(
            (&end["call"]["parent"], &end["error"]["error_code"]),
            (&"top".into(), &"cancelled".into())
        );
    }
}

#[tokio::test]
async fn a_script_gains_nothing_that_the_model_did_not_have() {
    let rules = "[tools]\nrepeat.enabled = false\necho.arguments.properties.text.const = 'yes'";
    let project = scripting().policy("fixture", rules).plugin("text_stats", "text_stats");
    let offered = project.builder().only("python__*").only("fixture__*");
    let session = offered.build().await.unwrap().session();
    for (call, code) in [
        ("repeat(text='a', times=1)", "unknown_tool"),
        ("text_stats(text='a')", "unknown_tool"),
        ("echo(text='no')", "permission_denied"),
        ("echo(text=1)", "invalid_arguments"),
        ("destroy(target='it')", "approval_denied"),
        ("crash()", "tool_crashed"),
    ] {
        let error = failure(&session, &format!("tools.{call}")).await;
        assert_eq!(error.error_code.as_str(), code, "{call}");
    }
    // Only the host may say that a person refused.
    let forged = failure(&session, "raise ToolError('approval_denied', 'no')").await;
    assert_eq!(forged.error_code.as_str(), "tool_error");
}

#[tokio::test]
async fn a_denial_that_the_script_caught_is_not_blamed_for_a_later_failure() {
    let project = scripting().policy("python", "calls.tools = ['add']");
    let session = project.toolbox().await.session();
    let error = failure(&session, "try: tools.echo(text='')\nexcept ToolError: 1 / 0").await;
    assert_eq!((error.error_code.as_str(), error.retryable), ("tool_error", true));
}
