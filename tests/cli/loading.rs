//! Finding, naming and caching plugins.

use crate::support::{Project, Running};

fn names(project: &Project) -> Vec<String> {
    let listed = project.run(&["list", "--format", "anthropic"]).exits(0).json();
    listed.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[test]
fn one_bad_plugin_or_policy_stops_no_other() {
    let project = Project::with(&["calculate", "clock"]).policy("clock", "[limits]\n\nfeul = 5\n");
    project.write("plugins/notes.wasm", "just text");
    project.write("plugins/readme.txt", "not a plugin");
    let ran = project.run(&["call", "calculate", r#"{"expression": "1 + 1"}"#]).exits(0);
    let ran = ran
        .says("notes.wasm` is left out: it is not a WebAssembly component\nhint:")
        .says("clock.toml:3: ")
        .says("the nearest is `fuel`");
    assert_eq!((ran.stdout.as_str(), ran.stderr.matches("warning:").count()), ("2\n", 2));
    assert_eq!(names(&project), ["calculate"]);
}

#[test]
fn a_missing_folder_is_named_and_the_working_folder_is_never_used_unasked() {
    let project = Project::with(&["calculate"]);
    project
        .run(&["list", "--plugins", "nowhere"])
        .exits(2)
        .says("the plugins folder `nowhere` does not exist\nhint:");
    project
        .run(&["list", "--policies", "nowhere"])
        .exits(2)
        .says("the policies folder `nowhere` does not exist\nhint:");
    let ran = Running::start(project.command(&["list"]).env_remove("TOOLCELL_PLUGINS")).finish();
    assert_eq!(ran.says(".config/toolcell/plugins").says("`--plugins plugins`").stdout, "");
    Project::with(&[]).run(&["list"]).exits(0).says("there are no tools in");
}

#[test]
fn a_name_that_two_plugins_use_calls_neither() {
    let project = Project::with(&["calculate", "clock"])
        .plugin("other", "calculate")
        .plugin("1 odd näme", "calculate");
    let names = names(&project);
    assert_eq!(names[1..], ["calculate__calculate", "get_current_time", "other__calculate"]);
    assert!(
        project.run(&["call", "calculate"]).exits(1).json()["message"]
            .as_str()
            .unwrap()
            .contains("`other__calculate`")
    );
    assert!(names[0].chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{}", names[0]);
    project.run(&["call", &names[0], r#"{"expression": "1"}"#]).exits(0);
    project.run(&["call", "clock__get_current_time"]).exits(0);
}

#[test]
fn compiled_code_is_cached_and_a_damaged_entry_is_compiled_again() {
    let project = Project::with(&["fixture"]);
    let call = |compile_timeout| {
        let mut command = project.command(&[
            "call",
            "echo",
            r#"{"text": "hi"}"#,
            "--compile-timeout",
            compile_timeout,
        ]);
        Running::start(command.env("TOOLCELL_CACHE", project.path("cache"))).finish()
    };
    call("3m").exits(0);
    call("1ns").exits(0);
    let entry =
        std::fs::read_dir(project.path("cache/code")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = std::fs::read(&entry).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(entry, bytes).unwrap();
    call("1ns").exits(1);
    assert_eq!(call("3m").exits(0).stdout, "hi\n");
}
