//! The second rule: a session remembers each sensitive place that its calls have read.

use std::net::Ipv4Addr;

use toolcell::{Network, Session};

use super::Scene;

async fn reads(scene: &Scene, session: &Session, steps: &str) -> Vec<String> {
    let root = scene.project.path("").canonicalize().unwrap().display().to_string();
    let short = |name: &str| name.replace(&root, "").replace(&scene.server.url, "URL");
    scene.act(session, steps).await.activity.reads.iter().map(|place| short(&place.name)).collect()
}

#[tokio::test]
async fn any_use_of_a_folder_is_a_read_and_no_use_is_none() {
    let scene = Scene::new("[state]\n[tmp]");
    let session = scene.session(&[]).await.0.guard(false);
    for steps in [
        "read /private/data",
        "read /private/missing",
        "list /private",
        "stat_root",
        "write /private/a",
    ] {
        assert_eq!(reads(&scene, &session, steps).await, ["folder /private"], "{steps}");
    }
    assert_eq!(reads(&scene, &session, "list /state").await, ["state"]);
    assert_eq!(
        reads(&scene, &session, "read /open/page, write /tmp/a, get URL/site").await,
        [""; 0]
    );
}

#[tokio::test]
async fn a_host_is_sensitive_if_it_gets_a_secret_or_is_labelled_so() {
    for (more, expected) in [
        ("", &[][..]),
        ("sensitive = true", &["URL/site"]),
        ("headers.x-key = '${KEY}'", &["URL/site"]),
        ("headers.authorization = 'Bearer written-in-place'", &["URL/site"]),
        ("query.key = '${KEY}'\nsensitive = false", &[]),
        ("headers.x-units = 'metric'\n[env]\nPLAIN = '${PLAIN}'", &[]),
        ("[env]\nKEY = { value = '${KEY}', secret = true }", &["[env] KEY", "URL/site"]),
    ] {
        let scene = Scene::new(more);
        let (session, person) = scene.session(&[]).await;
        assert_eq!(reads(&scene, &session, "get URL/site").await, expected, "{more}");
        assert_eq!((person.asked().len(), scene.requests()), (0, 1));
    }
}

#[tokio::test]
async fn a_host_with_no_public_address_is_sensitive_and_under_a_wildcard_each_origin_is_a_place() {
    let scene = Scene::new("");
    let port = scene.server.url.rsplit(':').next().unwrap();
    scene.set_policy("liar", &format!("[[http]]\nurl = 'http://*.test:{port}'\nprivate = true"));
    let named = format!("http://wiki.test:{port}");
    let network = Network::default().resolver(|name| async move {
        if name == "wiki.test" { Ok(vec![Ipv4Addr::LOCALHOST.into()]) } else { Ok(Vec::new()) }
    });
    let private = scene.builder().network(network.clone()).build().await.unwrap().session();
    assert_eq!(reads(&scene, &private, "get URL/site").await, ["URL/site"]);
    assert_eq!(reads(&scene, &private, &format!("get {named}/a")).await, [named.as_str()]);

    let public = scene.builder().network(network.public_range("127.0.0.0/8")).build().await;
    let public = public.unwrap().session();
    assert_eq!(reads(&scene, &public, &format!("get {named}/a")).await, [""; 0]);
    // That a name has no address is news from the private network too.
    let gone = format!("http://gone.test:{port}");
    assert_eq!(reads(&scene, &public, &format!("get {gone}/a")).await, [gone]);
}

#[tokio::test]
async fn where_folders_overlap_sensitive_wins() {
    let scene = Scene::new("[tools.act]\napproval = false");
    scene.project.write("private/inner/page", "");
    scene.project.write("open/keys/data", "");
    let other = "[[dirs]]\npath = '../private/inner'\nwrite = true\nsensitive = false\n[[dirs]]\npath = '../open/keys'\n[tools.act]\napproval = false";
    let scene =
        Scene { project: scene.project.plugin("other", "liar").policy("other", other), ..scene };
    let (session, person) = scene.session(&[]).await;
    let inner =
        session.call_with("other__act", scene.arguments("write /inner/page"), Default::default());
    assert_eq!(inner.await.activity.reads.len(), 1);
    assert_eq!(person.kinds(), [""; 0]);

    // The folder around a sensitive one can be read for it, and is still no place to hide things.
    assert_eq!(reads(&scene, &session, "read /open/page").await, ["folder /open"]);
    assert_eq!(scene.outcome(&session, "write /open/page").await, "approval_denied");

    scene.project.write("policies/other.toml", "not a policy");
    session.toolbox().reload().await;
    assert_eq!(reads(&scene, &session, "read /open/page").await, ["folder /open"]);
}

#[tokio::test]
async fn reads_belong_to_their_session_and_count_from_before_the_guard_was_on() {
    let scene = Scene::new("");
    let one = scene.session(&[]).await.0.guard(false);
    let other = one.toolbox().session().guard(true);
    assert_eq!(scene.outcome(&one, "read /private/data, get URL/site").await, "ok");
    assert_eq!(scene.outcome(&other, "get URL/site").await, "ok");
    assert_eq!(scene.outcome(&one.guard(true), "get URL/site").await, "approval_denied");
}

#[tokio::test]
async fn reads_outlast_a_reload_that_takes_their_grant_away() {
    let scene = Scene::new("");
    let (session, _) = scene.session(&[]).await;
    scene.act(&session, "read /private/data").await;
    scene.project.write("policies/liar.toml", scene.filled("[[http]]\nurl = 'URL/site'"));
    session.toolbox().reload().await;
    assert_eq!(scene.outcome(&session, "get URL/site").await, "approval_denied");
}
