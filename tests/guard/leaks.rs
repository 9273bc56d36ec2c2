//! The third rule: once something sensitive has been read, whatever could carry it away waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use toolcell::Approval::{No, Yes, YesForRun};
use toolcell::{Approval, ApprovalRequest, Approver, Network, async_trait};

use super::{MARKER, Scene, contents, outcome};
use crate::support::{Server, mentions};

/// So that each question is about a leak.
const SETTLED: &str = "[tools.act]\napproval = false";

#[tokio::test]
async fn every_way_out_waits_within_the_same_call() {
    for steps in [
        "READ, get URL/site",
        "READ, head URL/site",
        "READ, post URL/site",
        "begin_post URL/site, sleep 20, READ, end_post",
        "READ, write /open/page",
        "READ, create /open/",
        "READ, mkdir /open/",
        "READ, rename /open/page",
        "READ, link /open/page",
        "READ, touch /open/page",
        "READ, remove /open/page",
        "open /open/page, READ, append",
        "open /open/page, READ, resize",
        "READ, write /state/a",
    ] {
        let scene = Scene::new(&format!("[state]\nsensitive = false\n{SETTLED}"));
        let (session, person) = scene.session(&[No, Yes]).await;
        let folders = || ["open", "state/liar"].map(|name| contents(&scene.project.path(name)));
        let (before, steps) = (folders(), steps.replace("READ", "read /private/data"));
        assert_eq!(scene.outcome(&session, &steps).await, "approval_denied", "{steps}");
        assert_eq!((folders(), scene.requests()), (before.clone(), 0), "{steps}");

        assert_eq!(scene.outcome(&session, &steps).await, "ok", "{steps}");
        assert_ne!((folders(), scene.requests()), (before, 0), "{steps}");
        assert_eq!(person.kinds(), ["leak", "leak"], "{steps}");
    }
}

#[tokio::test]
async fn the_question_has_what_would_leave_and_what_was_read() {
    let scene = Scene::new("[env]\nKEY = { value = '${KEY}', secret = true }");
    let (session, person) = scene.session(&[Yes]).await;
    assert_eq!(
        scene.outcome(&session, "secret KEY, read /private/data, post URL/site?a").await,
        "ok"
    );
    let [question] = &person.asked()[..] else {
        panic!("one question does for a leak and a change")
    };
    let action = question.action.as_ref().unwrap();
    assert_eq!(action.what, scene.filled("send POST to URL/site?a"));
    assert_eq!(
        (action.host.as_ref(), &*action.content),
        (Some(&scene.server.url), "*******-QZX0001")
    );
    let private = scene.project.path("private").canonicalize().unwrap();
    assert_eq!(
        Vec::from_iter(question.reads.iter().map(ToString::to_string)),
        [format!("folder {} (plugin liar)", private.display())]
    );
}

#[tokio::test]
async fn nothing_that_settles_a_change_settles_a_leak() {
    for settings in
        ["approval = false", "read_only = true", "preapproved = {}", "approval = true", ""]
    {
        let scene = Scene::new(&format!("[tools.act]\n{settings}"));
        let toolbox = scene.builder().guard(true).approve("act").build().await.unwrap();
        let refused =
            toolbox.call("act", scene.arguments("read /private/data, post URL/site")).await;
        mentions(
            &refused.unwrap_err().message,
            "nobody could be asked; the operator can allow it with `may_receive`",
        );
        assert_eq!(scene.requests(), 0);
    }
}

#[tokio::test]
async fn an_approver_from_the_first_release_cannot_allow_a_leak() {
    struct Agreeable;
    #[async_trait]
    impl Approver for Agreeable {
        async fn approve(&self, _: &ApprovalRequest) -> Approval {
            YesForRun
        }
    }
    let scene = Scene::new("");
    let session = scene.session(&[]).await.0.approver(Agreeable);
    assert_eq!(scene.outcome(&session, "post URL/site").await, "ok");
    assert_eq!(
        scene.outcome(&session, "read /private/data, post URL/site").await,
        "approval_denied"
    );
    assert_eq!(scene.requests(), 1);
}

#[tokio::test]
async fn a_name_is_not_looked_up_before_the_yes() {
    let scene = Scene::new("[[http]]\nurl = 'http://*.test'");
    let lookups = Arc::new(AtomicUsize::new(0));
    let counted = lookups.clone();
    let network = Network::default().resolver(move |_| {
        counted.fetch_add(1, Relaxed);
        async { Ok(Vec::new()) }
    });
    let session = scene.builder().network(network).build().await.unwrap().session().guard(true);
    for expected in ["get failed", "approval_denied"] {
        mentions(
            &scene.outcome(&session, "get http://a.test/, read /private/data").await,
            expected,
        );
        assert_eq!(lookups.load(Relaxed), 1);
    }
}

#[tokio::test]
async fn sensitive_folders_and_places_that_may_receive_need_no_yes() {
    let scene = Scene::new(&format!("may_receive = true\n[state]\n[tmp]\n{SETTLED}"));
    let (session, person) = scene.session(&[]).await;
    let steps = "read /private/data, post URL/site, write /private/b, write /state/a, write /tmp/a";
    assert_eq!(scene.outcome(&session, steps).await, "ok");
    assert_eq!((person.asked().len(), &*scene.server.received()[0].body), (0, MARKER.as_bytes()));
}

#[tokio::test]
async fn the_only_place_that_was_read_may_be_asked_again_but_not_changed() {
    let scene = Scene::new(&format!("sensitive = true\n[[http]]\nurl = 'URL/other'\n{SETTLED}"));
    let (session, _) = scene.session(&[]).await;
    for (steps, expected) in [
        ("get URL/site/a, get URL/site/b", "ok"),
        ("post URL/site", "approval_denied"),
        ("get URL/other", "approval_denied"),
        ("read /private/data, get URL/site/a", "approval_denied"),
    ] {
        assert_eq!(scene.outcome(&session, steps).await, expected, "{steps}");
    }
    scene.set_policy("liar", "sensitive = true\n[tools.act]\nread_only = true");
    let (session, _) = scene.session(&[]).await;
    assert_eq!(scene.outcome(&session, "post URL/site, post URL/site").await, "ok");
}

#[tokio::test]
async fn a_plugins_own_secret_may_go_only_to_its_own_exact_hosts() {
    let (wild, scene) = (Server::start(|_| ""), Scene::new(""));
    let rule = format!("[[http]]\nurl = '{}'", wild.url.replace("127.0.0.1", "*"));
    scene.set_policy("liar", &format!("sensitive = false\n{rule}\n[env]\nKEY = {{ value = '${{KEY}}', secret = true }}\n{SETTLED}"));
    scene.set_policy("other", "");
    let scene = Scene { project: scene.project.plugin("other", "liar"), ..scene };
    let (session, _) = scene.session(&[]).await;
    assert_eq!(scene.outcome(&session, "secret KEY, post URL/site").await, "ok");
    assert_eq!(scene.outcome(&session, &format!("get {}/", wild.url)).await, "approval_denied");
    assert_eq!(scene.outcome(&session, "write /open/a").await, "approval_denied");
    let by_another = session.call("other__act", scene.arguments("get URL/site")).await;
    assert_eq!(by_another.unwrap_err().error_code.as_str(), "approval_denied");
}

#[tokio::test]
async fn a_yes_covers_one_request_or_one_file_until_more_is_read() {
    let scene = Scene::new("[state]");
    for (steps, questions) in [
        ("get URL/site, get URL/site", 2),
        ("write /open/a, write /open/a, open /open/a, append", 1),
        ("write /open/a, write /open/b", 2),
        ("write /open/a, list /state, write /open/a", 2),
        ("write /open/page.old, rename /open/page", 2),
    ] {
        let (session, person) = scene.session(&[Yes, Yes]).await;
        assert_eq!(scene.outcome(&session, &format!("read /private/data, {steps}")).await, "ok");
        assert_eq!(person.kinds(), vec!["leak"; questions], "{steps}");
    }
}

#[tokio::test]
async fn always_covers_one_host_until_another_place_is_read() {
    let other = Server::start(|_| "");
    let scene = Scene::new(&format!("sensitive = true\n[[http]]\nurl = '{}'\n[state]", other.url));
    let (session, person) = scene.session(&[YesForRun, Yes]).await;
    for (steps, expected, questions) in [
        ("read /private/data, get URL/site/a, get URL/site/b", "ok", 1),
        ("read /private/data, post URL/site", "ok", 2),
        (&format!("get {}/", other.url), "approval_denied", 3),
        ("list /state, get URL/site/a", "approval_denied", 4),
    ] {
        assert_eq!(scene.outcome(&session, steps).await, expected, "{steps}");
        assert_eq!(person.asked().len(), questions, "{steps}");
    }
    assert_eq!(person.kinds(), ["leak", "change", "leak", "leak"]);
}

#[tokio::test]
async fn after_a_no_the_operator_gets_lines_that_allow_it() {
    let scene = Scene::new("");
    let wild = scene.server.url.replace("127.0.0.1", "*");
    for (grant, step, how) in [
        (
            "[[http]]\nurl = 'URL/site'\nheaders.a = '${KEY}'",
            "get URL/site/a",
            "replace the rule at line 3 with:",
        ),
        (&format!("[[http]]\nurl = '{wild}/site'"), "get URL/site/a", "add:"),
        (
            "[[dirs]]\npath = '../open'\nwrite = true\nsensitive = false",
            "write /open/a",
            "replace the grant at line 3 with:",
        ),
        ("[state]\nsensitive = false", "write /state/a", "under [state], set:"),
    ] {
        let report_under = async |grant: &str| {
            let policy = format!("[[dirs]]\npath = '../private'\n{grant}\n{SETTLED}");
            scene.project.write("policies/liar.toml", scene.filled(&policy));
            scene.act(&scene.session(&[]).await.0, &format!("read /private/data, {step}")).await
        };
        let remedy = report_under(grant).await.activity.denials.remove(0).remedy.unwrap();
        let lines = remedy.strip_prefix(how).unwrap_or_else(|| panic!("{remedy}"));
        let kept = if how.starts_with("replace") { "" } else { grant };
        assert_eq!(outcome(&report_under(&format!("{kept}{lines}")).await), "ok", "{remedy}");
    }
}
