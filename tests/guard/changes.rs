//! The first rule: a change waits for a yes, unless the policy has settled it.

use serde_json::json;
use toolcell::Approval::{InAdvance, No, Yes, YesForRun};
use toolcell::{CallOptions, Effect};

use super::{Person, Scene, contents, outcome};
use crate::support::mentions;

const EVERY_CHANGE: [&str; 11] = [
    "write /open/new",
    "write /open/page",
    "create /open/new",
    "mkdir /open/new",
    "rename /open/page",
    "link /open/page",
    "remove /open/page",
    "touch /open/page",
    "open /open/page, append",
    "open /open/page, resize",
    "post URL/site",
];

#[tokio::test]
async fn every_kind_of_change_waits_for_a_yes_whatever_the_tool_says_of_itself() {
    for steps in EVERY_CHANGE {
        let scene = Scene::new("");
        let (session, person) = scene.session(&[No, Yes]).await;
        let state = || (contents(&scene.project.path("open")), scene.requests());
        let before = state();
        let refused = scene.act(&session, steps).await;
        assert_eq!(
            (outcome(&refused), refused.info.approval),
            ("approval_denied".into(), Some(No))
        );
        assert_eq!(state(), before, "{steps}");
        assert!(!refused.activity.changed_something);

        assert_eq!(scene.outcome(&session, steps).await, "ok");
        assert_ne!(state(), before, "{steps}");
        assert_eq!(person.kinds(), ["change", "change"], "{steps}");
    }
}

#[tokio::test]
async fn reading_and_the_plugins_own_folders_are_no_change() {
    let scene = Scene::new("[state]\n[tmp]");
    let (session, person) = scene.session(&[]).await;
    let steps = "get URL/site, head URL/site, read /open/page, open /open/page, write /tmp/a, write /state/a";
    assert_eq!(scene.outcome(&session, steps).await, "ok");
    assert_eq!(person.kinds(), [""; 0]);
}

#[tokio::test]
async fn a_yes_covers_the_call_and_always_covers_the_tool() {
    let scene = Scene::new("");
    let (session, person) = scene.session(&[Yes, YesForRun]).await;
    for questions in [1, 2, 2] {
        assert_eq!(
            scene.outcome(&session, "write /open/a, post URL/site, remove /open/a").await,
            "ok"
        );
        assert_eq!(person.asked().len(), questions);
    }
    assert_eq!(person.asked()[0].action.as_ref().unwrap().what, "create /open/a");
}

#[tokio::test]
async fn the_policy_settles_changes_with_and_without_the_guard() {
    const PREAPPROVED: &str = "preapproved = { required = ['tag'], properties.tag.const = 'ok' }";
    let changes = |more: &str| format!("approval = 'changes'\n{more}");
    for (settings, tag, unguarded, guarded) in [
        (String::new(), "", None, Some("change")),
        ("approval = false".into(), "", None, None),
        ("approval = true".into(), "", Some("call"), Some("call")),
        (changes(""), "", Some("change"), Some("change")),
        (changes("read_only = true"), "", None, None),
        ("read_only = true".into(), "", None, None),
        (changes(PREAPPROVED), "ok", None, None),
        (changes(PREAPPROVED), "other", Some("change"), Some("change")),
        (format!("approval = true\n{PREAPPROVED}"), "ok", None, None),
        (PREAPPROVED.into(), "other", None, Some("change")),
    ] {
        let scene = Scene::new(&format!("[tools.act]\n{settings}"));
        for (guard, question) in [(false, unguarded), (true, guarded)] {
            let (session, person) = scene.session(&[Yes]).await;
            let arguments = json!({"steps": [scene.filled("post URL/site")], "tag": tag});
            session.guard(guard).call("act", arguments).await.unwrap();
            assert_eq!(person.kinds(), Vec::from_iter(question), "{settings} {tag} {guard}");
        }
        assert_eq!(scene.requests(), 2);
    }
}

#[tokio::test]
async fn naming_a_tool_in_advance_settles_its_changes() {
    let scene = Scene::new("");
    let toolbox = scene.builder().guard(true).approve("act").build().await.unwrap();
    let report =
        toolbox.call_with("act", scene.arguments("post URL/site"), CallOptions::default()).await;
    assert_eq!((outcome(&report), report.info.approval), ("ok".into(), Some(InAdvance)));
}

#[tokio::test]
async fn a_read_only_tool_is_offered_as_one_and_its_post_is_no_change() {
    let scene = Scene::new("[tools.act]\nread_only = true");
    let (session, _) = scene.session(&[]).await;
    let tool = session.toolbox().tool("act").unwrap();
    assert_eq!((tool.read_only, tool.effect), (true, Effect::ReadOnly));
    assert!(!scene.act(&session, "post URL/site").await.activity.changed_something);
    assert!(scene.act(&session, "write /open/a").await.activity.changed_something);
}

#[tokio::test]
async fn after_a_no_the_operator_gets_lines_that_allow_it() {
    let scene = Scene::new("");
    let (session, _) = scene.session(&[]).await;
    let denial = scene.act(&session, "write /open/a").await.activity.denials.remove(0);
    assert_eq!(denial.what, "make a change: create /open/a");
    scene.set_policy("liar", denial.remedy.unwrap().strip_prefix("add:\n").unwrap());
    session.toolbox().reload().await;
    assert_eq!(scene.outcome(&session, "write /open/a").await, "ok");
}

#[tokio::test]
async fn approval_of_a_call_does_not_cover_the_changes_of_its_calls() {
    let scene = Scene::new("");
    let policy = "calls.tools = ['liar__act']\ntools.act.approval = false";
    let scene =
        Scene { project: scene.project.plugin("outer", "liar").policy("outer", policy), ..scene };
    let person = Person::saying(&[]);
    let toolbox = scene.builder().guard(true).approver(person.clone()).build().await.unwrap();
    let told = toolbox.call("outer__act", scene.arguments("call liar__act;post URL/site")).await;
    mentions(&told.unwrap().text(), "did not approve this call to `liar__act`");
    assert_eq!(
        (&person.asked()[0].chain[..], scene.requests()),
        (&["outer__act".to_owned()][..], 0)
    );
}
