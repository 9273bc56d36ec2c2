//! `[calls]` in a policy and in a plugin's request, and patterns in flags.

use serde_json::{Value, json};

use crate::support::{Project, Running, Wat, mentions};

fn written(project: &Project) -> Value {
    toml::from_str(&project.read("policies/asks.toml")).unwrap()
}

#[test]
fn only_a_person_grants_calls() {
    let project = Project::with(&[]);
    let request = "[tmp]\n[calls]\ntools = ['crm__*', 'mail__send']\nmax = 2000";
    let plugin = Wat::declaring(json!({"tools": [{"name": "run"}], "policy": request}));
    project.write("asks.wasm", plugin.bytes());
    project.run(&["add", "asks.wasm", "--yes"]).exits(0);
    project.run(&["grant", "asks", "--yes"]).exits(0).says("which `--yes` never grants");
    assert_eq!(
        (&written(&project)["tmp"], &written(&project)["calls"]),
        (&json!({}), &Value::Null)
    );
    let summary = "call the tools crm__*, mail__send, up to 2000 times in one call";
    mentions(&project.run(&["inspect", "asks"]).stdout, &format!("whatever needs to {summary}"));

    let project = project
        .policy("asks", "tools.'*'.approval = false\n[tmp]\n[calls]\ntools = ['crm__*', 'own']");
    let mut grant = Running::on_terminal(project.command(&["grant", "asks"]));
    grant.until(&format!("May it {summary}? [y/N]"));
    grant.send("y\n").until("Write this policy?");
    grant.send("y\n").until("wrote");
    assert_eq!(
        written(&project)["calls"],
        json!({"tools": ["crm__*", "own", "mail__send"], "max": 2000})
    );
    project.run(&["grant", "asks", "--yes"]).exits(0).says("there is nothing to add");
}

#[test]
fn a_faulty_calls_table_is_refused_with_its_line() {
    for (guest, policy, fault) in [
        ("fixture", "[calls]", "p.toml:1: `calls` needs a `tools`"),
        ("fixture", "[calls]\ntools = '*'", "p.toml:2: `tools` must be a list"),
        ("fixture", "[calls]\ntools = []\nmax = 0", "p.toml:3: `max` must be more than 0"),
        ("extism_plain", "calls.tools = ['*']", "p.toml:1: `calls` is for a component"),
    ] {
        Project::with(&[]).plugin("p", guest).policy("p", policy).run(&["list"]).says(fault);
    }
}

#[tokio::test]
async fn a_pattern_in_a_flag_is_resolved_once() {
    let project = Project::with(&["fixture", "text_stats"]);
    let toolbox =
        project.builder().only("*__a*").only("*destroy").approve("*").build().await.unwrap();
    let names = || toolbox.tools().into_iter().map(|tool| tool.name).collect::<Vec<_>>();
    assert_eq!(names(), ["add", "allocate", "append", "destroy"]);
    toolbox.call("destroy", json!({"target": "it"})).await.unwrap();

    project
        .write("plugins/later.wasm", Wat::declaring(json!({"tools": [{"name": "any"}]})).bytes());
    toolbox.reload().await;
    assert_eq!(names().len(), 4);
    project.run(&["call", "echo", "--tool", "ech*"]).exits(2).says("which is PLUGIN__TOOL");
}
