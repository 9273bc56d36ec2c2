//! The guard's questions, put to an `--approver`.

use serde_json::{Value, json};

use super::{MARKER, PUBLIC, Scene};
use crate::support::{Ran, Server, mentions};

fn act(scene: &Scene, steps: &str, reply: Value) -> (Ran, Vec<Value>) {
    let approver = Server::start(move |_| reply.to_string());
    let arguments = scene.arguments(steps).to_string();
    let flags = ["call", "act", &arguments, "--guard", "--log=log", "--approver", &approver.url];
    let ran = scene.project.run(&[&flags[..], &PUBLIC].concat());
    (ran, approver.received().iter().map(|request| request.json()).collect())
}

#[test]
fn a_change_is_asked_about_with_what_it_would_do() {
    let scene = Scene::new("");
    let (ran, asked) = act(&scene, "post URL/site", json!({"approve": true, "by": "dana"}));
    ran.exits(0);
    assert_eq!((&asked[0]["kind"], &asked[0]["reads"]), (&json!("change"), &json!([])));
    mentions(asked[0]["action"]["what"].as_str().unwrap(), "send POST");
    mentions(&scene.project.run(&["log", "log"]).stdout, "held as a change (yes from dana)");
}

#[test]
fn a_leak_needs_its_own_yes() {
    let (scene, steps) = (Scene::new(""), "read /private/data, post URL/site");
    for reply in [json!({"approve": true}), json!({"approve": false, "approve_leak": true})] {
        let (ran, asked) = act(&scene, steps, reply);
        assert_eq!(ran.exits(1).json()["error_code"], "approval_denied");
        assert_eq!(
            (&asked[0]["kind"], &asked[0]["reads"][0]["plugin"]),
            (&json!("leak"), &json!("liar"))
        );
        mentions(asked[0]["message"].as_str().unwrap(), MARKER);
    }
    let (ran, _) = act(&scene, "post URL/site", json!({"approve_leak": true}));
    ran.exits(1);
    assert_eq!(scene.requests(), 0);

    act(&scene, steps, json!({"approve_leak": true, "by": "dana"})).0.exits(0);
    assert_eq!(scene.requests(), 1);
    mentions(&scene.project.run(&["log", "log"]).stdout, "a possible leak (yes from dana)");
    mentions(&scene.project.run(&["log", "log", "--tool=act"]).stdout, "ok (leak: yes from dana)");
}
