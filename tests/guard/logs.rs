//! What the log says of the guard, and what a resumed run takes from it.

use serde_json::Value;
use toolcell::agent::{Agent, CallResult, Message};

use super::{PUBLIC, Scene};
use crate::agent::model::{KEY, Model, Wire, calls, text};
use crate::support::{Running, eventually, mentions, repository};

impl Scene {
    /// Runs a model that makes one call, and returns what came of that.
    fn run(&self, steps: &str, flags: &[&str]) -> String {
        let arguments = self.arguments(steps).to_string();
        let model = Model::start(Wire::Chat, [calls(&[("act", &arguments)]), text("Done.")]);
        model.run(&self.project, &[flags, &PUBLIC].concat()).exits(0);
        model.outcomes().pop().unwrap()
    }

    fn events(&self) -> Vec<Value> {
        self.project.read("run.jsonl").lines().map(|line| line.parse().unwrap()).collect()
    }
}

#[test]
fn a_read_is_logged_once_without_the_guard_too_and_counts_when_the_run_is_resumed_with_it() {
    let scene = Scene::new("");
    scene.run("read /private/data, list /private", &["--log", "run.jsonl"]);
    let types = Vec::from_iter(scene.events().iter().map(|event| event["type"].clone()));
    assert_eq!(types[4..7], ["call_started", "read", "call_finished"]);
    assert_eq!(scene.run("get URL/site", &["--resume", "run.jsonl"]), "done ");
    assert_eq!(
        scene.run("get URL/site/2", &["--resume", "run.jsonl", "--guard"]),
        "approval_denied"
    );
}

#[test]
fn a_guarded_run_resumes_guarded_and_with_only_what_it_had_read() {
    let scene = Scene::new("");
    scene.run("list /open", &["--log", "run.jsonl", "--guard"]);
    assert_eq!(scene.run("get URL/site", &["--resume", "run.jsonl"]), "done ");
    assert_eq!(scene.run("post URL/site", &["--resume", "run.jsonl"]), "approval_denied");
}

#[test]
fn a_read_outlasts_a_summary_and_a_clear() {
    for command in ["/compact", "/clear"] {
        let scene = Scene::new("");
        let act = |steps| calls(&[("act", &scene.arguments(steps).to_string())]);
        let mut script = vec![act("read /private/data"), text("Read.")];
        script.extend((command == "/compact").then(|| text("My notes.")));
        script.extend([act("get URL/site"), text("Done.")]);
        let model = Model::start(Wire::Chat, script);
        let mut chat = model.command(&scene.project, &["chat", "--guard", "--log", "run.jsonl"]);
        let mut chat = Running::start(chat.args(PUBLIC));
        chat.send(&format!("read\n{command}\nsend\n"));
        chat.finish().exits(0);
        assert_eq!(model.outcomes(), ["approval_denied"]);
        assert_eq!(scene.run("get URL/site/2", &["--resume", "run.jsonl"]), "approval_denied");
    }
}

#[tokio::test]
async fn a_summary_from_elsewhere_counts_as_having_read_everything() {
    let scene = Scene::new("");
    let model = Model::start(Wire::Chat, [text("One."), text("Two."), text("My notes.")]);
    let remote = || {
        let builder = toolcell::agent::RemoteModel::builder().model("any").key(KEY);
        builder.base_url(format!("{}/v1", model.server.url)).build()
    };
    let mut first = Agent::with_session(scene.session(&[]).await.0, remote().await.unwrap());
    for prompt in ["first", "second"] {
        first.ask(prompt).await.unwrap();
    }
    assert!(first.compact().await.unwrap());
    let (session, _) = scene.session(&[]).await;
    let _second = Agent::with_session(session.clone(), remote().await.unwrap())
        .with_history(first.history().to_vec());
    assert_eq!(scene.outcome(&session, "get URL/site").await, "approval_denied");
}

#[test]
fn a_read_is_in_the_log_though_its_call_never_ends() {
    let scene = Scene::new("");
    let arguments = scene.arguments("read /private/data, sleep 600000").to_string();
    let model = Model::start(Wire::Chat, [calls(&[("act", &arguments)])]);
    let running = Running::start(
        &mut model.command(&scene.project, &["run", "go", "--guard", "--log", "run.jsonl"]),
    );
    let log = || std::fs::read_to_string(scene.project.path("run.jsonl")).unwrap_or_default();
    eventually("the read", || log().contains(r#""type":"read""#) && log().ends_with('\n'));
    drop(running);
    scene.project.run(&["log", "run.jsonl", "--html", "page.html"]).exits(0);
    mentions(&scene.project.read("page.html"), "private (plugin liar), which is sensitive");
    assert_eq!(scene.run("get URL/site", &["--resume", "run.jsonl"]), "approval_denied");
}

#[test]
fn where_a_log_does_not_tell_every_sensitive_place_counts_as_read() {
    let older = |log: String| log.replace(r#","logs_reads":true"#, "");
    let damaged = |log: String| log + "{\"type\":\"read\",\"call_id\n";
    for edit in [older, damaged] {
        let scene = Scene::new("");
        scene.run("list /open", &["--log", "run.jsonl"]);
        scene.project.write("run.jsonl", edit(scene.project.read("run.jsonl")));
        for step in ["get URL/site/1", "get URL/site/2"] {
            assert_eq!(scene.run(step, &["--resume", "run.jsonl", "--guard"]), "approval_denied");
        }
    }
}

#[tokio::test]
async fn a_history_from_elsewhere_counts_as_having_read_everything() {
    let scene = Scene::new("");
    let (session, _) = scene.session(&[]).await;
    let model = Model::start(Wire::Chat, []);
    let remote = toolcell::agent::RemoteModel::builder().base_url(&model.server.url).model("any");
    let history = vec![Message::User("go".into()), Message::Results(Vec::<CallResult>::new())];
    let _agent =
        Agent::with_session(session.clone(), remote.build().await.unwrap()).with_history(history);
    assert_eq!(scene.outcome(&session, "get URL/site").await, "approval_denied");
}

#[tokio::test]
async fn a_read_that_cannot_be_logged_does_not_happen() {
    let scene = Scene::new("may_receive = true");
    let log = toolcell::log::Log::open(scene.project.path("logs/run.jsonl")).unwrap();
    let (breaking, path) = (log.clone(), log.path().to_owned());
    let at_the_start = move |_: toolcell::Event<'_>| {
        let _ = std::fs::remove_file(&path).and_then(|()| std::fs::create_dir(&path));
        assert!(breaking.reopen().is_err());
        Ok(())
    };
    let toolbox = scene.builder().log(&log).events(at_the_start).build().await.unwrap();
    let failed = toolbox.call("act", scene.arguments("read /private/data, get URL/site")).await;
    assert_eq!(failed.unwrap_err().error_code.as_str(), "host_error");
    assert_eq!(scene.server.received()[0].uri, "/site?q=");
}

#[test]
fn the_timeline_and_the_page_show_what_was_read_and_held_and_a_replay_skips_the_refused() {
    let scene = Scene::new("sensitive = true\n[[http]]\nurl = 'URL/other'");
    scene.run("get URL/site", &["--log", "run.jsonl", "--guard", "--record"]);
    scene.run("get URL/other", &["--resume", "run.jsonl", "--record"]);
    let timeline = scene.project.run(&["log", "run.jsonl"]).exits(0).stdout;
    scene.project.run(&["log", "run.jsonl", "--html", "page.html"]).exits(0);
    for shown in [timeline, scene.project.read("page.html")] {
        for part in [
            "the guard on",
            "read URL/site (plugin liar)",
            "held as a possible leak (unavailable): send GET to URL/",
        ] {
            mentions(&shown, &scene.filled(part));
        }
    }
    let replayed = scene.project.run(&["replay", "run.jsonl"]).stdout;
    mentions(&replayed, "1 same, 0 different, 1 skipped");
}

/// A guarded run that read its state and was refused a request, with a policy that has each label.
#[test]
fn the_first_guarded_log_and_policy_still_open_and_hold() {
    let scene = Scene::new("");
    let frozen = |name: &str| std::fs::read(repository("tests/frozen/guard-1").join(name)).unwrap();
    scene.project.write("run.jsonl", frozen("run.jsonl"));
    let timeline = scene.project.run(&["log", "run.jsonl"]).exits(0).stdout;
    mentions(&timeline, "read state (plugin liar)");
    mentions(&timeline, "held as a possible leak (unavailable)");
    assert_eq!(scene.run("get URL/site", &["--resume", "run.jsonl"]), "approval_denied");

    scene.project.write("policies/liar.toml", frozen("liar.toml"));
    scene.project.run(&["check"]).exits(0);
}
