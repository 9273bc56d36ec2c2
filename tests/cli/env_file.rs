//! `--env-file`, and the folders that it and the flags name.

use serde_json::json;

use crate::support::{Project, Ran, Running, Wat};

/// Runs with `text` as the env file, and none of toolcell's variables in the environment.
fn with_file(project: &Project, text: &str, args: &[&str]) -> Ran {
    project.write("keys.env", text);
    let mut command = project.command(args);
    command.args(["--env-file", "keys.env"]).env_remove("TOOLCELL_CACHE");
    Running::start(command.env("TOOLCELL_PLUGINS", "")).finish()
}

#[test]
fn a_value_reaches_the_guest_whole_or_is_refused_with_its_line() {
    let project = Project::with(&["fixture"]).policy("fixture", "env.TOKEN = '${TOKEN}'");
    let call = |entry: &str| {
        project.write("keys.env", format!("# Keys\nFIRST_PART=one\n{entry}\n"));
        project.run(&["call", "setting", "name=TOKEN", "--env-file", "keys.env"])
    };
    for (entry, value) in [
        ("TOKEN='abc$def1234'", "abc$def1234"),
        ("TOKEN=abc$1234$", "abc$1234$"),
        ("TOKEN=#abc1234", "#abc1234"),
        ("TOKEN=\"$FIRST_PART\"", "one"),
        ("TOKEN=$FIRST_PART.${SECOND:-two} # joined", "one.two"),
    ] {
        assert_eq!(call(entry).exits(0).stdout, format!("{value}\n"));
    }
    for entry in ["TOKEN=abc$def1234", "TOKEN=\"abc${def}\"", "TOKEN=abc$$d", r#"TOKEN={"abc":1}"#]
    {
        let refused = call(entry).exits(2).says("keys.env:3: ").says("single quotes");
        assert!(!refused.stderr.contains("abc"), "{}", refused.stderr);
    }
}

#[test]
fn an_optional_variable_is_absent_while_it_is_unset_or_empty() {
    let policy = "[env]\nAUTH = { value = 'Bearer ${KEY}', optional = true }\nEMPTY = '${KEY:-}'\n\
                  OLD = { value = '${KEY:-}', secret = true }";
    let project = Project::with(&["fixture"]).policy("fixture", policy);
    let seen = |name: &str, key: &str| {
        let mut command = project.command(&["call", "setting", &format!("name={name}")]);
        Running::start(command.env("KEY", key)).finish().exits(0).stdout
    };
    assert_eq!(project.run(&["call", "setting", "name=AUTH"]).exits(0).stdout, "unset\n");
    assert_eq!(
        [seen("AUTH", ""), seen("OLD", ""), seen("EMPTY", "")],
        ["unset\n", "unset\n", "\n"]
    );
    assert_eq!(seen("AUTH", "0123456789"), "Bearer **********\n");
    let report = project.run(&["inspect", "fixture"]).exits(0).stdout;
    assert!(!report.contains("is not set"), "{report}");
}

#[test]
fn the_env_file_names_the_folders_that_no_flag_does() {
    let project = Project::with(&[]);
    Wat::default().install(&project, "p");
    project.write("home/rules/p.toml", "[state]");
    let file = "TOOLCELL_PLUGINS=plugins\nTOOLCELL_POLICIES=~/rules\nTOOLCELL_STATE=$HOME/kept\n\
                TOOLCELL_CACHE=compiled\n";
    assert_eq!(with_file(&project, file, &["call", "run"]).exits(0).stdout, "ok\n");
    assert!(project.path("home/kept/p").is_dir() && project.path("compiled/code").is_dir());
    with_file(&project, file, &["list", "--plugins", "other"]).exits(2).says("`other` does not");

    let printed = with_file(&project, file, &["serve", "--print-config", "--state=near"]).json();
    let words = printed["mcpServers"]["toolcell"]["args"].as_array().unwrap();
    let states: Vec<_> = words.windows(2).filter(|pair| pair[0] == "--state").collect();
    assert_eq!(states, [[json!("--state"), json!(project.path("near"))]]);

    project.write("keys.env", "TOOLCELL_PLUGINS=nowhere");
    project.run(&["call", "run", "--env-file", "keys.env"]).exits(0);
}

#[test]
fn with_its_state_elsewhere_a_project_that_holds_its_plugins_can_be_granted() {
    let project = Project::with(&[]);
    project.write("app/plugins/p.wasm", Wat::default().bytes());
    project.write("app/policies/p.toml", "dirs = [{ path = '..', mount = '/app' }]\n[state]");
    let run = |args: &[&str]| project.run(&[args, &["--plugins", "app/plugins"]].concat());
    run(&["call", "run"]).exits(1).says("plugins' private state");
    run(&["call", "run", "--state", "app/kept"]).exits(1).says("plugins' private state");
    run(&["call", "run", "--state", "app"]).exits(2).says("a folder of its own");

    let mut command = project.command(&["call", "run", "--plugins", "app/plugins"]);
    Running::start(command.env("TOOLCELL_STATE", "kept")).finish().exits(0);
    assert!(project.path("kept/p").is_dir() && !project.path("app/state").exists());
    run(&["remove", "p", "--purge", "--state", "kept"]).exits(0);
    assert!(!project.path("kept/p").exists());
}
