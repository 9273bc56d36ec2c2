//! The guard's keys: their faults, who may ask for them, and what `check` and `grant` make of them.

use super::Scene;
use crate::support::{Project, Server, mentions};

#[tokio::test]
async fn a_label_that_cannot_hold_is_an_error() {
    for (policy, fault) in [
        (
            "[[http]]\nurl = 'https://*.a.test'\nmay_receive = true",
            "needs an exact host, since this rule has `may_receive`",
        ),
        ("[[http]]\nurl = '${WILD}'\nmay_receive = true", "needs an exact host"),
        (
            "service = { url = 'https://a.test', sensitive = true }",
            "put them under the `[[http]]` rule",
        ),
        ("tmp.sensitive = true", "unknown key `sensitive`"),
        ("state.sensitive = 'yes'", "must be true or false"),
        ("tools.act.approval = 'change'", "must be true or false, without quotes, or \"changes\""),
        ("tools.act.preapproved.requried = ['to']", "unknown schema keyword `requried`"),
    ] {
        let project = Project::with(&["liar"]).policy("liar", policy);
        let toolbox = project.builder().variables(|_| Some("https://*".into())).build().await;
        mentions(&toolbox.unwrap().warnings().concat(), fault);
    }
}

#[test]
fn check_lists_each_way_out_and_still_passes() {
    let scene = Scene::new("sensitive = false\n[env]\nKEY = { value = '${KEY}', secret = true }");
    let project = scene.project.plugin("web", "fetch").plugin("script", "probe");
    let project = project
        .policy(
            "web",
            "[[http]]\nurl = 'https://*'\n[[http]]\nurl = 'https://a.test'\nmay_receive = true",
        )
        .policy("script", "calls.tools = ['liar__*', 'web__*']");
    let root = project.path("").canonicalize().unwrap().display().to_string();
    let notes = project
        .run(&["check"])
        .exits(0)
        .stderr
        .replace(&root, "")
        .replace(&scene.server.url, "URL");
    let private = "folder /private (plugin liar)";
    let both = format!("{private}, [env] KEY (plugin liar)");
    let from_others =
        format!("\n  through the calls of script: {both}\n  through the model: {both}\n");
    for expected in [
        format!(
            "folder /open (plugin liar) could get private data; `--guard` asks first\n  within its plugin: {both}\n"
        ),
        format!(
            "URL/site (plugin liar) could get private data; `--guard` asks first\n  within its plugin: {private}\n  as its plugin's own secret, which is never asked about: [env] KEY"
        ),
        format!("https://* (plugin web) could get private data; `--guard` asks first{from_others}"),
        format!(
            "https://a.test/ (plugin web) could get private data; `may_receive` lets that pass{from_others}"
        ),
    ] {
        mentions(&notes, &expected);
    }
    assert_eq!(notes.matches("could get private data").count(), 4);
}

#[test]
fn grant_proposes_changes_so_that_reading_tools_do_not_ask_and_destructive_ones_still_do() {
    let project = Project::with(&["probe"]);
    let server = Server::start(|_| "");
    project.write(
        "policies/probe.toml",
        format!("[[http]]\nurl = '{}'\nmethods = ['POST']\n", server.url),
    );
    project
        .run(&["grant", "probe", "--yes"])
        .exits(0)
        .says("each call that does will need approval");
    mentions(&project.read("policies/probe.toml"), "[tools.\"*\"]\napproval = \"changes\"");
    project.run(&["call", "add", "a=1", "b=2"]).exits(0);
    for call in [
        &["fail", "on_purpose=true"][..],
        &["send", "method=POST", &format!("url={}/", server.url)],
    ] {
        assert_eq!(
            project.run(&[&["call"], call].concat()).exits(1).json()["error_code"],
            "approval_denied"
        );
    }
    mentions(&project.run(&["list"]).exits(0).stdout, "asks to change");
}
