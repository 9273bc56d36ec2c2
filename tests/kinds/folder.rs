//! Several kinds in one folder.

use serde_json::json;

use super::tool_names;
use crate::support::{Project, Wat, guest};

#[test]
fn inspect_and_add_name_the_kind() {
    let project = Project::with(&[]);
    for (name, kind) in [
        ("fixture", "toolcell plugin"),
        ("typed", "WIT component"),
        ("program_p1", "WASI program"),
        ("program_p2", "WASI program"),
        ("extism_v2", "Extism plugin"),
        ("ironclaw_v3", "IronClaw tool"),
    ] {
        let file = guest(name).display().to_string();
        project
            .run(&["add", &file, "--name", name, "--yes"])
            .exits(0)
            .says(&format!("\nkind {kind}\n"));
        assert_eq!(project.run(&["inspect", name, "--json"]).exits(0).json()["kind"], kind);
    }
}

#[tokio::test]
async fn one_program_under_two_names_is_two_tools() {
    let project = Project::with(&[]).plugin("one", "program_p1").plugin("two", "program_p1");
    let toolbox = project.toolbox().await;
    assert_eq!(tool_names(&toolbox), ["one", "two"]);
    let told = toolbox.call("two", json!({"args": ["--args"]})).await.unwrap();
    assert_eq!(told.text(), r#"["two","--args"]"#);
}

#[tokio::test]
async fn a_short_name_stays_with_a_plugin_of_the_first_release() {
    for (other, kind) in [("a", "extism_v1"), ("z", "extism_v1"), ("act", "program_p1")] {
        let project = Project::with(&[]).plugin(other, kind);
        Wat::declaring(json!({"tools": [{"name": "act"}]})).install(&project, "own");
        let toolbox = project.builder().build().await.unwrap();
        assert_eq!(toolbox.call("act", "{}").await.unwrap().text(), "ok");
        assert!(tool_names(&toolbox).contains(&format!("{other}__act")));
    }
}

#[tokio::test]
async fn it_gets_the_short_name_also_when_it_comes_later_and_none_gets_it_after() {
    let project = Project::with(&[]).plugin("first", "extism_v1");
    let toolbox = project.toolbox().await;
    assert_eq!(tool_names(&toolbox), ["act", "give_back"]);
    Wat::declaring(json!({"tools": [{"name": "act"}]})).install(&project, "own");
    toolbox.reload().await;
    assert_eq!(tool_names(&toolbox), ["act", "first__act", "give_back"]);
    assert_eq!(toolbox.call("act", "{}").await.unwrap().text(), "ok");
    std::fs::remove_file(project.path("plugins/own.wasm")).unwrap();
    toolbox.reload().await;
    assert_eq!(tool_names(&toolbox), ["first__act", "give_back"]);
}
