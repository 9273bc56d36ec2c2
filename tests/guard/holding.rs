//! A call that waits for an answer: its clock, the calls beside it, and how it can end.

use std::time::Duration;

use futures_util::future::join_all;
use toolcell::Approval::{Yes, YesForRun};
use toolcell::{CallOptions, CancellationToken};

use super::{Person, Scene, outcome};
use crate::mcp::client::{CURRENT, Stdio, answering, call, is_question};
use crate::support::{eventually, mentions};

const TIMEOUT: &str = "[limits]\ntimeout = '1s'";
const LONGER: Duration = Duration::from_millis(1300);

#[tokio::test]
async fn its_clock_stands_still_and_it_goes_on_where_it_was() {
    for calls in ["", "[calls]\ntools = []"] {
        let scene = Scene::new(&format!("{TIMEOUT}\n{calls}"));
        let (session, person) = scene.session(&[Yes, Yes]).await;
        let away = person.away.lock().await;
        let (report, ()) = tokio::join!(
            scene.act(&session, "get URL/site/1, post URL/site/2, get URL/site/3"),
            async {
                person.has_been_asked(1).await;
                tokio::time::sleep(LONGER).await;
                assert_eq!(scene.requests(), 1);
                drop(away);
            }
        );
        assert_eq!(outcome(&report), "ok");
        let paths =
            Vec::from_iter(scene.server.received().iter().map(|it| it.uri.path().to_owned()));
        assert_eq!(paths, ["/site/1", "/site/2", "/site/3"]);
        assert_eq!(scene.outcome(&session, "post URL/site, sleep 600000").await, "timeout");
    }
}

#[tokio::test]
async fn the_clock_of_the_call_above_it_stands_still_too() {
    let scene = Scene::new("");
    let policy = format!("calls.tools = ['*']\n{TIMEOUT}");
    let scene =
        Scene { project: scene.project.plugin("outer", "liar").policy("outer", &policy), ..scene };
    let (session, person) = scene.session(&[Yes]).await;
    let away = person.away.lock().await;
    let calling = session.call_with(
        "outer__act",
        scene.arguments("call liar__act;post URL/site"),
        CallOptions::default(),
    );
    let (report, ()) = tokio::join!(calling, async {
        person.has_been_asked(1).await;
        tokio::time::sleep(LONGER).await;
        drop(away);
    });
    assert_eq!((outcome(&report), scene.requests()), ("ok".into(), 1));
}

#[tokio::test]
async fn it_can_be_cancelled_and_then_sends_nothing() {
    let scene = Scene::new("");
    let (session, person) = scene.session(&[Yes]).await;
    let (_away, cancel) = (person.away.lock().await, CancellationToken::new());
    let options = CallOptions::default().cancel(cancel.clone());
    let (report, ()) =
        tokio::join!(session.call_with("act", scene.arguments("post URL/site"), options), async {
            person.has_been_asked(1).await;
            cancel.cancel();
        });
    assert_eq!((outcome(&report), scene.requests()), ("cancelled".into(), 0));
    assert_eq!(report.activity.held[0].approval, None);
}

#[tokio::test]
async fn a_no_ends_it_and_the_model_hears_of_what_was_done_before() {
    let scene = Scene::new("[tools.act]\napproval = false");
    let (session, person) = scene.session(&[]).await;
    let steps = "write /private/a, get URL/site, write /private/b, get URL/site";
    let error = scene.act(&session, steps).await.result.unwrap_err();
    mentions(&error.message, "is not undone");
    assert_eq!((error.retryable, person.asked().len()), (false, 1));
    assert!(scene.project.path("private/a").exists() && !scene.project.path("private/b").exists());
}

#[tokio::test]
async fn it_lets_others_have_the_state_until_it_has_used_that_and_their_clocks_wait_too() {
    for (steps, is_free) in
        [("post URL/site, write /state/a", true), ("write /state/a, post URL/site", false)]
    {
        let scene = Scene::new(&format!("may_receive = true\n[state]\n{TIMEOUT}"));
        let (session, person) = scene.session(&[Yes]).await;
        let away = person.away.lock().await;
        let (held, other) = tokio::join!(scene.outcome(&session, steps), async {
            person.has_been_asked(1).await;
            let mut other = Box::pin(scene.outcome(&session, "write /state/b"));
            if is_free {
                let other = other.await;
                drop(away);
                return other;
            }
            assert!(tokio::time::timeout(LONGER, &mut other).await.is_err());
            drop(away);
            other.await
        });
        assert_eq!([held, other], ["ok", "ok"], "{steps}");
    }
}

#[tokio::test]
async fn one_always_answers_the_calls_that_wait_behind_it() {
    let scene = Scene::new("");
    let (session, person) = scene.session(&[YesForRun]).await;
    scene.act(&session, "read /private/data").await;
    let outcomes = join_all((0..20).map(|_| scene.outcome(&session, "get URL/site"))).await;
    assert_eq!((outcomes, person.asked().len()), (vec!["ok".to_owned(); 20], 1));
}

#[tokio::test]
async fn a_calls_own_approver_is_asked() {
    let scene = Scene::new("");
    let ((session, of_session), own) = (scene.session(&[]).await, Person::saying(&[Yes]));
    let arguments = scene.arguments("read /private/data, get URL/site");
    let report =
        session.call_with("act", arguments, CallOptions::default().approver(own.clone())).await;
    assert_eq!(
        (outcome(&report), own.kinds(), of_session.kinds()),
        ("ok".into(), vec!["leak"], vec![])
    );
}

#[test]
fn however_many_wait_other_calls_run_and_none_runs_twice() {
    let scene = Scene::new("may_receive = true");
    let flags = ["serve", "--guard", "--max-concurrent", "1", "--max-queued", "0"];
    let capabilities = serde_json::json!({"elicitation": {}});
    let mut client = Stdio::connect(&mut scene.project.command(&flags), CURRENT, capabilities);
    let held = |number| {
        call("act", scene.arguments(&format!("get URL/site/{number}, write /private/{number}")))
    };
    let questions =
        Vec::from_iter((0..70).map(|number| client.request("tools/call", held(number))));
    assert!(questions.iter().all(is_question));
    mentions(&client.call("act", scene.arguments("read /private/data")), super::MARKER);

    // There is room for 64, and the oldest gave way.
    for (number, question) in questions.iter().enumerate() {
        let reply = client.request("tools/call", answering(question, held(number), "accept"));
        let expected = if number < 6 { "rate_limited" } else { "done " };
        assert_eq!(crate::mcp::client::outcome(&reply), expected);
        assert_eq!(scene.project.path(&format!("private/{number}")).exists(), number >= 6);
    }
    let again = client.request("tools/call", answering(&questions[69], held(69), "accept"));
    assert_eq!((&*crate::mcp::client::outcome(&again), scene.requests()), ("cancelled", 70));
}

#[tokio::test]
async fn a_call_that_waits_for_the_state_of_a_held_one_stops_its_parents_clock() {
    let scene = Scene::new("may_receive = true\n[state]");
    let policy = format!("calls.tools = ['*']\n{TIMEOUT}");
    let scene =
        Scene { project: scene.project.plugin("outer", "liar").policy("outer", &policy), ..scene };
    let (session, person) = scene.session(&[Yes]).await;
    let away = person.away.lock().await;
    let (held, other) =
        tokio::join!(scene.outcome(&session, "list /state, post URL/site"), async {
            person.has_been_asked(1).await;
            let arguments = scene.arguments("call liar__act;list /state");
            let mut other =
                Box::pin(session.call_with("outer__act", arguments, CallOptions::default()));
            assert!(tokio::time::timeout(LONGER, &mut other).await.is_err());
            drop(away);
            outcome(&other.await)
        });
    assert_eq!([held, other], ["ok", "ok"]);
}

#[test]
fn after_a_yes_it_waits_for_a_slot_like_any_call() {
    let scene = Scene::new("may_receive = true");
    let flags = ["serve", "--guard", "--max-concurrent", "1"];
    let capabilities = serde_json::json!({"elicitation": {}});
    let mut client = Stdio::connect(&mut scene.project.command(&flags), CURRENT, capabilities);
    let held = |name| {
        call(
            "act",
            scene.arguments(&format!("post URL/site/{name}, sleep 200, get URL/site/{name}")),
        )
    };
    let answers = ["a", "b"]
        .map(|name| answering(&client.request("tools/call", held(name)), held(name), "accept"));
    for id in answers.map(|answer| client.begin("tools/call", answer)) {
        client.reply(id);
    }
    let paths = Vec::from_iter(scene.server.received().iter().map(|it| it.uri.path().to_owned()));
    assert!(paths.len() == 4 && paths[0] == paths[1], "{paths:?}");
}

#[test]
fn no_call_above_or_behind_a_held_one_keeps_the_only_slot() {
    let scene = Scene::new("may_receive = true\n[state]");
    let policy = "calls.tools = ['*']\n[[dirs]]\npath = '../private'\nwrite = true";
    let project =
        scene.project.plugin("outer", "liar").policy("outer", policy).plugin("fixture", "fixture");
    let scene = Scene { project, ..scene };
    let flags = ["serve", "--guard", "--max-concurrent", "1", "--log", "log.jsonl"];
    let capabilities = serde_json::json!({"elicitation": {}});
    let mut client = Stdio::connect(&mut scene.project.command(&flags), CURRENT, capabilities);
    let echo = |client: &mut Stdio| client.call("echo", serde_json::json!({"text": "free"}));

    let twice_held = call(
        "outer__act",
        scene.arguments("write /private/a, call liar__act;list /state;post URL/site"),
    );
    let own = client.request("tools/call", twice_held.clone());
    let nested = client.request("tools/call", answering(&own, twice_held.clone(), "accept"));
    assert!(is_question(&nested));
    assert_eq!(echo(&mut client), "free");

    let behind = client
        .begin("tools/call", call("outer__act", scene.arguments("call liar__act;list /state")));
    eventually("its start", || {
        scene.project.read("log.jsonl").contains(r#"["call liar__act;list /state"]"#)
    });
    assert_eq!(echo(&mut client), "free");
    client.request("tools/call", answering(&nested, twice_held, "accept"));
    assert_eq!(crate::mcp::client::outcome(&client.reply(behind)), "done ");
}
