//! Changes to the folders while the server runs.

use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;

use super::client::{CURRENT, Stdio, call, outcome};
use crate::support::{Project, Usage, Wat, alone, eventually, guest};

fn setting(value: &str) -> String {
    format!("env.WORD = '{value}'\n")
}

fn word(client: &mut Stdio) -> String {
    client.call("setting", json!({"name": "WORD"}))
}

fn loaded(project: &Project, flags: &[&str]) -> Stdio {
    let mut client = Stdio::start(project, flags);
    client.tools();
    client
}

fn offering(tool: &str) -> Vec<u8> {
    Wat::declaring(json!({"tools": [{"name": tool}]})).bytes()
}

#[test]
fn adding_replacing_and_deleting_a_plugin_are_announced() {
    let project = Project::with(&[]);
    let mut client = loaded(&project, &[]);
    // Said twice, it must not have each change announced twice.
    client.send(json!({"method": "notifications/initialized"}));
    project.write("plugins/p.wasm", offering("first"));
    client.told_of_a_change();
    assert_eq!(client.call("first", json!({})), "ok");
    project.write("plugins/p.wasm", offering("second"));
    client.told_of_a_change();
    assert!(client.offers("second") && !client.offers("first"));
    std::fs::remove_file(project.path("plugins/p.wasm")).unwrap();
    client.told_of_a_change();
    assert!(client.tools().is_empty());
}

#[test]
fn a_current_client_is_told_once_it_listens() {
    let project = Project::with(&[]);
    let mut client = Stdio::connect(&mut project.command(&["serve"]), CURRENT, json!({}));
    client.tools();
    client.begin("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    client.next(|message| message["method"] == "notifications/subscriptions/acknowledged");
    project.write("plugins/p.wasm", offering("first"));
    client.told_of_a_change();
    assert!(client.offers("first"));
}

#[test]
fn a_broken_replacement_leaves_the_old_code_under_the_new_policy() {
    let project = Project::with(&["fixture"]).policy("fixture", &setting("old"));
    let mut client = loaded(&project, &[]);
    let whole = std::fs::read(guest("text_stats")).unwrap();
    project.write("plugins/fixture.wasm", &whole[..whole.len() / 2]);
    client.server.until("keeps its last working version");
    project.write("policies/fixture.toml", setting("new"));
    client.told_of_a_change();
    assert_eq!(word(&mut client), "new");
    project.write("plugins/fixture.wasm", whole);
    client.told_of_a_change();
    assert!(client.offers("text_stats"));
}

#[test]
fn an_invalid_policy_stops_its_plugin_until_it_is_mended() {
    let project = Project::with(&["fixture"]).policy("fixture", &setting("old"));
    let mut client = loaded(&project, &[]);
    project.write("policies/fixture.toml", "envv = 1");
    client.told_of_a_change();
    assert!(!client.offers("setting"));
    project.write("policies/.fixture.toml.swp", setting("renamed"));
    std::fs::rename(
        project.path("policies/.fixture.toml.swp"),
        project.path("policies/fixture.toml"),
    )
    .unwrap();
    client.told_of_a_change();
    assert_eq!(word(&mut client), "renamed");
}

#[test]
fn a_link_swap_as_kubernetes_makes_it_is_noticed() {
    let project = Project::with(&["fixture"]);
    let publish = |version: &str| {
        project.write(&format!("policies/..{version}/fixture.toml"), setting(version));
        symlink(format!("..{version}"), project.path("policies/..data_tmp")).unwrap();
        std::fs::rename(project.path("policies/..data_tmp"), project.path("policies/..data"))
            .unwrap();
    };
    publish("one");
    symlink("..data/fixture.toml", project.path("policies/fixture.toml")).unwrap();
    let mut client = loaded(&project, &[]);
    assert_eq!(word(&mut client), "one");
    publish("two");
    client.told_of_a_change();
    assert_eq!(word(&mut client), "two");
}

#[test]
fn a_running_call_keeps_its_version_and_a_queued_one_gets_the_new() {
    let with_folder = |word| setting(word) + "limits.timeout = '10m'\n[[dirs]]\npath = '../out'\n";
    let project = Project::with(&["fixture"]).policy("fixture", &with_folder("old"));
    project.write("out/.keep", "");
    let mut client = loaded(&project, &["--max-concurrent", "1", "--max-queued", "1"]);
    assert_eq!(word(&mut client), "old");
    let waiting = call("wait_for", json!({"path": "/out/go"}));
    let ids = [(); 3].map(|()| client.begin("tools/call", waiting.clone()));
    // Once one is turned away, one runs and one is queued.
    let refused = client.next(|message| message.get("result").is_some());
    assert_eq!(outcome(&refused), "rate_limited");

    project.write("policies/fixture.toml", "tools.wait_for.arguments.properties.path = false");
    client.told_of_a_change();
    project.write("out/go", "");
    let others = ids.into_iter().filter(|&id| refused["id"] != id);
    let mut outcomes: Vec<_> = others.map(|id| outcome(&client.reply(id))).collect();
    outcomes.sort();
    assert_eq!(outcomes, ["done", "permission_denied"]);
}

#[test]
fn a_slow_load_holds_up_no_other_change() {
    let project = Project::with(&["fixture"]);
    let mut client = loaded(&project, &[]);
    Wat { describe: "(loop $again (br $again))", ..Wat::default() }.install(&project, "endless");
    project.write("plugins/p.wasm", offering("quick"));
    eventually("the quick plugin", || client.offers("quick"));
    client.server.signal(rustix::process::Signal::KILL);
    assert_eq!(client.server.finish().stderr, "", "the slow load had already ended");
}

#[test]
fn a_thousand_reloads_under_load_fail_no_call_and_keep_no_memory() {
    alone(async {
        let project = Project::with(&["fixture"]);
        let toolbox = project.toolbox().await;
        let done = Arc::new(AtomicBool::new(false));
        let callers = [(); 4].map(|()| {
            let (toolbox, done) = (toolbox.clone(), done.clone());
            tokio::spawn(async move {
                while !done.load(Relaxed) {
                    assert_eq!(
                        toolbox.call("echo", json!({"text": "on"})).await.unwrap().text(),
                        "on"
                    );
                    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
                }
            })
        });
        let versions: Vec<_> = (0..10).map(|version| offering(&format!("v{version}"))).collect();
        let mut warm = Usage::now();
        for reload in 0..1000 {
            // By rename, so that each has a new stamp however coarse the clock is.
            project.write("plugins/.new", &versions[reload % 10]);
            std::fs::rename(project.path("plugins/.new"), project.path("plugins/p.wasm")).unwrap();
            project.write("policies/fixture.toml", setting(&reload.to_string()));
            toolbox.reload().await;
            assert_eq!(
                toolbox.call(&format!("v{}", reload % 10), "{}").await.unwrap().text(),
                "ok"
            );
            if reload == 200 {
                warm = Usage::now();
            }
        }
        done.store(true, Relaxed);
        futures_util::future::try_join_all(callers).await.unwrap();
        let end = Usage::now();
        assert!(
            end.resident_mib <= warm.resident_mib + 8 && end.descriptors <= warm.descriptors,
            "{warm:?} became {end:?}"
        );
    });
}
